"""The key's eleventh field. It is empty in every row from before."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_KEY = ["op", "m", "n", "k", "groups", "dtype", "gpu", "num_sms", "space", "timing", "variant"]


def upgrade() -> None:
    for table in ("results", "job_problems", "misses"):
        op.add_column(table, sa.Column("variant", sa.Text, nullable=False, server_default=""))
    with op.batch_alter_table("misses") as misses:
        misses.drop_constraint("pk_misses", type_="primary")
        misses.create_primary_key("pk_misses", _KEY)
