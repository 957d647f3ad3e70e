"""The schema. A change here needs a revision in `migrations/versions`."""

from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from tilebook.tuner.books.problem import FIELDS, Problem

metadata = sa.MetaData(
    # SQLite can alter only the constraints that have names.
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)


class _Moment(sa.TypeDecorator[datetime]):
    """A time in UTC. SQLite would hand it back without a zone, and PostgreSQL in the session's."""

    impl = sa.DateTime(timezone=True)
    cache_ok = True

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


def _key_columns() -> list[sa.Column[Any]]:
    types: dict[type, Any] = {int: sa.Integer, str: sa.Text}
    return [
        sa.Column(name, types[field.type], nullable=False, server_default=Problem._field_defaults.get(name))
        for name, field in FIELDS.items()
    ]


def key_of(table: sa.Table) -> list[sa.Column[Any]]:
    """The table's key columns, in the order of a `Problem`'s fields."""
    return [table.c[name] for name in Problem._fields]


gpus = sa.Table(
    "gpus",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("arch", sa.Integer, nullable=False),
    sa.Column("num_sms", sa.Integer, nullable=False),
    sa.Column("smem_bytes", sa.Integer, nullable=False),
)

ops = sa.Table(
    "ops",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("outline", sa.JSON, nullable=False),
)

# Rows are only ever added. Of those with one key and revision, the highest id that is not withdrawn counts.
results = sa.Table(
    "results",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
    *_key_columns(),
    sa.Column("revision", sa.Text, nullable=False),
    sa.Column("config", sa.JSON, nullable=False),
    sa.Column("time_us", sa.Double, nullable=False),
    sa.Column("spread_us", sa.Double),  # null if it was imported
    sa.Column("baseline_us", sa.Double),
    sa.Column("compiler", sa.Text, nullable=False),
    sa.Column("driver", sa.Text, nullable=False),
    sa.Column("created_at", _Moment, nullable=False),
    sa.Index(None, "n", "k", "m"),
)

# Trials are ten times the size of their result. Apart, they are not read when a server loads its book.
result_trials = sa.Table(
    "result_trials",
    metadata,
    sa.Column("result_id", sa.ForeignKey(results.c.id), primary_key=True, autoincrement=False),
    sa.Column("trials", sa.JSON, nullable=False),
)

# One row, which hands out result ids. A writer holds its lock until it commits, so ids appear in order and a reader
# that asks for those above the last one it saw misses none. A PostgreSQL sequence does not promise that.
# Its lock is also the one that `lock_writes` takes.
result_counter = sa.Table(
    "result_counter",
    metadata,
    sa.Column("last_id", sa.Integer, nullable=False),
    sa.Column("probed_at", _Moment),  # web processes set it to learn whether writes work
)

# Whatever has added results, under the id of its book or job.
additions = sa.Table(
    "additions",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("created_at", _Moment, nullable=False, index=True),
    sa.Column("withdrawn_at", _Moment, index=True),
)

# A result may have several: jobs share timings, and a model's job chooses again from those of earlier ones.
# It is withdrawn while any of them is, unless an import that stands has repeated it.
# An addition of the kind `kernel` has added nothing: it withdraws all that an op had, repeated or not.
added_results = sa.Table(
    "added_results",
    metadata,
    sa.Column("result_id", sa.ForeignKey(results.c.id, ondelete="CASCADE"), primary_key=True),
    sa.Column("addition_id", sa.ForeignKey(additions.c.id), primary_key=True, index=True),
    sa.Column("repeated", sa.Boolean, nullable=False),  # the import found it there already
)

workers = sa.Table(
    "workers",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("gpu", sa.Text, nullable=False),
    sa.Column("host", sa.Text, nullable=False),
    sa.Column("kernels", sa.JSON, nullable=False, server_default="{}"),  # those that it has
    sa.Column("gpu_in_use", sa.Boolean, nullable=False),
    sa.Column("seen_at", sa.DateTime(timezone=True)),  # null once the worker has left
    sa.Column("fault", sa.Text),  # why it takes no tasks, while it is broken
)

