"""What each worker is doing."""

import math

import sqlalchemy as sa

from tilebook.service.db.tables import jobs, tasks
from tilebook.service.jobs import fleet
from tilebook.service.jobs.kernels import lacking, op_of, own_kernels
from tilebook.service.web.dashboard.schemas import WorkerState, WorkerView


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
