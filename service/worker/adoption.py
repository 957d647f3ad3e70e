"""Moves to a worker's queue the tasks that it can do and that wait in the queue of other kernels.

DBOS limits the tasks in hand for each queue, so a worker listens to only one, named after all of its kernels. A task
goes into that of the process that took the job, which may differ in kernels that the task does not need.
"""

import sqlalchemy as sa

from tilebook.service.db.database import writing
from tilebook.service.jobs import fleet, tasks
from tilebook.service.jobs.fleet import own_kernels
from tilebook.service.jobs.queues import Queues, queue_name

_MOST_AT_ONCE = 200  # the worker's next heartbeat waits for this


class Adopter:
    def __init__(self, engine: sa.Engine, queues: Queues, gpu: str) -> None:
        self._engine = engine
        self._queues = queues
        self._gpu = gpu
        self._own_queue = queue_name(gpu, own_kernels())
        self._here: set[str] = set()
        """The workflows that were seen in the own queue. One never changes its queue, so DBOS is asked once."""

    def adopt(self, *, idle: bool) -> None:
        """Takes all that no worker listens for. An idle worker also takes one that waits for busy ones."""
        with self._engine.connect() as connection:
            doable = {task.workflow_id: task for task in tasks.doable(connection, self._gpu)}
            able = [worker for worker in fleet.list_workers(connection) if worker.takes_tasks]
        self._here &= doable.keys()
        queue_of = self._queues.waiting([each for each in doable if each not in self._here])
        self._here |= {each for each, queue in queue_of.items() if queue == self._own_queue}
        elsewhere = [each for each in doable if each in queue_of and each not in self._here]
        heard = {queue_name(worker.gpu, worker.kernels) for worker in able}
        chosen = [each for each in elsewhere if queue_of[each] not in heard][:_MOST_AT_ONCE]
        if idle and not (chosen or any(doable[each].holder is None for each in self._here)):
            chosen = elsewhere[:1]
        if chosen:
            with writing(self._engine) as connection:
                moved = [each for each in chosen if tasks.requeue(connection, self._queues, doable[each])]
            self._queues.withdraw(moved)
