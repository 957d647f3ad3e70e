"""Jobs as a worker sees them: the record of how far each task has come."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime

import sqlalchemy as sa

from tilebook.service import store
from tilebook.service.schemas import Ending, ProblemStatus
from tilebook.service.tables import job_problems, jobs, key_of, tasks
from tilebook.tuner.problem import Problem
from tilebook.tuner.results import Failure


@dataclass(frozen=True)
class Task:
    id: str
    job_id: str
    force: bool
    for_model: bool
    deaths: int
    """How many workers took this task and neither finished it nor gave it back."""


def take(connection: sa.Connection, task_id: str) -> Task:
    _count_attempt(connection, task_id, 1)
    query = sa.select(jobs.c.id, jobs.c.force, jobs.c.for_model, tasks.c.attempts).join_from(tasks, jobs)
    job_id, force, for_model, attempts = connection.execute(query.where(tasks.c.id == task_id)).one()
    not_started = jobs.update().where(jobs.c.id == job_id, jobs.c.started_at.is_(None), jobs.c.ending.is_(None))
    connection.execute(not_started.values(started_at=datetime.now(UTC)))
    return Task(task_id, job_id, force, for_model, deaths=attempts - 1)


def give_back(connection: sa.Connection, task: Task) -> None:
    _count_attempt(connection, task.id, -1)


def _count_attempt(connection: sa.Connection, task_id: str, step: int) -> None:
    connection.execute(tasks.update().where(tasks.c.id == task_id).values(attempts=tasks.c.attempts + step))


def pending_problems(connection: sa.Connection, task: Task) -> dict[Problem, int]:
    """The task's problems that have no outcome yet, with their positions in the job."""
    return _positions(connection, job_problems.c.task_id == task.id, job_problems.c.status == "pending")


def solved_problems(connection: sa.Connection, job_id: str) -> dict[Problem, int]:
    """The job's problems that have a result, with their positions."""
    return _positions(connection, job_problems.c.job_id == job_id, job_problems.c.result_id.is_not(None))


def _positions(connection: sa.Connection, *conditions: sa.ColumnElement[bool]) -> dict[Problem, int]:
    query = sa.select(job_problems.c.position, *key_of(job_problems)).where(*conditions)
    return {Problem(*key): position for position, *key in connection.execute(query.order_by(job_problems.c.position))}


def link_results(
    connection: sa.Connection, job_id: str, result_ids: Mapping[int, int], status: ProblemStatus | None = None
) -> None:
    """Gives the problems at some positions their results and, if one is named, a new status."""
    if not result_ids:
        return
    update = job_problems.update().where(job_problems.c.job_id == job_id, job_problems.c.position == sa.bindparam("at"))
    changes = {"status": status} if status else {}
    connection.execute(update, [{"at": at, "result_id": result_id, **changes} for at, result_id in result_ids.items()])


def record_failure(connection: sa.Connection, job_id: str, position: int, failure: Failure) -> None:
    update = job_problems.update().where(job_problems.c.job_id == job_id, job_problems.c.position == position)
    connection.execute(update.values(status="failed", reason=failure.reason, trials=store.trials_json(failure.trials)))


def fail_pending(connection: sa.Connection, task: Task, reason: str) -> None:
    update = job_problems.update().where(job_problems.c.task_id == task.id, job_problems.c.status == "pending")
    connection.execute(update.values(status="failed", reason=reason))


def finish(connection: sa.Connection, task: Task) -> None:
    connection.execute(tasks.update().where(tasks.c.id == task.id).values(finished=True))


def all_finished(connection: sa.Connection, job_id: str) -> bool:
    return not connection.scalar(sa.select(sa.exists().where(tasks.c.job_id == job_id, ~tasks.c.finished)))


def is_open(connection: sa.Connection, job_id: str) -> bool:
    return connection.scalar(sa.select(jobs.c.ending).where(jobs.c.id == job_id)) is None


def end_job(connection: sa.Connection, job_id: str, ending: Ending, error: str | None = None) -> bool:
    """Returns False, and changes nothing, if someone else has ended the job first."""
    update = jobs.update().where(jobs.c.id == job_id, jobs.c.ending.is_(None))
    return connection.execute(update.values(ending=ending, error=error, finished_at=datetime.now(UTC))).rowcount > 0
