"""What the workers are doing, and the jobs that an operator looks for."""

import math
from typing import Literal

import sqlalchemy as sa

from tilebook.service import limits
from tilebook.service.db.database import count_rows
from tilebook.service.db.tables import jobs, tasks
from tilebook.service.jobs import fleet
from tilebook.service.jobs.board import JobBoard
from tilebook.service.jobs.fleet import lacking, op_of, own_kernels
from tilebook.service.jobs.schemas import Job
from tilebook.service.schemas import Output

_MOST_ENDED = 20
_FOR_MISSES = sa.and_(jobs.c.priority == "idle", sa.not_(jobs.c.for_model))

WorkerState = Literal["idle", "busy", "waiting", "broken", "absent", "stopped"]


class WorkerView(Output):
    id: str
    """The UUID of its GPU."""
    gpu: str
    host: str
    state: WorkerState
    """It is `waiting` while something else uses its GPU, and `absent` once its heartbeats are overdue."""
    fault: str | None
    """Why it takes no tasks, while it is `broken`."""
    job: str | None
    """The name, or else the summary, of the job that queued its task."""
    same_revision: bool
    """Whether it has all of this web process's kernels."""
    other_ops: list[str]
    """The ops that it lacks, or has at another revision. It takes this web process's tasks for all the rest."""
    silent_seconds: float | None
    """Since its last heartbeat. Null once it has stopped."""


class Workers(Output):
    workers: list[WorkerView]


class JobList(Output):
    jobs: list[Job]
    total: int
    """How many there are, listed or not."""


class Overview(Output):
    open: JobList
    """The oldest first."""
    ended: JobList
    """The last to end first."""
    for_misses: JobList
    """The newest first. The other two lists have none of these."""


def worker_views(connection: sa.Connection) -> list[WorkerView]:
    held = sa.select(tasks.c.holder, sa.func.coalesce(jobs.c.name, jobs.c.summary, jobs.c.id)).join_from(tasks, jobs)
    rows = connection.execute(held.where(tasks.c.holder.is_not(None)))
    job_of = {holder.partition(" ")[0]: job for holder, job in rows}
    own = own_kernels()
    return [
        WorkerView(
            id=worker.id,
            gpu=worker.gpu,
            host=worker.host,
            state=_state(worker, worker.id in job_of),
            fault=worker.fault,
            job=job_of.get(worker.id) if worker.is_present else None,
            same_revision=not lacking(own, worker.kernels),
            other_ops=sorted(set(map(op_of, lacking(own, worker.kernels)))),
            silent_seconds=worker.silent_seconds if math.isfinite(worker.silent_seconds) else None,
        )
        for worker in fleet.list_workers(connection)
    ]


def _state(worker: fleet.Worker, has_task: bool) -> WorkerState:
    if not worker.is_present:
        return "absent" if math.isfinite(worker.silent_seconds) else "stopped"
    if worker.fault is not None:
        return "broken"
    if worker.gpu_in_use:
        return "waiting"
    return "busy" if has_task else "idle"


def overview(engine: sa.Engine, board: JobBoard, offset: int = 0) -> Overview:
    """Jobs for misses push no other off its list, however many arrive. The offset is into the jobs that have ended."""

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
