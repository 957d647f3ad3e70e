"""The problems that callers asked for and that have no measured config, counted by m bucket."""

import threading
from collections import Counter
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from itertools import islice

import sqlalchemy as sa

from tilebook.kernels.errors import InputError
from tilebook.service import limits
from tilebook.service.books.schemas import RecordedMiss
from tilebook.service.db import origins
from tilebook.service.db.database import count_rows, insert_into, lock_writes, writing
from tilebook.service.db.mirror import Mirror
from tilebook.service.db.tables import job_problems, jobs, key_of, misses, results, tasks
from tilebook.service.jobs import fleet
from tilebook.service.jobs.board import JobBoard
from tilebook.service.jobs.fleet import Kernels, known_kernels, lacking
from tilebook.service.jobs.specs import JobSpec
from tilebook.service.jobs.tasks import open_tasks
from tilebook.tuner.books.keys import AUTOTUNE, make_problem
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.books.shipped import before_shipped
from tilebook.tuner.ops import bucket_of, revision_for, space_of

# Storing them takes the interpreter from lookups, so a flood of new shapes is stored a part at a time.
_STORED_PER_SWEEP = 500
# Small jobs, so that the order follows the counts as they change.
_PROBLEMS_PER_JOB = 32
_FORGOTTEN_AFTER = timedelta(days=30)

_MOST_USED_FIRST = (misses.c["count"].desc(), misses.c.seen_at.desc())
_IS_AUTOTUNED = misses.c.space == AUTOTUNE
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
            if not is_measured(self._mirror, problem := bucket_of(problem)):
                buckets[problem] += min(count, limits.MAX_MISS_COUNT)
                recorded += 1
        if buckets:
            with self._engine.begin() as connection:
                _add(connection, buckets)
        return recorded

    def most_used(self, count: int, offset: int = 0) -> list[RecordedMiss]:
        """Those that no worker can tune come last, so that they hide no other."""
        tried = sa.and_(*(own == missed for own, missed in zip(key_of(job_problems), key_of(misses), strict=True)))
        failure = sa.select(job_problems.c.reason).where(job_problems.c.job_id == misses.c.job_id, tried)
        query = sa.select(misses, jobs.c.ending, failure.scalar_subquery().label("failure")).outerjoin(jobs)
        query = query.order_by(_IS_AUTOTUNED, *_MOST_USED_FIRST, *key_of(misses)).limit(count).offset(offset)
        with self._engine.connect() as connection:
            gpus = {worker.gpu for worker in fleet.list_workers(connection) if worker.is_present}
            rows = connection.execute(query).mappings()
            return [RecordedMiss(**row, reason=self._reason(row, has_worker=row["gpu"] in gpus)) for row in rows]

    def _reason(self, row: sa.RowMapping, *, has_worker: bool) -> str:
        if row["space"] == AUTOTUNE:
            return "only a program that has this kernel can time it"
        if row["failure"] and row["ending"]:
            return f"tuning failed: {row['failure'][: limits.MAX_TEXT]}"
        if row["job_id"]:
            return (
                f"its job has ended as {row['ending']}, with no result that counts" if row["ending"] else "it is queued"
            )
        if not self._tune:
            return "this service tunes no misses"
        return "it waits for an idle GPU" if has_worker else "no worker has this GPU type"

    def total(self) -> int:
        with self._engine.connect() as connection:
            return count_rows(connection, misses)

    def sweep(self) -> None:
        """Stores what was noted, drops what has been measured since, and queues the most used of the rest."""
        with self._noting:
            noted = Counter(dict(self._noted.most_common(_STORED_PER_SWEEP)))
        self.record(noted)
        with self._noting:
            self._noted -= noted
        if (version := self._mirror.version) != self._pruned_at:
            self._prune()
            self._pruned_at = version
        if self._tune:
            self._queue_most_used()

    def _prune(self) -> None:
        """The database does the matching, since going through every miss here would hold up lookups."""
        revisions = set(known_kernels().values())
        same_key = (stored == missed for stored, missed in zip(key_of(results), key_of(misses), strict=True))
        # Only its own process knows an autotuned kernel's revision, so there any later result counts.
        later = (results.c.space == AUTOTUNE) & (results.c.created_at >= misses.c.seen_at)
        has_result = sa.exists().where(*same_key, results.c.revision.in_(revisions) | later, origins.counts())
        query = sa.select(*key_of(misses)).where(has_result)
        with self._engine.connect() as connection:
            measured = [_key_values(Problem(*key)) for key in connection.execute(query)]
        if measured:
            with writing(self._engine) as connection:
                connection.execute(misses.delete().where(_IS_KEY), measured)

    def _queue_most_used(self) -> None:
        with self._engine.connect() as connection:
            workers: dict[str, list[Kernels]] = {}
            for worker in fleet.list_workers(connection):
                if worker.is_present:
                    workers.setdefault(worker.gpu, []).append(worker.kernels)
            due = [gpu for gpu in workers if _next_job(connection, gpu, workers[gpu])]
        for gpu in due:
            with writing(self._engine) as connection:
                # Another web process may have queued them meanwhile.
                if problems := _next_job(connection, gpu, workers[gpu]):
                    spec = JobSpec(problems, force=False, for_model=False, name=f"misses on {gpu}", priority="idle")
                    job_id = self._board.add(connection, spec, {})
                    tried = [_key_values(each) | {"tried_revision": space_of(each).revision} for each in problems]
                    connection.execute(misses.update().where(_IS_KEY).values(job_id=job_id), tried)


