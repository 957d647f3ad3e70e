"""The jobs that an operator looks for. However many jobs for misses arrive, they push no other off its list."""

import sqlalchemy as sa

from tilebook.service import limits
from tilebook.service.db.tables import jobs
from tilebook.service.jobs.board import JobBoard
from tilebook.service.web.dashboard.schemas import JobList, Overview

_MOST_ENDED = 20
_FOR_MISSES = sa.and_(jobs.c.priority == "idle", sa.not_(jobs.c.for_model))


def overview(engine: sa.Engine, board: JobBoard) -> Overview:
    def listed(which: sa.ColumnElement[bool], order: sa.UnaryExpression[object], most: int) -> JobList:
        query = sa.select(jobs.c.id, sa.func.count().over()).where(which).order_by(order).limit(most)
        with engine.connect() as connection:
            rows = connection.execute(query).all()
        return JobList(jobs=[board.job(job_id) for job_id, _ in rows], total=rows[0][1] if rows else 0)

    is_open = jobs.c.ending.is_(None)
    return Overview(
        open=listed(~_FOR_MISSES & is_open, jobs.c.created_at.asc(), limits.MAX_LISTED),
        ended=listed(~_FOR_MISSES & ~is_open, jobs.c.finished_at.desc(), _MOST_ENDED),
        for_misses=listed(_FOR_MISSES, jobs.c.created_at.desc(), _MOST_ENDED),
    )
