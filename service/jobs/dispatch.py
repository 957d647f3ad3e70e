"""Puts a job's problems into tasks, so that a problem that several jobs want is in only one.

Whatever changes something here needs the caller to hold `lock_writes`.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from tilebook.service.db.database import chunks
from tilebook.service.db.tables import job_problems, key_of, tasks
from tilebook.service.jobs.queues import RANKS, Queues
from tilebook.service.jobs.revision import kernels_revision
from tilebook.service.jobs.schemas import JobPriority
from tilebook.service.jobs.tasks import IS_PENDING, update_pending
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.search.batches import batches

# A task is never put aside for an urgent one, so this bounds how long that one waits.
_MAX_TASK_PROBLEMS = 256

_PENDING_WORK = tasks.join(job_problems, (job_problems.c.task_id == tasks.c.id) & IS_PENDING & ~tasks.c.finished)


class _Place(NamedTuple):
    task_id: str
    priority: str
    in_hand: bool


def assign(
    connection: sa.Connection, queues: Queues, job_id: str, problems: Sequence[Problem], priority: JobPriority
) -> dict[Problem, str]:
    """The task of each problem: the one that has it already, unless a new one would come to it sooner."""
    places = _places(connection, problems)
    task_of = {
        problem: place.task_id
        for problem, place in places.items()
        if place.in_hand or RANKS[place.priority] <= RANKS[priority]
    }
    for index, batch in enumerate(_task_sized([problem for problem in problems if problem not in task_of])):
        task_id = add_task(connection, queues, job_id, index, batch[0].gpu, priority)
        task_of |= dict.fromkeys(batch, task_id)
        # DBOS cannot raise a task's priority, so the jobs that were waiting for these problems move with them.
        moved = [(places[problem].task_id, problem, {"task_id": task_id}) for problem in batch if problem in places]
        update_pending(connection, moved)
    return task_of


def add_task(
    connection: sa.Connection, queues: Queues, job_id: str, index: int, gpu: str, priority: JobPriority
) -> str:
    task_id = f"{job_id}-{index:04}"
    workflow_id = queues.enqueue(connection, task_id, gpu, priority)
    row = {"id": task_id, "job_id": job_id, "gpu": gpu, "revision": kernels_revision(), "priority": priority}
    connection.execute(tasks.insert(), row | {"workflow_id": workflow_id})
    return task_id


def release(connection: sa.Connection, job_id: str) -> list[str]:
    """Takes a cancelled job's problems out of their tasks. Returns the workflows that are left with nothing to do."""
    own = (job_problems.c.job_id == job_id) & IS_PENDING
    touched = set(connection.scalars(sa.select(job_problems.c.task_id).where(own).distinct()))
    touched |= set(connection.scalars(sa.select(tasks.c.id).where(tasks.c.job_id == job_id)))
    connection.execute(job_problems.update().where(own).values(task_id=None))
    wanted = sa.exists().where(job_problems.c.task_id == tasks.c.id, IS_PENDING)
    # A task that has been started must run again, since it may have finished another job that is yet to be ended.
    finish = tasks.update().where(~tasks.c.started, ~tasks.c.finished, ~wanted).values(finished=True)
    return [
        workflow_id
        for some in chunks(list(touched))
        for workflow_id in connection.scalars(finish.where(tasks.c.id.in_(some)).returning(tasks.c.workflow_id))
    ]


def queue_depths(connection: sa.Connection, revision: str | None = None) -> dict[str, int]:
    """How many problems the open jobs are waiting for, by GPU type."""
    query = sa.select(tasks.c.gpu, sa.func.count()).select_from(_PENDING_WORK).group_by(tasks.c.gpu)
    return dict(connection.execute(query.where(tasks.c.revision == revision) if revision else query).all())


def _places(connection: sa.Connection, problems: Sequence[Problem]) -> dict[Problem, _Place]:
    asked = set(problems)
    query = (
        sa.select(tasks.c.id, tasks.c.priority, tasks.c.holder, *key_of(job_problems))
        .select_from(_PENDING_WORK)
        .where(tasks.c.revision == kernels_revision())
    )
    return {
        problem: _Place(task_id, priority, holder is not None)
        for widths in chunks(list({problem.n for problem in problems}))
        for task_id, priority, holder, *key in connection.execute(query.where(job_problems.c.n.in_(widths)))
        if (problem := Problem(*key)) in asked
    }


def _task_sized(problems: Sequence[Problem]) -> Iterator[Sequence[Problem]]:
    for batch in batches(problems):
        yield from chunks(batch, _MAX_TASK_PROBLEMS)