def is_measured(mirror: Mirror, problem: Problem) -> bool:
    if (revision := revision_for(problem)) is None:
        return False
    return any(book.measured(problem, revision) for book in before_shipped(mirror.book))


def _key_values(problem: Problem) -> dict[str, object]:
    return {f"key_{name}": value for name, value in problem._asdict().items()}


def _add(connection: sa.Connection, counts: Mapping[Problem, int]) -> None:
    lock_writes(connection)
    insert, now = insert_into(connection, misses), datetime.now(UTC)
    connection.execute(misses.delete().where(misses.c.seen_at < now - _FORGOTTEN_AFTER))
    raised = {"count": misses.c["count"] + insert.excluded["count"], "seen_at": insert.excluded.seen_at}
    connection.execute(
        insert.on_conflict_do_update(index_elements=misses.primary_key, set_=raised),
        [problem._asdict() | {"count": count, "seen_at": now} for problem, count in counts.items()],
    )
    # Those of autotuned kernels, which no worker can tune, have their own limit and push out no other.
    for pool in _IS_AUTOTUNED, ~_IS_AUTOTUNED:
        if count_rows(connection, misses, pool) > limits.MAX_MISSES:
            _drop_surplus(connection, pool)


def _drop_surplus(connection: sa.Connection, pool: sa.ColumnElement[bool]) -> None:
    """Each op on each GPU type keeps its most used and its newest in turn, so that no counts shut others out."""
    by_use, by_time = (
        sa.func.row_number().over(partition_by=(misses.c.gpu, misses.c.op), order_by=order)
        for order in (_MOST_USED_FIRST, _MOST_USED_FIRST[::-1])
    )
    ranked = sa.select(*key_of(misses), by_use.label("use"), by_time.label("time")).where(pool).subquery()
    best_rank = sa.case((ranked.c.use < ranked.c.time, ranked.c.use), else_=ranked.c.time)
    keys = sa.select(*(ranked.c[name] for name in Problem._fields))
    surplus = keys.order_by(best_rank, ranked.c.use).offset(limits.MAX_MISSES)
    connection.execute(misses.delete().where(sa.tuple_(*key_of(misses)).in_(surplus)))


def _next_job(connection: sa.Connection, gpu: str, workers: list[Kernels]) -> list[Problem]:
    """The most used misses that these workers could try, unless each worker has a job of them already."""
    queued = open_tasks(connection, tasks.c.gpu == gpu, jobs.c.ending.is_(None), jobs.c.priority == "idle")
    in_reach = {task.job_id for task in queued if not all(lacking(task.kernels, has) for has in workers)}
    own = known_kernels()
    able = [has for has in workers if own.items() & has.items()]
    if len(in_reach) >= len(able):
        return []
    shared = {kernel: revision for has in able for kernel, revision in own.items() & has.items()}
    # The kernel's name, as `kernel_of` spells it.
    revision = sa.case(shared, value=misses.c.op + " " + misses.c.space)
    untried = sa.select(*key_of(misses)).where(revision != sa.func.coalesce(misses.c.tried_revision, ""))
    query = untried.where(misses.c.gpu == gpu).order_by(*_MOST_USED_FIRST)
    with connection.execute(query) as rows:
        return list(islice(filter(_is_known, map(Problem._make, rows)), _PROBLEMS_PER_JOB))


def _is_known(problem: Problem) -> bool:
    """A web process of another release may have recorded a dtype or variant that this one lacks."""
    try:
        return make_problem(**problem._asdict()) == problem
    except InputError:
        return False
