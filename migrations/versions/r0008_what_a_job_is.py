"""What a job tunes, in a line, and what its plan has found. Jobs from before kept no config to tell that from."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("summary", sa.Text))
    op.add_column("jobs", sa.Column("notes", sa.JSON, nullable=False, server_default="[]"))
    op.add_column("jobs", sa.Column("share", sa.Double))
