"""Puts a job's problems into tasks, so that a problem that several jobs want is in only one.

Whatever changes something here needs the caller to hold `lock_writes`.
"""

from collections.abc import Iterator, Sequence

import sqlalchemy as sa

from tilebook.service.db.database import chunks
from tilebook.service.db.tables import job_problems, jobs, key_of, tasks
from tilebook.service.jobs.fleet import known_kernels, lacking, needed_for
from tilebook.service.jobs.queues import RANKS, Queues
from tilebook.service.jobs.schemas import JobPriority
from tilebook.service.jobs.tasks import IS_PENDING, Task, open_tasks, remove, update_pending
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.ops import space_of
from tilebook.tuner.search.batches import batches

# A task is never put aside for an urgent one, so this bounds how long that one waits.
_MAX_TASK_PROBLEMS = 256


def assign(
    connection: sa.Connection, queues: Queues, job_id: str, problems: Sequence[Problem], priority: JobPriority
) -> dict[Problem, str]:
    """The task of each problem: the one that has it already, unless a new one would come to it sooner."""
    places = _places(connection, problems)
    task_of = {
        problem: place.id
        for problem, place in places.items()
        if place.holder or RANKS[place.priority] <= RANKS[priority]
    }
    for index, batch in enumerate(_task_sized([problem for problem in problems if problem not in task_of])):
        task_id = add_task(connection, queues, job_id, index, batch, priority)
        task_of |= dict.fromkeys(batch, task_id)
        # DBOS cannot raise a task's priority, so the jobs that were waiting for these problems move with them.
        moved = [(places[problem].id, problem, {"task_id": task_id}) for problem in batch if problem in places]
        update_pending(connection, moved)
    return task_of


def add_task(
    connection: sa.Connection,
    queues: Queues,
    job_id: str,
    index: int,
    problems: Sequence[Problem],
    priority: JobPriority,
) -> str:
    """A task for a worker that has the kernels of these problems, and the GPU of the first."""
    task_id, gpu = f"{job_id}-{index:04}", problems[0].gpu
    row = {"id": task_id, "job_id": job_id, "gpu": gpu, "kernels": needed_for(problems)}
    connection.execute(tasks.insert(), row | {"workflow_id": queues.enqueue(connection, task_id, gpu, priority)})
    return task_id


def release(connection: sa.Connection, job_id: str) -> list[str]:
    """Takes a cancelled job's problems out of their tasks. Returns the workflows that are left with nothing to do."""
    # A task that has timed all that another job wanted of it still has to end that job.
    open_job = jobs.alias()
    wanted = sa.exists().where(
        job_problems.c.task_id == tasks.c.id, job_problems.c.job_id == open_job.c.id, open_job.c.ending.is_(None)
    )
    idle = open_tasks(connection, serving(job_id), tasks.c.holder.is_(None), ~wanted)
    connection.execute(job_problems.update().where(job_problems.c.job_id == job_id).values(task_id=None))
    for some in chunks([task.id for task in idle]):
        remove(connection, some)
    return [task.workflow_id for task in idle]


def serving(job_id: str) -> sa.ColumnElement[bool]:
    """True of the tasks that a job has queued or shares."""
    shared = sa.select(job_problems.c.task_id).where(job_problems.c.job_id == job_id)
    return (tasks.c.job_id == job_id) | tasks.c.id.in_(shared)


def queued_problems(connection: sa.Connection, *conditions: sa.ColumnElement[bool]) -> int:
    """How many problems the open jobs are waiting for. Those left behind by a changed kernel do not count."""
    pending = sa.select(sa.func.count()).where(job_problems.c.task_id == tasks.c.id, IS_PENDING, *conditions)
    own, rows = known_kernels(), connection.execute(sa.select(tasks.c.kernels, pending.scalar_subquery()))
    return sum(count for needs, count in rows if not lacking(needs, own))


def _places(connection: sa.Connection, problems: Sequence[Problem]) -> dict[Problem, Task]:
    asked, own = set(problems), known_kernels()
    alike = {task.id: task for task in open_tasks(connection) if not lacking(task.kernels, own)}
    query = sa.select(job_problems.c.task_id, *key_of(job_problems))
    query = query.where(job_problems.c.task_id.in_(sa.select(tasks.c.id)), IS_PENDING)
    return {
        problem: alike[task_id]
        for widths in chunks(list({problem.n for problem in problems}))
        for task_id, *key in connection.execute(query.where(job_problems.c.n.in_(widths)))
        if task_id in alike and (problem := Problem(*key)) in asked
    }


def _task_sized(problems: Sequence[Problem]) -> Iterator[Sequence[Problem]]:
    """Each has one revision, so that a change to one kernel holds up no problem of another."""
    by_revision: dict[str, list[Problem]] = {}
    # Matrix products take longest to compile, which then happens while the other ops are timed.
    for problem in sorted(problems, key=lambda problem: problem.k > 0):
        by_revision.setdefault(space_of(problem).revision, []).append(problem)
    for alike in by_revision.values():
        for batch in batches(alike):
            yield from chunks(batch, _MAX_TASK_PROBLEMS)
