"""The imports, jobs and uploads that have added results, and taking back one of those, or all of a kernel's."""

from collections.abc import Callable

import sqlalchemy as sa

from tilebook.kernels.errors import InputError
from tilebook.kernels.revisions import digest_of
from tilebook.service.books.schemas import Addition
from tilebook.service.db import origins, store
from tilebook.service.db.database import chunks, count_rows, writing
from tilebook.service.db.mirror import Mirror, check_room
from tilebook.service.db.tables import added_results, additions, jobs, key_of, results
from tilebook.service.errors import ConflictError, NotFoundError
from tilebook.tuner.books.keys import OP_NAME
from tilebook.tuner.books.problem import MAX_OP_LENGTH

_OWN = sa.select(sa.func.count()).where(added_results.c.addition_id == additions.c.id, ~added_results.c.repeated)
_KEPT = _OWN.where(results.c.id == added_results.c.result_id, origins.counts())
_OP = _OWN.with_only_columns(results.c.op).where(results.c.id == added_results.c.result_id).limit(1)
_KEYS = _OP.with_only_columns(*key_of(results)).distinct().limit(None).correlate(additions).subquery()
_FOR_MISSES = (
    sa.exists().where(jobs.c.id == additions.c.id, jobs.c.priority == "idle", ~jobs.c.for_model).correlate(additions)
)
_SUMMARY = sa.select(
    additions,
    sa.case(
        (additions.c.kind.in_(("upload", "kernel")), _OP.scalar_subquery()),
        else_=sa.func.coalesce(jobs.c.name, jobs.c.summary),
    ).label("name"),
    _OWN.scalar_subquery().label("results"),
    sa.case(
        (additions.c.kind.in_(("job", "tune")), sa.select(sa.func.count()).select_from(_KEYS).scalar_subquery())
    ).label("problems"),
    (jobs.c.id.is_not(None) & jobs.c.ending.is_(None)).label("open"),
    sa.case((additions.c.withdrawn_at.is_(None), 0), else_=_KEPT.scalar_subquery()).label("kept"),
).outerjoin(jobs, jobs.c.id == additions.c.id)


class Additions:
    def __init__(self, engine: sa.Engine, mirror: Mirror | None = None) -> None:
        """The mirror has each change by the time that it is reported."""
        self._engine = engine
        self._mirror = mirror

    def newest(self, count: int, offset: int = 0, *, misses: bool = True) -> list[Addition]:
        query = (
            _SUMMARY.where(sa.true() if misses else ~_FOR_MISSES)
            .order_by(additions.c.created_at.desc(), additions.c.id)
            .limit(count)
            .offset(offset)
        )
        with self._engine.connect() as connection:
            return [Addition(**row) for row in connection.execute(query).mappings()]

    def total(self, *, misses: bool = True) -> int:
        with self._engine.connect() as connection:
            return count_rows(connection, additions, sa.true() if misses else ~_FOR_MISSES)

    def withdraw(self, addition_id: str, *, undo: bool = False) -> Addition:
        """No result is deleted, so undoing puts each back in its old place among those of its key."""
        return self._change(lambda connection: _ready(connection, addition_id), undo)

    def withdraw_kernel(self, kernel: str, *, undo: bool = False) -> Addition:
        """All that an op has now, on every GPU type, whatever added it. Results that come later count."""
        return self._change(lambda connection: (_last_withdrawal if undo else _gather)(connection, kernel), undo)

    def _change(self, find: Callable[[sa.Connection], str], undo: bool) -> Addition:
        mirror = self._mirror or Mirror(self._engine)
        if undo:
            mirror.refresh()
        with writing(self._engine) as connection:
            addition_id = find(connection)
            if origins.set_withdrawn(connection, addition_id, not undo) and undo:
                restored = list(store.entries_of(connection, addition_id))
                for gpu in {problem.gpu for problem, _ in restored}:
                    check_room(connection, mirror, gpu, restored)
            row = connection.execute(_SUMMARY.where(additions.c.id == addition_id)).mappings().first()
        if row is None:
            raise NotFoundError("import or job", addition_id)
        if self._mirror:
            self._mirror.refresh()
        return Addition(**row)


def _ready(connection: sa.Connection, addition_id: str) -> str:
    job = connection.execute(sa.select(jobs.c.ending).where(jobs.c.id == addition_id)).first()
    if job and job.ending is None:
        raise ConflictError("id", f"job {addition_id} is still open; cancel it first")
    if job:  # it may have timed nothing
        origins.record(connection, addition_id, "job", ())
    return addition_id


def _gather(connection: sa.Connection, kernel: str) -> str:
    """Makes an addition of all the kernel's results. More results make another, which is how mirrors notice."""
    own = OP_NAME.fullmatch(kernel) and connection.scalars(sa.select(results.c.id).where(results.c.op == kernel)).all()
    if not own:
        raise InputError(
            "kernel", f"no result is of {kernel[:MAX_OP_LENGTH]!r}; `tilebook books show live` lists the ops"
        )
    addition_id = digest_of(f"kernel {kernel} {max(own)}")[:16]
    for ids in chunks(own):
        origins.record(connection, addition_id, "kernel", ids)
    return addition_id


def _last_withdrawal(connection: sa.Connection, kernel: str) -> str:
    newest_first = additions.c.withdrawn_at.is_(None), additions.c.created_at.desc()
    query = sa.select(additions.c.id).where(additions.c.kind == "kernel", _OP.scalar_subquery() == kernel)
    if not (addition_id := OP_NAME.fullmatch(kernel) and connection.scalar(query.order_by(*newest_first))):
        raise InputError("kernel", f"{kernel[:MAX_OP_LENGTH]!r} has never been withdrawn")
    return str(addition_id)
