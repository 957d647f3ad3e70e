"""Jobs as a worker sees them: the record of how far each task has come.

Whatever changes something here needs the caller to hold `lock_writes`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from tilebook.service.db import origins, store
from tilebook.service.db.tables import job_problems, jobs, key_of, results, tasks
from tilebook.service.jobs.fleet import Kernels, lacking, own_kernels
from tilebook.service.jobs.queues import RANKS, Queues
from tilebook.service.jobs.schemas import Ending, JobPriority
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.books.results import Failure

IS_PENDING = job_problems.c.status == "pending"


@dataclass(frozen=True)
class Task:
    id: str
    job_id: str
    gpu: str
    kernels: Kernels
    priority: JobPriority
    workflow_id: str
    holder: str | None
    """The worker process that has taken it."""
    deaths: int
    """How many workers took this task and neither finished it nor gave it back."""


def open_tasks(connection: sa.Connection, *conditions: sa.ColumnElement[bool]) -> list[Task]:
    """In the order of a queue. The conditions may be about a task, or about the job that queued it."""
    query = sa.select(tasks, jobs.c.priority).join_from(tasks, jobs).where(*conditions)
    order = sa.case(RANKS, value=jobs.c.priority), jobs.c.created_at, tasks.c.id
    return [Task(**row) for row in connection.execute(query.order_by(*order)).mappings()]


def doable(connection: sa.Connection, gpu: str) -> list[Task]:
    """The open tasks for a GPU type that this installation has the kernels for."""
    own = own_kernels()
    return [task for task in open_tasks(connection, tasks.c.gpu == gpu) if not lacking(task.kernels, own)]


def take(connection: sa.Connection, task_id: str, workflow_id: str, holder: str) -> Task | None:
    """None if the task has been withdrawn, or has moved to another workflow. Taking it twice changes nothing."""
    this_task = tasks.c.id == task_id
    if not (found := open_tasks(connection, this_task, tasks.c.workflow_id == workflow_id)):
        return None
    [task] = found
    deaths = task.deaths + (task.holder not in (None, holder))
    connection.execute(tasks.update().where(this_task).values(holder=holder, deaths=deaths))
    served = sa.select(job_problems.c.job_id).where(job_problems.c.task_id == task_id, IS_PENDING)
    start = jobs.update().where(jobs.c.ending.is_(None), jobs.c.started_at.is_(None))
    start = start.where(jobs.c.id.in_(served) | (jobs.c.id == task.job_id))
    connection.execute(start.values(started_at=datetime.now(UTC)))
    return replace(task, holder=holder, deaths=deaths)


def holds(connection: sa.Connection, task: Task) -> bool:
    """False for a worker that was taken for dead, once another has its task."""
    return bool(connection.scalar(sa.select(sa.exists().where(_is_held(task)))))


def give_back(connection: sa.Connection, task: Task) -> None:
    connection.execute(tasks.update().where(_is_held(task)).values(holder=None))


def hand_on(connection: sa.Connection, queues: Queues, task: Task) -> None:
    """Queues the task again, for any worker, while this one's workflow still runs."""
    requeue(connection, queues, task)
    give_back(connection, task)


def requeue(connection: sa.Connection, queues: Queues, task: Task) -> bool:
    """Gives the task a new workflow in this installation's queue, unless it has moved on since it was read."""
    unchanged = _is_held(task) & (tasks.c.workflow_id == task.workflow_id)
    if not connection.scalar(sa.select(sa.exists().where(unchanged))):
        return False
    workflow_id = queues.enqueue(connection, task.id, task.gpu, task.priority)
    connection.execute(tasks.update().where(unchanged).values(workflow_id=workflow_id))
    return True


def finish(connection: sa.Connection, task: Task) -> None:
    if holds(connection, task):
        remove(connection, [task.id])


def remove(connection: sa.Connection, task_ids: Sequence[str]) -> None:
    connection.execute(job_problems.update().where(job_problems.c.task_id.in_(task_ids)).values(task_id=None))
    connection.execute(tasks.delete().where(tasks.c.id.in_(task_ids)))


def _is_held(task: Task) -> sa.ColumnElement[bool]:
    return (tasks.c.id == task.id) & (tasks.c.holder == task.holder)


def pending_problems(connection: sa.Connection, task: Task) -> list[Problem]:
    """The problems that some open job still wants of the task's holder."""
    query = sa.select(*key_of(job_problems)).join_from(job_problems, tasks).where(_is_held(task), IS_PENDING)
    return list(dict.fromkeys(Problem(*key) for key in connection.execute(query.order_by(job_problems.c.position))))


def next_in_line(connection: sa.Connection, gpu: str, count: int) -> list[str]:
    """The ids of the tasks that the workers of a GPU type will take next, as far as can be told now."""
    return [task.id for task in doable(connection, gpu) if task.holder is None][:count]


def waiting_problems(connection: sa.Connection, task_id: str) -> list[Problem]:
    """The problems that some open job still wants of a task, whoever has it."""
    query = sa.select(*key_of(job_problems)).where(job_problems.c.task_id == task_id, IS_PENDING)
    return [Problem(*key) for key in connection.execute(query.order_by(job_problems.c.position))]