jobs = sa.Table(
    "jobs",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("name", sa.Text),
    sa.Column("priority", sa.Text, nullable=False),
    sa.Column("force", sa.Boolean, nullable=False),
    sa.Column("for_model", sa.Boolean, nullable=False),
    sa.Column("skipped", sa.JSON, nullable=False),
    sa.Column("summary", sa.Text),
    sa.Column("notes", sa.JSON, nullable=False, server_default="[]"),
    sa.Column("share", sa.Double),  # of a model's weight bytes, those that we take
    # Whether an open job runs is not stored but read from heartbeats, so no crash can leave it wrong.
    sa.Column("ending", sa.Text, index=True),
    sa.Column("error", sa.Text),
    sa.Column("created_at", _Moment, nullable=False, index=True),
    sa.Column("started_at", _Moment),
    sa.Column("finished_at", _Moment),
)

# The problems that one worker takes at once. Later jobs that want some of them share the task.
# A row lasts until its task is done. Whether it waits, and where, is for DBOS to say, and its priority is its job's.
tasks = sa.Table(
    "tasks",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("job_id", sa.ForeignKey(jobs.c.id), nullable=False, index=True),  # the job that queued it
    sa.Column("gpu", sa.Text, nullable=False),
    sa.Column("kernels", sa.JSON, nullable=False, server_default="{}"),  # those that it needs
    sa.Column("workflow_id", sa.Text, nullable=False),  # DBOS's
    # Who may store its results, which has to be checked in their transaction: a worker's id, a space, and a word for
    # that worker's process.
    sa.Column("holder", sa.Text),
    sa.Column("deaths", sa.Integer, nullable=False, default=0),  # DBOS would count orderly stops too
)

job_problems = sa.Table(
    "job_problems",
    metadata,
    sa.Column("job_id", sa.ForeignKey(jobs.c.id), primary_key=True),
    sa.Column("position", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("task_id", sa.ForeignKey(tasks.c.id), index=True),  # null unless an open task has it
    *_key_columns(),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("result_id", sa.ForeignKey(results.c.id)),
    sa.Column("reason", sa.Text),
    sa.Column("trials", sa.JSON),  # of a failure, which has no result to keep them
    sa.Index(None, "job_id", "status"),
)

# Rows are never changed. The bytes are kept, so that no later release can serve an id differently.
books = sa.Table(
    "books",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("name", sa.Text),
    sa.Column("gpu", sa.Text, nullable=False),
    sa.Column("entries", sa.Integer, nullable=False),
    sa.Column("created_at", _Moment, nullable=False),
    sa.Column("data", sa.LargeBinary, nullable=False),
)

# Each move of a name. Its highest step says where it points. No foreign keys, since history outlasts books.
name_moves = sa.Table(
    "name_moves",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("step", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("action", sa.Text, nullable=False),
    sa.Column("book_id", sa.Text),  # the one of `books` that the move brought, if any. Null once the name is removed
    sa.Column("books", sa.JSON, nullable=False, server_default="{}"),  # all its ids after the move, by GPU type
    # What each GPU type that moved had before: an id or null. Moving back takes entries out of it.
    sa.Column("undo", sa.JSON, nullable=False, server_default="{}"),
    sa.Column("moved_at", _Moment, nullable=False),
)

misses = sa.Table(
    "misses",
    metadata,
    *_key_columns(),
    sa.Column("count", sa.BigInteger, nullable=False, index=True),
    sa.Column("seen_at", _Moment, nullable=False),
    # A miss is queued once for each revision of its kernel, so that one that fails does not come back for ever.
    sa.Column("tried_revision", sa.Text),
    sa.Column("job_id", sa.ForeignKey(jobs.c.id)),
    sa.PrimaryKeyConstraint(*Problem._fields),
)

# Apart from the job's row, which is polled.
job_plans = sa.Table(
    "job_plans",
    metadata,
    sa.Column("job_id", sa.ForeignKey(jobs.c.id), primary_key=True),
    sa.Column("layers", sa.JSON, nullable=False),
)

# The id is a hash of the name, engine, GPU and layers, so no report can change another's.
deployments = sa.Table(
    "deployments",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("engine", sa.Text),
    sa.Column("gpu", sa.Text, nullable=False),
    sa.Column("layers", sa.JSON, nullable=False),
    # A hash of the kernels' revisions when it was last queued, so that what fails does not come back for ever.
    sa.Column("tried_kernels", sa.Text),
    sa.Column("job_id", sa.ForeignKey(jobs.c.id)),
    sa.Column("created_at", _Moment, nullable=False),
    sa.Column("seen_at", _Moment, nullable=False),
)
