"""Tasks and workers name single kernels, and a task keeps only what DBOS and its job do not.

One hash of all kernels cannot be taken apart, so a task from before needs none: any worker of its GPU type may do it.
"""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.execute("UPDATE job_problems SET task_id = NULL WHERE task_id IN (SELECT id FROM tasks WHERE finished)")
    op.execute("DELETE FROM tasks WHERE finished")
    op.drop_index("ix_tasks_finished", "tasks")
    for column in ("revision", "priority", "started", "finished"):
        op.drop_column("tasks", column)
    op.drop_column("jobs", "revision")
    op.drop_column("workers", "revision")
    for table in ("tasks", "workers"):
        op.add_column(table, sa.Column("kernels", sa.JSON, nullable=False, server_default="{}"))