def update_pending(
    connection: sa.Connection,
    changes: Sequence[tuple[str, Problem, Mapping[str, Any]]],
    *conditions: sa.ColumnElement[bool],
) -> None:
    """Given a task, a problem and new values, changes the row of each job that is waiting for that problem there."""
    if not changes:
        return
    columns = (job_problems.c.task_id, *key_of(job_problems))
    matches = (column == sa.bindparam(f"old_{column.name}") for column in columns)
    rows = [
        {f"old_{column.name}": old for column, old in zip(columns, (task_id, *problem), strict=True)} | dict(values)
        for task_id, problem, values in changes
    ]
    connection.execute(job_problems.update().where(IS_PENDING, *matches, *conditions), rows)


def reuse_results(connection: sa.Connection, task: Task) -> None:
    """Results may have been imported, or tuned by a command, since the task was queued."""
    found = store.current_ids(connection, pending_problems(connection, task))
    changes = [
        (task.id, problem, {"status": "reused", "result_id": id_, "reason": None}) for problem, id_ in found.items()
    ]
    update_pending(connection, changes, sa.exists().where(jobs.c.id == job_problems.c.job_id, ~jobs.c.force))


def record_result(connection: sa.Connection, task: Task, problem: Problem, result_id: int) -> None:
    for job_id, _ in places_of(connection, task, problem):
        origins.record(connection, job_id, "job", [result_id])
    update_pending(connection, [(task.id, problem, {"status": "timed", "result_id": result_id, "reason": None})])


def places_of(connection: sa.Connection, task: Task, problem: Problem) -> list[tuple[str, int]]:
    """Each job that waits for a problem of the task, with the problem's position in it."""
    same_key = (column == value for column, value in zip(key_of(job_problems), problem, strict=True))
    query = sa.select(job_problems.c.job_id, job_problems.c.position)
    rows = connection.execute(query.where(job_problems.c.task_id == task.id, IS_PENDING, *same_key))
    return [(job_id, position) for job_id, position in rows]


def record_failure(connection: sa.Connection, task: Task, failure: Failure) -> None:
    values = {"status": "failed", "reason": storable(failure.reason), "trials": store.trials_json(failure.trials)}
    update_pending(connection, [(task.id, failure.problem, values)])


def suspect(connection: sa.Connection, task: Task, problem: Problem, reason: str) -> None:
    """Notes why a worker has handed a problem on. It stays pending."""
    update_pending(connection, [(task.id, problem, {"reason": storable(reason)})])


def statuses_at(connection: sa.Connection, places: Sequence[tuple[str, int]]) -> list[tuple[str, str | None]]:
    """The status and reason of these problems of jobs, without those that were cancelled before their end."""
    query = sa.select(job_problems.c.status, job_problems.c.reason)
    query = query.where(sa.tuple_(job_problems.c.job_id, job_problems.c.position).in_(places))
    rows = connection.execute(query.where(~IS_PENDING | job_problems.c.task_id.is_not(None)))
    return [(status, reason) for status, reason in rows]


def fail_pending(connection: sa.Connection, task: Task, reason: str) -> None:
    if holds(connection, task):
        update = job_problems.update().where(job_problems.c.task_id == task.id, IS_PENDING)
        connection.execute(update.values(status="failed", reason=storable(reason)))


def storable(reason: str) -> str:
    """A compiler's log can end in a NUL, which PostgreSQL refuses."""
    return reason.replace("\0", "")


def complete_jobs(connection: sa.Connection, task: Task) -> dict[str, bool]:
    """The open jobs of a task that have nothing pending, and whether each is for a model."""
    pending = sa.exists().where(job_problems.c.job_id == jobs.c.id, IS_PENDING)
    served = sa.select(job_problems.c.job_id).where(job_problems.c.task_id == task.id).correlate(None)
    query = sa.select(jobs.c.id, jobs.c.for_model).where(jobs.c.ending.is_(None), ~pending)
    return dict(connection.execute(query.where(jobs.c.id.in_(served) | (jobs.c.id == task.job_id))).all())


def solved_problems(connection: sa.Connection, job_id: str) -> dict[Problem, tuple[int, str]]:
    """The job's problems that have a result, each with its position and that result's revision."""
    query = sa.select(job_problems.c.position, results.c.revision, *key_of(job_problems)).join_from(
        job_problems, results
    )
    rows = connection.execute(query.where(job_problems.c.job_id == job_id).order_by(job_problems.c.position))
    return {Problem(*key): (position, revision) for position, revision, *key in rows}


def relink_results(connection: sa.Connection, job_id: str, result_ids: Mapping[int, int]) -> None:
    """Gives the problems at some positions other results."""
    if not result_ids:
        return
    update = job_problems.update().where(job_problems.c.job_id == job_id, job_problems.c.position == sa.bindparam("at"))
    connection.execute(update, [{"at": at, "result_id": result_id} for at, result_id in result_ids.items()])


def end_job(connection: sa.Connection, job_id: str, ending: Ending, error: str | None = None) -> bool:
    """Returns False, and changes nothing, if someone else has ended the job first."""
    update = jobs.update().where(jobs.c.id == job_id, jobs.c.ending.is_(None))
    return connection.execute(update.values(ending=ending, error=error, finished_at=datetime.now(UTC))).rowcount > 0
