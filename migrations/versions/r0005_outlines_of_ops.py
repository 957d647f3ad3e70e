"""Workers describe the ops that they have from other packages."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "ops",
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("outline", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_ops"),
    )
