"""The models that engines have reported, and the layers that a model's job was planned from."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "job_plans",
        sa.Column("job_id", sa.Text, sa.ForeignKey("jobs.id", name="fk_job_plans_job_id"), nullable=False),
        sa.Column("layers", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("job_id", name="pk_job_plans"),
    )
    op.create_table(
        "deployments",
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("engine", sa.Text),
        sa.Column("gpu", sa.Text, nullable=False),
        sa.Column("layers", sa.JSON, nullable=False),
        sa.Column("tried_kernels", sa.Text),
        sa.Column("job_id", sa.Text, sa.ForeignKey("jobs.id", name="fk_deployments_job_id")),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("seen_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_deployments"),
    )
