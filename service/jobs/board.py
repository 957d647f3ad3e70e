"""Jobs as the web process sees them: submitted, watched and cancelled."""

import hashlib
import logging
import secrets
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy.exc import SQLAlchemyError

from tilebook.service import limits
from tilebook.service.db import store
from tilebook.service.db.database import count_rows, lock_writes, writing
from tilebook.service.db.tables import additions, job_plans, job_problems, jobs, key_of, results, tasks
from tilebook.service.errors import NotFoundError, QueueFullError
from tilebook.service.jobs import dispatch, fleet
from tilebook.service.jobs.fleet import Kernels, lacking, op_of
from tilebook.service.jobs.queues import Queues
from tilebook.service.jobs.schemas import Job, JobResult, PlanLayer, SkippedLayer
from tilebook.service.jobs.specs import JobSpec
from tilebook.service.jobs.tasks import IS_PENDING, end_job, open_tasks
from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.books.problem import Problem

logger = logging.getLogger(__name__)

_SHAPE = {"op": None, "n": 0, "k": 0, "groups": 1, "variant": ""}


class JobBoard:
    def __init__(self, engine: sa.Engine) -> None:
        self._engine = engine
        self._queues = Queues(engine)

    def submit(self, spec: JobSpec, idempotency_key: str | None = None) -> Job:
        """The same spec under the same key gives the job that it gave before."""
        job_id = hashlib.sha256(ascii((idempotency_key, spec)).encode()).hexdigest()[:16] if idempotency_key else None
        # This is the slow part, so it runs before the lock is taken. A worker looks again before it times anything.
        with self._engine.connect() as connection:
            reused = {} if spec.force else store.current_ids(connection, spec.problems)
        with writing(self._engine) as connection:
            if not (job_id and count_rows(connection, jobs, jobs.c.id == job_id)):
                job_id = self.add(connection, spec, reused, job_id)
        return self.job(job_id)

    def spec_of(self, job_id: str) -> JobSpec:
        """That of a new job for the same problems."""
        keys = sa.select(*key_of(job_problems)).where(job_problems.c.job_id == job_id).order_by(job_problems.c.position)
        with self._engine.connect() as connection:
            row = _find(connection, job_id)
            return JobSpec(
                [make_problem(**key) for key in connection.execute(keys).mappings()],
                priority="low" if row["priority"] == "idle" else row["priority"],
                skipped=[SkippedLayer(**layer) for layer in row["skipped"]],
                layers=connection.scalar(sa.select(job_plans.c.layers).where(job_plans.c.job_id == job_id)) or [],
                **{name: row[name] for name in ("force", "for_model", "name", "summary", "notes", "share")},
            )

    def add(
        self, connection: sa.Connection, spec: JobSpec, reused: dict[Problem, int], job_id: str | None = None
    ) -> str:
        """Queues a job inside the caller's transaction. `reused` holds the ids of the results that it need not time."""
        lock_writes(connection)
        wanted = [problem for problem in spec.problems if problem not in reused]
        queued = dispatch.queued_problems(connection)
        if wanted and queued + len(wanted) > limits.MAX_QUEUED_PROBLEMS:
            raise QueueFullError(
                f"{queued:,} problems are queued, and {len(wanted):,} more would pass the limit of "
                f"{limits.MAX_QUEUED_PROBLEMS:,}; wait, or cancel a job"
            )
        job_id = job_id or secrets.token_hex(8)
        connection.execute(jobs.insert(), _job_row(job_id, spec))
        if spec.layers:
            connection.execute(job_plans.insert(), {"job_id": job_id, "layers": spec.layers})
        task_of = dispatch.assign(connection, self._queues, job_id, wanted, spec.priority)
        rows = [
            {
                "job_id": job_id,
                "position": position,
                "task_id": task_of.get(problem),
                **problem._asdict(),
                "status": "reused" if problem in reused else "pending",
                "result_id": reused.get(problem),
            }
            for position, problem in enumerate(spec.problems)
        ]
        connection.execute(job_problems.insert(), rows)
        if wanted:
            in_hand = sa.exists().where(job_problems.c.job_id == job_id, job_problems.c.task_id == tasks.c.id)
            start = jobs.update().where(jobs.c.id == job_id, in_hand.where(tasks.c.holder.is_not(None)))
            connection.execute(start.values(started_at=datetime.now(UTC)))
        elif spec.for_model:  # a worker still has to choose the model's set of configs
            dispatch.add_task(connection, self._queues, job_id, 0, spec.problems, spec.priority)
        else:
            end_job(connection, job_id, "done")
        return job_id

    def job(self, job_id: str) -> Job:
        with self._engine.connect() as connection:
            return _describe(connection, _find(connection, job_id))

    def newest(self, count: int, offset: int = 0) -> list[Job]:
        query = jobs.select().order_by(jobs.c.created_at.desc(), jobs.c.id).limit(count).offset(offset)
        with self._engine.connect() as connection:
            return [_describe(connection, row) for row in connection.execute(query).mappings().all()]

    def total(self) -> int:
        with self._engine.connect() as connection:
            return count_rows(connection, jobs)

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

    def plan(self, job_id: str) -> list[PlanLayer]:
        with self._engine.connect() as connection:
            _find(connection, job_id)
            return _plan_of(connection, job_id)

    def cancel(self, job_id: str) -> Job:
        """Keeps what has been timed, and what another job wants. A worker that is busy with it notices by itself."""
        with writing(self._engine) as connection:
            idle = dispatch.release(connection, job_id) if end_job(connection, job_id, "cancelled") else []
        try:
            self._queues.withdraw(idle)
        except SQLAlchemyError as error:
            logger.warning("Job %s is cancelled, and workers will skip its tasks one by one: %s", job_id, error)
        return self.job(job_id)


