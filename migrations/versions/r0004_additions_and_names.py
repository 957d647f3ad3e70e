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

# A model's job stores its final choices just after it has ended, and points its problems at those. The timings that
# they replace are then known only by their key and time.
_OF_JOBS = f"""
SELECT r.id AS result_id, j.id AS job_id, j.created_at
FROM job_problems p JOIN jobs j ON j.id = p.job_id JOIN results r ON {_SAME_KEY}
WHERE NOT {_IMPORTED} AND (
    r.id = p.result_id AND (p.status = 'timed' OR r.created_at >= j.finished_at)
    OR j.for_model AND p.status = 'timed' AND r.created_at BETWEEN j.created_at AND j.finished_at
)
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
    op.execute(f"{add} SELECT DISTINCT job_id, 'job', created_at FROM ({_OF_JOBS}) AS timed")
    op.execute(f"{link} SELECT DISTINCT result_id, job_id, FALSE FROM ({_OF_JOBS}) AS timed")
