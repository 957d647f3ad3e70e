"""What added each result, the names of books, a worker's fault, and a column to probe writes with.

The imports and jobs from before can be withdrawn too, so their results are traced back to them.
"""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

_MOMENT = sa.DateTime(timezone=True)
_KEY = ("op", "m", "n", "k", "groups", "dtype", "gpu", "num_sms", "space", "timing", "variant")
_IMPORTED = "r.compiler LIKE 'book %'"
_SAME_KEY = " AND ".join(f'r."{name}" = p."{name}"' for name in _KEY)

_PROBLEMS = "job_problems p JOIN jobs j ON j.id = p.job_id"


def _replaced(order: str) -> str:
    return f"""
    SELECT (
        SELECT r.id FROM results r
        WHERE {_SAME_KEY} AND r.created_at BETWEEN j.created_at AND j.finished_at AND NOT {_IMPORTED}
        ORDER BY r.created_at {order} LIMIT 1
    ), j.id, j.created_at
    FROM {_PROBLEMS} JOIN results chosen ON chosen.id = p.result_id
    WHERE j.for_model AND p.status = 'timed' AND chosen.created_at >= j.finished_at
    """


# A model's job stores its final choices just after it has ended, and points its problems at those. The timings that
# they replace are then known only by their key and time: the job's own is the first while it was open, and the choice
# was made from the last. Pairing each problem with every result of its key would take quadratic time.
_TRACE_JOBS = f"""
CREATE TEMPORARY TABLE traced AS
SELECT r.id AS result_id, j.id AS job_id, j.created_at
FROM {_PROBLEMS} JOIN results r ON r.id = p.result_id
WHERE NOT {_IMPORTED} AND (p.status = 'timed' OR r.created_at >= j.finished_at)
UNION {_replaced("ASC")} UNION {_replaced("DESC")}
"""


def upgrade() -> None:
    op.add_column("result_counter", sa.Column("probed_at", _MOMENT))
    op.add_column("workers", sa.Column("fault", sa.Text))
    op.create_table(
        "additions",
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("created_at", _MOMENT, nullable=False, index=True),
        sa.Column("withdrawn_at", _MOMENT, index=True),
        sa.PrimaryKeyConstraint("id", name="pk_additions"),
    )
    op.create_table(
        "added_results",
        sa.Column("result_id", sa.Integer, nullable=False),
        sa.Column("addition_id", sa.Text, nullable=False, index=True),
        sa.Column("repeated", sa.Boolean, nullable=False),
        sa.PrimaryKeyConstraint("result_id", "addition_id", name="pk_added_results"),
        sa.ForeignKeyConstraint(["result_id"], ["results.id"], name="fk_added_results_result_id", ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["addition_id"], ["additions.id"], name="fk_added_results_addition_id"),
    )
    op.create_table(
        "name_moves",
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("step", sa.Integer, nullable=False, autoincrement=False),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("book_id", sa.Text),
        sa.Column("back_step", sa.Integer),
        sa.Column("moved_at", _MOMENT, nullable=False),
        sa.PrimaryKeyConstraint("name", "step", name="pk_name_moves"),
    )
    add = "INSERT INTO additions (id, kind, created_at)"
    link = "INSERT INTO added_results (result_id, addition_id, repeated)"
    imported = f"FROM results r WHERE {_IMPORTED}"
    op.execute(f"{add} SELECT substr(r.compiler, 6), 'import', min(r.created_at) {imported} GROUP BY r.compiler")
    op.execute(f"{link} SELECT r.id, substr(r.compiler, 6), FALSE {imported}")
    # Without statistics, PostgreSQL may prefer the smaller index, and read every result of a key after all.
    op.drop_index("ix_results_n_k_m", "results")
    op.create_index("ix_results_by_time", "results", [*_KEY, "created_at"])
    op.execute(_TRACE_JOBS)
    op.drop_index("ix_results_by_time", "results")
    op.create_index("ix_results_n_k_m", "results", ["n", "k", "m"])
    op.execute(f"{add} SELECT DISTINCT job_id, 'job', created_at FROM traced")
    op.execute(f"{link} SELECT result_id, job_id, FALSE FROM traced WHERE result_id IS NOT NULL")
    op.execute("DROP TABLE traced")
