"""Results, GPUs, workers, jobs, books and misses."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _key_columns() -> list[sa.Column[Any]]:
    return [
        sa.Column("op", sa.Text, nullable=False),
        sa.Column("m", sa.Integer, nullable=False),
        sa.Column("n", sa.Integer, nullable=False),
        sa.Column("k", sa.Integer, nullable=False),
        sa.Column("groups", sa.Integer, nullable=False),
        sa.Column("dtype", sa.Text, nullable=False),
        sa.Column("gpu", sa.Text, nullable=False),
        sa.Column("num_sms", sa.Integer, nullable=False),
        sa.Column("space", sa.Text, nullable=False),
        sa.Column("timing", sa.Text, nullable=False),
    ]


def upgrade() -> None:
    _create_results()
    _create_fleet()
    _create_jobs()
    _create_books()
    _create_misses()


def _create_results() -> None:
    op.create_table(
        "results",
        sa.Column("id", sa.Integer, autoincrement=False),
        *_key_columns(),
        sa.Column("revision", sa.Text, nullable=False),
        sa.Column("config", sa.JSON, nullable=False),
        sa.Column("time_us", sa.Double, nullable=False),
        sa.Column("spread_us", sa.Double),
        sa.Column("baseline_us", sa.Double),
        sa.Column("compiler", sa.Text, nullable=False),
        sa.Column("driver", sa.Text, nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_results"),
    )
    op.create_index("ix_results_n_k_m", "results", ["n", "k", "m"])
    op.create_table(
        "result_trials",
        sa.Column("result_id", sa.Integer, sa.ForeignKey("results.id", name="fk_result_trials_result_id")),
        sa.Column("trials", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("result_id", name="pk_result_trials"),
    )
    counter = op.create_table("result_counter", sa.Column("last_id", sa.Integer, nullable=False))
    op.bulk_insert(counter, [{"last_id": 0}])


def _create_fleet() -> None:
    op.create_table(
        "gpus",
        sa.Column("name", sa.Text),
        sa.Column("arch", sa.Integer, nullable=False),
        sa.Column("num_sms", sa.Integer, nullable=False),
        sa.Column("smem_bytes", sa.Integer, nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_gpus"),
    )
    op.create_table(
        "workers",
        sa.Column("id", sa.Text),
        sa.Column("gpu", sa.Text, nullable=False),
        sa.Column("host", sa.Text, nullable=False),
        sa.Column("revision", sa.Text, nullable=False),
        sa.Column("gpu_in_use", sa.Boolean, nullable=False),
        sa.Column("seen_at", sa.DateTime(timezone=True)),
        sa.PrimaryKeyConstraint("id", name="pk_workers"),
    )


def _create_jobs() -> None:
    op.create_table(
        "jobs",
        sa.Column("id", sa.Text),
        sa.Column("name", sa.Text),
        sa.Column("priority", sa.Text, nullable=False),
        sa.Column("revision", sa.Text, nullable=False),
        sa.Column("force", sa.Boolean, nullable=False),
        sa.Column("for_model", sa.Boolean, nullable=False),
        sa.Column("skipped", sa.JSON, nullable=False),
        sa.Column("ending", sa.Text),
        sa.Column("error", sa.Text),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("started_at", sa.DateTime(timezone=True)),
        sa.Column("finished_at", sa.DateTime(timezone=True)),
        sa.PrimaryKeyConstraint("id", name="pk_jobs"),
    )
    op.create_index("ix_jobs_created_at", "jobs", ["created_at"])
    op.create_index("ix_jobs_ending", "jobs", ["ending"])
    op.create_table(
        "tasks",
        sa.Column("id", sa.Text),
        sa.Column("job_id", sa.Text, sa.ForeignKey("jobs.id", name="fk_tasks_job_id"), nullable=False),
        sa.Column("gpu", sa.Text, nullable=False),
        sa.Column("revision", sa.Text, nullable=False),
        sa.Column("priority", sa.Text, nullable=False),
        sa.Column("workflow_id", sa.Text, nullable=False),
        sa.Column("holder", sa.Text),
        sa.Column("deaths", sa.Integer, nullable=False),
        sa.Column("started", sa.Boolean, nullable=False),
        sa.Column("finished", sa.Boolean, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_tasks"),
    )
    op.create_index("ix_tasks_job_id", "tasks", ["job_id"])
    op.create_index("ix_tasks_finished", "tasks", ["finished"])
    op.create_table(
        "job_problems",
        sa.Column("job_id", sa.Text, sa.ForeignKey("jobs.id", name="fk_job_problems_job_id")),
        sa.Column("position", sa.Integer, autoincrement=False),
        sa.Column("task_id", sa.Text, sa.ForeignKey("tasks.id", name="fk_job_problems_task_id")),
        *_key_columns(),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("result_id", sa.Integer, sa.ForeignKey("results.id", name="fk_job_problems_result_id")),
        sa.Column("reason", sa.Text),
        sa.Column("trials", sa.JSON),
        sa.PrimaryKeyConstraint("job_id", "position", name="pk_job_problems"),
    )
    op.create_index("ix_job_problems_task_id", "job_problems", ["task_id"])
    op.create_index("ix_job_problems_job_id_status", "job_problems", ["job_id", "status"])


def _create_books() -> None:
    op.create_table(
        "books",
        sa.Column("id", sa.Text),
        sa.Column("name", sa.Text),
        sa.Column("gpu", sa.Text, nullable=False),
        sa.Column("entries", sa.Integer, nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("data", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_books"),
    )


def _create_misses() -> None:
    op.create_table(
        "misses",
        *_key_columns(),
        sa.Column("count", sa.BigInteger, nullable=False),
        sa.Column("seen_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("tried_revision", sa.Text),
        sa.Column("job_id", sa.Text, sa.ForeignKey("jobs.id", name="fk_misses_job_id")),
        sa.PrimaryKeyConstraint(*(column.name for column in _key_columns()), name="pk_misses"),
    )
    op.create_index("ix_misses_count", "misses", ["count"])
