"""Jobs as the web process sees them: submitted, watched and cancelled."""

import secrets
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from tilebook.kernels.errors import InputError
from tilebook.service import fleet, store
from tilebook.service.batches import batches
from tilebook.service.orders import Order
from tilebook.service.queues import Queues
from tilebook.service.schemas import Job, JobResult
from tilebook.service.tables import job_problems, jobs, key_of, results, tasks
from tilebook.service.tasks import end_job


class NoSuchJobError(InputError):
    def __init__(self, job_id: str) -> None:
        super().__init__("id", f"there is no job {job_id!r}")


class JobBoard:
    def __init__(self, engine: sa.Engine) -> None:
        self._engine = engine
        self._queues = Queues(engine)

    def submit(self, order: Order) -> Job:
        job_id = secrets.token_hex(8)
        with self._engine.connect() as connection:
            reused = {} if order.force else store.current_ids(connection, order.problems)
        work = list(batches(problem for problem in order.problems if problem not in reused))
        if order.for_model and not work:
            work = [[]]  # a worker still has to choose the model's set of configs
        task_ids = [f"{job_id}-{index:04}" for index in range(len(work))]
        task_of = {problem: task_id for task_id, batch in zip(task_ids, work, strict=True) for problem in batch}
        rows = [
            {
                "job_id": job_id,
                "position": position,
                "task_id": task_of.get(problem),
                **problem._asdict(),
                "status": "reused" if problem in reused else "pending",
                "result_id": reused.get(problem),
            }
            for position, problem in enumerate(order.problems)
        ]
        with self._engine.begin() as connection:
            connection.execute(jobs.insert(), _job_row(job_id, order))
            for task_id, batch in zip(task_ids, work, strict=True):
                gpu = (batch or order.problems)[0].gpu
                task = {"id": task_id, "job_id": job_id, "gpu": gpu, "attempts": 0, "finished": False}
                connection.execute(tasks.insert(), task)
                self._queues.enqueue(connection, task_id, gpu)
            connection.execute(job_problems.insert(), rows)
            if not work:
                end_job(connection, job_id, "done")
        return self.job(job_id)

    def job(self, job_id: str) -> Job:
        with self._engine.connect() as connection:
            return _describe(connection, _find(connection, job_id))

    def newest(self, count: int) -> list[Job]:
        with self._engine.connect() as connection:
            rows = connection.execute(jobs.select().order_by(jobs.c.created_at.desc()).limit(count)).mappings().all()
            return [_describe(connection, row) for row in rows]

    def results(self, job_id: str) -> list[JobResult]:
        measures = (results.c[name] for name in ("revision", "config", "time_us", "spread_us", "baseline_us"))
        query = (
            sa.select(*key_of(job_problems), job_problems.c.status, job_problems.c.reason, *measures)
            .outerjoin_from(job_problems, results)
            .where(job_problems.c.job_id == job_id)
            .order_by(job_problems.c.position)
        )
        with self._engine.connect() as connection:
            _find(connection, job_id)
            return [JobResult(**row) for row in connection.execute(query).mappings()]

    def cancel(self, job_id: str) -> Job:
        """Keeps what has been timed. A worker that is busy with the job notices by itself."""
        with self._engine.begin() as connection:
            cancelled = end_job(connection, job_id, "cancelled")
            untaken = sa.select(tasks.c.id).where(tasks.c.job_id == job_id, tasks.c.attempts == 0)
            task_ids = list(connection.scalars(untaken))
        if cancelled and task_ids:
            self._queues.withdraw(task_ids)
        return self.job(job_id)


def _job_row(job_id: str, order: Order) -> dict[str, Any]:
    return {
        "id": job_id,
        "name": order.name,
        "force": order.force,
        "for_model": order.for_model,
        "no_kernel": order.no_kernel,
        "skipped": [layer.model_dump() for layer in order.skipped],
        "created_at": datetime.now(UTC),
    }


def _find(connection: sa.Connection, job_id: str) -> sa.RowMapping:
    row = connection.execute(jobs.select().where(jobs.c.id == job_id)).mappings().first()
    if row is None:
        raise NoSuchJobError(job_id)
    return row


def _describe(connection: sa.Connection, row: sa.RowMapping) -> Job:
    by_status = sa.select(job_problems.c.status, sa.func.count()).group_by(job_problems.c.status)
    counts = dict(connection.execute(by_status.where(job_problems.c.job_id == row["id"])).all())
    status, message = (row["ending"], row["error"]) if row["ending"] else _open_status(connection, row)
    return Job(
        id=row["id"],
        name=row["name"],
        status=status,
        message=message,
        total=sum(counts.values()),
        timed=counts.get("timed", 0),
        reused=counts.get("reused", 0),
        failed=counts.get("failed", 0),
        no_kernel=row["no_kernel"],
        skipped=row["skipped"],
        **{name: _in_utc(row[name]) for name in ("created_at", "started_at", "finished_at")},
    )


def _open_status(connection: sa.Connection, row: sa.RowMapping) -> tuple[Any, str | None]:
    gpus = sa.select(tasks.c.gpu).where(tasks.c.job_id == row["id"]).distinct()
    # With every task finished, the worker of the last one is choosing the model's configs.
    needed = set(connection.scalars(gpus.where(~tasks.c.finished))) or set(connection.scalars(gpus))
    missing = needed - fleet.attended_gpus(connection)
    status = "running" if row["started_at"] and missing != needed else "queued"
    return (
        status,
        f"no worker fits this job: it waits for one with {' and '.join(sorted(missing))}" if missing else None,
    )


def _in_utc(moment: datetime | None) -> Any:
    """SQLite hands times back without their zone."""
    return moment and (moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC))
