"""The imports and jobs that have added results, and taking one back."""

import sqlalchemy as sa

from tilebook.service.books.schemas import Addition
from tilebook.service.db import origins
from tilebook.service.db.database import lock_writes
from tilebook.service.db.mirror import Mirror
from tilebook.service.db.tables import added_results, additions, jobs, results
from tilebook.service.errors import ConflictError, NotFoundError

_OWN = sa.select(sa.func.count()).where(added_results.c.addition_id == additions.c.id, ~added_results.c.repeated)
_KEPT = _OWN.where(results.c.id == added_results.c.result_id, origins.counts())
_SUMMARY = sa.select(
    additions,
    jobs.c.name,
    _OWN.scalar_subquery().label("results"),
    sa.case((additions.c.withdrawn_at.is_(None), 0), else_=_KEPT.scalar_subquery()).label("kept"),
).outerjoin(jobs, jobs.c.id == additions.c.id)


class Additions:
    def __init__(self, engine: sa.Engine, mirror: Mirror | None = None) -> None:
        """The mirror has each change by the time that it is reported."""
        self._engine = engine
        self._mirror = mirror

    def newest(self, count: int, offset: int = 0) -> list[Addition]:
        query = _SUMMARY.order_by(additions.c.created_at.desc(), additions.c.id).limit(count).offset(offset)
        with self._engine.connect() as connection:
            return [Addition(**row) for row in connection.execute(query).mappings()]

    def total(self) -> int:
        with self._engine.connect() as connection:
            return connection.execute(sa.select(sa.func.count()).select_from(additions)).scalar_one()

    def withdraw(self, addition_id: str, *, undo: bool = False) -> Addition:
        """No result is deleted, so undoing puts each back in its old place among those of its key."""
        with self._engine.begin() as connection:
            lock_writes(connection)
            job = connection.execute(sa.select(jobs.c.ending).where(jobs.c.id == addition_id)).first()
            if job and job.ending is None:
                raise ConflictError("id", f"job {addition_id} is still open; cancel it first")
            if job:  # it may have timed nothing
                origins.record(connection, addition_id, "job", ())
            origins.set_withdrawn(connection, addition_id, not undo)
            row = connection.execute(_SUMMARY.where(additions.c.id == addition_id)).mappings().first()
        if row is None:
            raise NotFoundError("import or job", addition_id)
        if self._mirror:
            self._mirror.refresh()
        return Addition(**row)