def _job_row(job_id: str, spec: JobSpec) -> dict[str, Any]:
    return {
        "id": job_id,
        "name": spec.name,
        "priority": spec.priority,
        "force": spec.force,
        "for_model": spec.for_model,
        "skipped": [layer.model_dump() for layer in spec.skipped],
        "summary": spec.summary,
        "notes": spec.notes,
        "share": spec.share,
        "created_at": datetime.now(UTC),
    }


def _find(connection: sa.Connection, job_id: str) -> sa.RowMapping:
    row = connection.execute(jobs.select().where(jobs.c.id == job_id)).mappings().first()
    if row is None:
        raise NotFoundError("job", job_id)
    return row


def _plan_of(connection: sa.Connection, job_id: str) -> list[PlanLayer]:
    """A job of shapes has no layers, so each of its weight shapes stands for one without a name."""
    columns = [job_problems.c[name] for name in _SHAPE]
    query = sa.select(sa.func.count(), sa.func.count(job_problems.c.result_id), *columns).group_by(*columns)
    query = query.where(job_problems.c.job_id == job_id).order_by(sa.func.min(job_problems.c.position))
    counts = {tuple(shape): {"problems": every, "tuned": tuned} for every, tuned, *shape in connection.execute(query)}
    layers: list[dict[str, Any]] | None = connection.scalar(
        sa.select(job_plans.c.layers).where(job_plans.c.job_id == job_id)
    )
    return [
        PlanLayer.model_validate(
            layer | counts.get(tuple(layer.get(name, default) for name, default in _SHAPE.items()), {})
        )
        for layer in layers or [dict(zip(_SHAPE, shape, strict=True)) for shape in counts]
    ]


def _describe(connection: sa.Connection, row: sa.RowMapping) -> Job:
    by_status = sa.select(job_problems.c.status, sa.func.count()).group_by(job_problems.c.status)
    counts = dict(connection.execute(by_status.where(job_problems.c.job_id == row["id"])).all())
    status, message = (row["ending"], row["error"]) if row["ending"] else _open_status(connection, row)
    if status == "done" and counts.get("failed"):
        message = f"{counts['failed']:,} of {sum(counts.values()):,} problems failed; {_first_failure(connection, row)}"
    return Job(
        status=status,
        message=message,
        total=sum(counts.values()),
        timed=counts.get("timed", 0),
        reused=counts.get("reused", 0),
        failed=counts.get("failed", 0),
        withdrawn=bool(connection.scalar(sa.select(additions.c.withdrawn_at).where(additions.c.id == row["id"]))),
        **{name: row[name] for name in ("id", "name", "summary", "priority", "skipped", "notes")},
        **{name: row[name] for name in ("created_at", "started_at", "finished_at")},
    )


def _first_failure(connection: sa.Connection, row: sa.RowMapping) -> str:
    query = sa.select(job_problems.c.reason, *key_of(job_problems)).order_by(job_problems.c.position).limit(1)
    failed = query.where(job_problems.c.job_id == row["id"], job_problems.c.status == "failed")
    reason, *key = connection.execute(failed).one()
    return f"the first, {Problem(*key)}: {(reason or '')[: limits.MAX_TEXT]}"


def _open_status(connection: sa.Connection, row: sa.RowMapping) -> tuple[Any, str | None]:
    pending = sa.select(job_problems.c.task_id).where(job_problems.c.job_id == row["id"], IS_PENDING)
    # With nothing pending, a worker has yet to choose the model's configs and end the job.
    ahead = open_tasks(connection, tasks.c.id.in_(pending)) or open_tasks(connection, dispatch.serving(row["id"]))
    present = [worker for worker in fleet.list_workers(connection) if worker.is_present]
    waits = {_wait_for(task.gpu, task.kernels, present) for task in ahead}
    return "running" if row["started_at"] and None in waits else "queued", "; ".join(
        sorted(filter(None, waits))
    ) or None


def _wait_for(gpu: str, needs: Kernels, present: list[fleet.Worker]) -> str | None:
    """Why no worker can take a task."""
    of_type = [worker for worker in present if worker.gpu == gpu]
    fitting = [worker for worker in of_type if not lacking(needs, worker.kernels)]
    if not of_type:
        return f"no worker fits this job: it waits for one with {gpu}"
    if not fitting:
        kernel = lacking(needs, of_type[0].kernels)[0]
        theirs = " and ".join(sorted({worker.kernels.get(kernel, "none") for worker in of_type}))
        wanted = f"{op_of(kernel)} at revision {needs[kernel]}"
        return f"no worker fits this job: it needs {wanted}, and those with {gpu} have {theirs}"
    if not (sound := [worker for worker in fitting if worker.fault is None]):
        return f"every worker with {gpu} is broken: {fitting[0].fault}"
    return f"something else is using every {gpu}" if all(worker.gpu_in_use for worker in sound) else None
