"""The jobs that an operator looks for. However many jobs for misses arrive, they push no other off its list."""

import sqlalchemy as sa

from tilebook.service import limits
from tilebook.service.db.database import count_rows
from tilebook.service.db.tables import jobs
from tilebook.service.jobs.board import JobBoard
from tilebook.service.web.dashboard.schemas import JobList, Overview

_MOST_ENDED = 20
_FOR_MISSES = sa.and_(jobs.c.priority == "idle", sa.not_(jobs.c.for_model))


def overview(engine: sa.Engine, board: JobBoard, offset: int = 0) -> Overview:
    """The offset is into the jobs that have ended."""

    def listed(which: sa.ColumnElement[bool], order: sa.UnaryExpression[object], most: int, skip: int = 0) -> JobList:
        query = sa.select(jobs.c.id).where(which).order_by(order, jobs.c.id).limit(most).offset(skip)
        with engine.connect() as connection:
            ids, total = connection.scalars(query).all(), count_rows(connection, jobs, which)
        return JobList(jobs=list(map(board.job, ids)), total=total)

    is_open = jobs.c.ending.is_(None)
    return Overview(
        open=listed(~_FOR_MISSES & is_open, jobs.c.created_at.asc(), limits.MAX_LISTED),
        ended=listed(~_FOR_MISSES & ~is_open, jobs.c.finished_at.desc(), _MOST_ENDED, offset),
        for_misses=listed(_FOR_MISSES, jobs.c.created_at.desc(), _MOST_ENDED),
    )
