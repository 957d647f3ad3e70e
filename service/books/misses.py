"""The problems that callers asked for and that have no measured config, counted by m bucket."""

import threading
from collections import Counter
from collections.abc import Mapping
from datetime import UTC, datetime

import sqlalchemy as sa

from tilebook.service import limits
from tilebook.service.books.schemas import RecordedMiss
from tilebook.service.db.database import insert_into, lock_writes
from tilebook.service.db.mirror import Mirror
from tilebook.service.db.tables import jobs, key_of, misses, results, tasks
from tilebook.service.jobs import fleet
from tilebook.service.jobs.board import JobBoard
from tilebook.service.jobs.revision import kernels_revision
from tilebook.service.jobs.specs import JobSpec
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.books.shipped import before_shipped
from tilebook.tuner.ops import OPS, bucket_of, space_of

# Storing them takes the interpreter from lookups, so a flood of new shapes is stored a part at a time.
_STORED_PER_SWEEP = 500
# Small jobs, so that the order follows the counts as they change.
_PROBLEMS_PER_JOB = 32

_MOST_USED_FIRST = (misses.c["count"].desc(), misses.c.seen_at.desc())
_IS_KEY = sa.and_(*(column == sa.bindparam(f"key_{column.name}") for column in key_of(misses)))


class Misses:
    def __init__(self, engine: sa.Engine, mirror: Mirror, board: JobBoard, *, tune: bool) -> None:
        self._engine = engine
        self._mirror = mirror
        self._board = board
        self._tune = tune
        self._noted: Counter[Problem] = Counter()
        self._noting = threading.Lock()
        self._pruned_at = -1

    def note(self, *problems: Problem) -> None:
        """Counts lookups in memory, for `sweep` to store."""
        with self._noting:
            noted = self._noted
            for problem in map(bucket_of, problems):
                if len(noted) < limits.MAX_MISSES or problem in noted:
                    noted[problem] += 1

    def record(self, counts: Mapping[Problem, int]) -> int:
        """Stores counts now, and returns how many of the problems were in buckets that are not measured."""
        buckets: Counter[Problem] = Counter()
        recorded = 0
        for problem, count in counts.items():
            if not self._is_measured(problem := bucket_of(problem)):
                buckets[problem] += min(count, limits.MAX_MISS_COUNT)
                recorded += 1
        if buckets:
            with self._engine.begin() as connection:
                _add(connection, buckets)
        return recorded

    def most_used(self, count: int) -> list[RecordedMiss]:
        query = sa.select(*(misses.c[name] for name in RecordedMiss.model_fields)).order_by(*_MOST_USED_FIRST)
        with self._engine.connect() as connection:
            return [RecordedMiss(**row) for row in connection.execute(query.limit(count)).mappings()]

    def sweep(self) -> None:
        """Stores what was noted, drops what has been measured since, and queues the most used of the rest."""
        with self._noting:
            noted = Counter(dict(self._noted.most_common(_STORED_PER_SWEEP)))
        self.record(noted)
        with self._noting:
            self._noted -= noted
        if (result_count := self._mirror.result_count) != self._pruned_at:
            self._prune()
            self._pruned_at = result_count
        if self._tune:
            self._queue_most_used()

    def _is_measured(self, problem: Problem) -> bool:
        revision = space_of(problem).revision
        return any(book.measured(problem, revision) for book in before_shipped(self._mirror.book))

    def _prune(self) -> None:
        """The database does the matching, since going through every miss here would hold up lookups."""
        revisions = {space.revision for op in OPS.values() for space in op.spaces.values()}
        same_key = (stored == missed for stored, missed in zip(key_of(results), key_of(misses), strict=True))
        query = sa.select(*key_of(misses)).where(sa.exists().where(*same_key, results.c.revision.in_(revisions)))
        with self._engine.connect() as connection:
            measured = [_key_values(Problem(*key)) for key in connection.execute(query)]
        if measured:
            with self._engine.begin() as connection:
                lock_writes(connection)
                connection.execute(misses.delete().where(_IS_KEY), measured)

    def _queue_most_used(self) -> None:
        with self._engine.connect() as connection:
            present = (worker for worker in fleet.list_workers(connection) if worker.is_present)
            workers = Counter(worker.gpu for worker in present if worker.revision == kernels_revision())
            due = [gpu for gpu, count in workers.items() if _next_job(connection, gpu, count)]
        for gpu in due:
            with self._engine.begin() as connection:
                lock_writes(connection)
                # Another web process may have queued them meanwhile.
                if problems := _next_job(connection, gpu, workers[gpu]):
                    spec = JobSpec(problems, force=False, for_model=False, name=f"misses on {gpu}", priority="idle")
                    tried = {"job_id": self._board.add(connection, spec, {}), "tried_revision": kernels_revision()}
                    connection.execute(misses.update().where(_IS_KEY), [_key_values(p) | tried for p in problems])


def _key_values(problem: Problem) -> dict[str, object]:
    return {f"key_{name}": value for name, value in problem._asdict().items()}


def _is_known() -> sa.ColumnElement[bool]:
    """A web process of another release may have recorded kernels that this one lacks."""
    kernels = [(op.name, space, dtype) for op in OPS.values() for space in op.spaces for dtype in op.dtypes]
    return sa.tuple_(misses.c.op, misses.c.space, misses.c.dtype).in_(kernels)


def _add(connection: sa.Connection, counts: Mapping[Problem, int]) -> None:
    lock_writes(connection)
    insert, now = insert_into(connection, misses), datetime.now(UTC)
    raised = {"count": misses.c["count"] + insert.excluded["count"], "seen_at": insert.excluded.seen_at}
    connection.execute(
        insert.on_conflict_do_update(index_elements=misses.primary_key, set_=raised),
        [problem._asdict() | {"count": count, "seen_at": now} for problem, count in counts.items()],
    )
    if connection.execute(sa.select(sa.func.count()).select_from(misses)).scalar_one() > limits.MAX_MISSES:
        least_used = sa.select(*key_of(misses)).order_by(*_MOST_USED_FIRST).offset(limits.MAX_MISSES)
        connection.execute(misses.delete().where(sa.tuple_(*key_of(misses)).in_(least_used)))


def _next_job(connection: sa.Connection, gpu: str, worker_count: int) -> list[Problem]:
    """The most used misses that have not been tried, unless each worker has a job of them already."""
    revision = kernels_revision()
    open_jobs = sa.select(jobs.c.id).where(jobs.c.ending.is_(None), jobs.c.priority == "idle")
    for_gpu = sa.exists().where(tasks.c.job_id == jobs.c.id, tasks.c.gpu == gpu)
    if len(connection.execute(open_jobs.where(jobs.c.revision == revision, for_gpu)).all()) >= worker_count:
        return []
    untried = sa.select(*key_of(misses)).where(misses.c.tried_revision.is_distinct_from(revision), _is_known())
    query = untried.where(misses.c.gpu == gpu).order_by(*_MOST_USED_FIRST).limit(_PROBLEMS_PER_JOB)
    return [Problem(*key) for key in connection.execute(query)]
