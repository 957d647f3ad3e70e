"""Whether an error of tuning is the problem's fault or this worker's.

A worker cannot tell by itself, so it leaves the problem to another if it can, and takes no tasks until it is cleared.
"""

import logging

import sqlalchemy as sa

from tilebook.kernels.errors import TilebookError
from tilebook.service.jobs import fleet, tasks
from tilebook.service.jobs.fleet import lacking
from tilebook.service.jobs.tasks import Task
from tilebook.tuner.books.book import Book
from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.books.results import Failure
from tilebook.tuner.search.tuner import Interrupted, Tuner

_FAULTS_BEFORE_A_TEST = 3  # in a row

logger = logging.getLogger(__name__)


class Fault(TilebookError):
    """Tuning raised an error, or no candidate worked. A sound GPU might have had a result."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.reason)
        self.failure = failure


def reason_of(error: Exception) -> str:
    return str(error) if isinstance(error, TilebookError) else repr(error)


class Blame:
    def __init__(self, tuner: Tuner) -> None:
        self._tuner = tuner
        self._in_a_row = 0
        self._has_worked = False

    def note_result(self) -> None:
        self._in_a_row, self._has_worked = 0, True

    def note_fault(self) -> Problem | None:
        """After several, this tries a problem that any GPU can do. Returns that if it fails too."""
        self._in_a_row += 1
        if self._in_a_row % _FAULTS_BEFORE_A_TEST == 0:
            easy = make_problem(256, 256, op="transpose", gpu=self._tuner.device.gpu.name)
            return None if self.can_tune(easy) else easy
        return None

    def can_tune(self, problem: Problem) -> bool:
        """The result is not kept."""
        try:
            return not any(isinstance(outcome, Failure) for outcome in self._tuner.tune([problem], Book()))
        except Interrupted:
            return False
        except Exception as error:
            logger.warning("The test with %s failed: %s", problem, reason_of(error))
            return False

    def should_hand_on(self, connection: sa.Connection, task: Task, places: list[tuple[str, int]]) -> bool:
        """Not if another worker has failed at the problem too while this one was doing well."""
        failed_before = any(reason for _, reason in tasks.statuses_at(connection, places))
        was_doing_well = self._has_worked and self._in_a_row == 1
        return self._has_deputy(connection, task) and not (failed_before and was_doing_well)

    def is_cleared(self, connection: sa.Connection, task: Task, places: list[tuple[str, int]]) -> bool:
        """Whether the problem that was handed on has failed elsewhere too, is cancelled, or has no one to try it."""
        statuses = {status for status, _ in tasks.statuses_at(connection, places)}
        if "timed" in statuses or "reused" in statuses:
            return False
        return "pending" not in statuses or not self._has_deputy(connection, task)

    def _has_deputy(self, connection: sa.Connection, task: Task) -> bool:
        return any(
            worker.takes_tasks and worker.gpu == task.gpu and not lacking(task.kernels, worker.kernels)
            for worker in fleet.list_workers(connection)
            if worker.id != self._tuner.device.uuid
        )
