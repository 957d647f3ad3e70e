"""Takes one task at a time to its end, whatever becomes of the tuner, the GPU or the database."""

import logging
import secrets
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress

import sqlalchemy as sa
from sqlalchemy.exc import SQLAlchemyError

from tilebook.kernels.errors import TilebookError
from tilebook.service.db import origins, registry, store
from tilebook.service.db.database import cause_of, lock_writes, writing
from tilebook.service.jobs import tasks
from tilebook.service.jobs.fleet import kernel_of, own_kernels
from tilebook.service.jobs.queues import Queues
from tilebook.service.jobs.tasks import Task
from tilebook.service.worker.adoption import Adopter
from tilebook.service.worker.blame import Blame, Fault, reason_of
from tilebook.service.worker.tuning import Bench, consolidated
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.books.results import Failure, Result
from tilebook.tuner.jobs import free_gpu
from tilebook.tuner.ops.packages import PACKAGED
from tilebook.tuner.search.batches import batches
from tilebook.tuner.search.tuner import Interrupted, Tuner

_MAX_DEATHS = 3
_MAX_FAILED_WRITES = 3
_WAIT_SECONDS = 0.2
_TASKS_AHEAD = 32  # how many are compiled for in advance: about one model's
# Between two tasks the GPU's load takes a moment to fall, so a worker that is never idle looks only this often.
_LOAD_CHECK_SECONDS = 10.0
_IDLE_SECONDS = 1.0
_RETEST_SECONDS = 60.0

logger = logging.getLogger(__name__)


class Unfinished(BaseException):
    """Leaves a workflow pending, for the next worker to take up. DBOS would record an `Exception` as its end."""


class Runner:
    """`run` is for the thread that DBOS calls it in, and the other public methods are for the worker's main thread."""

    def __init__(self, tuner: Tuner, engine: sa.Engine, stop: threading.Event) -> None:
        self.gpu_in_use = False
        self.fault: str | None = None
        """Why this worker takes no tasks, while it is broken."""
        self.fatal: Exception | None = None
        self.heartbeat = threading.Event()
        """Set by the worker after each one: proof that the database takes writes."""
        self._tuner = tuner
        self._engine = engine
        self._stop = stop
        self._bench = Bench(tuner, engine)
        self._blame = Blame(tuner)
        self._queues = Queues(engine)
        self._adopter = Adopter(engine, self._queues, tuner.device.gpu.name)
        self._holder = f"{tuner.device.uuid} {secrets.token_hex(4)}"
        self._busy = threading.Lock()
        self._in_hand: tuple[Task, deque[Problem]] | None = None
        self._failed_writes: list[str] = []
        self._ahead: list[str] = []
        self._checked_at = self._tuned_at = float("-inf")

    def run(self, task_id: str, workflow_id: str) -> None:
        with self._busy:
            self._failed_writes.clear()
            while not self._stop.is_set():
                try:
                    return self._attempt(task_id, workflow_id)
                except SQLAlchemyError as error:
                    logger.warning("Task %s waits for the database: %s", task_id, cause_of(error))
                    self._failed_writes.append(cause_of(error))
                except Exception as error:
                    # Exiting hands the task on and counts against it, where going on would strand it.
                    self.fatal = error
                    self._stop.set()
                self.heartbeat.clear()
                while not (self.heartbeat.wait(_WAIT_SECONDS) or self._stop.is_set()):
                    pass
            raise Unfinished

    def interrupt_if_unwanted(self) -> None:
        if in_hand := self._in_hand:
            task, remaining = in_hand
            with self._engine.connect() as connection:
                wanted = tasks.pending_problems(connection, task)
            # Read after the query, since a problem leaves `remaining` before its outcome is committed.
            with suppress(IndexError):
                if remaining[0] not in wanted:
                    self._tuner.interrupt()

    def adopt_tasks(self) -> None:
        if not self.gpu_in_use and self.fault is None:
            self._adopter.adopt(idle=not self._busy.locked())

    def wind_down(self) -> None:
        """Returns once no task is running. `stop` must be set."""
        while not self._busy.acquire(timeout=_WAIT_SECONDS / 4):
            self._tuner.interrupt()
        self._busy.release()

    def _attempt(self, task_id: str, workflow_id: str) -> None:
        with writing(self._engine) as connection:
            task = tasks.take(connection, task_id, workflow_id, self._holder)
        if task is None:
            return
        if reason := self._reason_to_park(task):
            logger.error("Task %s is parked: %s", task.id, reason)
            with writing(self._engine) as connection:
                tasks.fail_pending(connection, task, reason)
        while problems := self._still_to_time(task):
            if self._stop.is_set():
                with writing(self._engine) as connection:
                    tasks.give_back(connection, task)
                raise Unfinished
            if self._gpu_is_taken():
                self._stand_aside(task)
                return
            try:
                self._tune(task, problems)
            except Fault as fault:
                if self._stands_down(task, fault.failure):
                    return
        self._end_complete_jobs(task)
        with writing(self._engine) as connection:
            tasks.finish(connection, task)

    def _reason_to_park(self, task: Task) -> str | None:
        if task.deaths >= _MAX_DEATHS:
            return f"{task.deaths} workers died while tuning this problem or another of its task"
        if len(self._failed_writes) >= _MAX_FAILED_WRITES:
            return f"the database refused this problem's result or another of its task: {self._failed_writes[-1]}"
        return None

    def _still_to_time(self, task: Task) -> list[Problem]:
        with writing(self._engine) as connection:
            tasks.reuse_results(connection, task)
            for failure in _refused(tasks.pending_problems(connection, task)):
                tasks.record_failure(connection, task, failure)
            return [problem for batch in batches(tasks.pending_problems(connection, task)) for problem in batch]

    def _gpu_is_taken(self) -> bool:
        now = time.monotonic()
        if now - self._tuned_at < _IDLE_SECONDS and now - self._checked_at < _LOAD_CHECK_SECONDS:
            return False
        self._checked_at = now
        return free_gpu.is_in_use(self._tuner.device)

    def _stand_aside(self, task: Task) -> None:
        """Staying in this workflow is what keeps DBOS from giving this worker another task."""
        with writing(self._engine) as connection:
            tasks.hand_on(connection, self._queues, task)
        logger.warning("Something else is using GPU %d. Waiting until it is idle", self._tuner.device.index)
        self.gpu_in_use = True
        while not self._stop.is_set() and free_gpu.is_in_use(self._tuner.device):
            pass
        self.gpu_in_use = False

    def _stands_down(self, task: Task, failure: Failure) -> bool:
        """Either fails the one problem, or hands the task on and returns when this worker may take tasks again."""
        failed_test = self._blame.note_fault()
        with writing(self._engine) as connection:
            if not tasks.holds(connection, task):
                return False
            places = tasks.places_of(connection, task, failure.problem)
            if not (failed_test or self._blame.should_hand_on(connection, task, places)):
                tasks.record_failure(connection, task, failure)
                return False
            tasks.suspect(connection, task, failure.problem, failure.reason)
            tasks.hand_on(connection, self._queues, task)

        def is_cleared() -> bool:
            with suppress(SQLAlchemyError), self._engine.connect() as connection:
                return not failed_test and self._blame.is_cleared(connection, task, places)
            return False

        self._stay_broken(failure.reason, failed_test or failure.problem, is_cleared)
        return True

    def _stay_broken(self, reason: str, test: Problem, is_cleared: Callable[[], bool]) -> None:
        device = self._tuner.device
        logger.error("GPU %d takes no tasks until it can tune %s: %s", device.index, test, reason)
        self.fault, tested_at = tasks.storable(reason), time.monotonic()
        while not self._stop.wait(_IDLE_SECONDS) and not is_cleared():
            if time.monotonic() - tested_at >= _RETEST_SECONDS:
                if not free_gpu.is_in_use(device) and self._blame.can_tune(test):
                    break
                tested_at = time.monotonic()
        self.fault = None

    def _tune(self, task: Task, problems: list[Problem]) -> None:
        remaining = deque(problems)

        def note(connection: sa.Connection, outcome: Result | Failure, result_id: int | None) -> None:
            if isinstance(outcome, Result):
                self._blame.note_result()
            elif outcome.trials:  # one without them was refused before any kernel ran
                raise Fault(outcome)
            remaining.popleft()
            lock_writes(connection)
            if not tasks.holds(connection, task):
                raise Interrupted("another worker has the task")
            if isinstance(outcome, Failure):
                tasks.record_failure(connection, task, outcome)
            elif result_id is not None:
                tasks.record_result(connection, task, outcome.problem, result_id)
            if len(problems) - len(remaining) > 1:  # the one before has been committed
                self._failed_writes.clear()

        self._in_hand = task, remaining
        try:
            self._compile_ahead(task, problems)
            self._bench.tune(problems, note)
        except Interrupted:
            pass  # the caller finds out why. It may even have been meant for the task before this one
        except (SQLAlchemyError, Fault):
            raise
        except Exception as error:
            logger.exception("Task %s raised an error", task.id)
            raise Fault(Failure(remaining[0] if remaining else problems[-1], reason_of(error))) from error
        finally:
            self._in_hand, self._tuned_at = None, time.monotonic()

    def _compile_ahead(self, task: Task, problems: list[Problem]) -> None:
        with self._engine.connect() as connection:
            in_line = tasks.next_in_line(connection, task.gpu, _TASKS_AHEAD)
            later = [tasks.waiting_problems(connection, each) for each in in_line if each not in self._ahead]
        self._ahead = in_line
        if later:
            self._bench.compile_ahead(problems)  # its own first, or they would find every core taken
            for some in later:  # a fault in another package's code must not fail the task in hand
                self._bench.compile_ahead(problem for problem in some if problem.op not in PACKAGED)

    def _end_complete_jobs(self, task: Task) -> None:
        with self._engine.connect() as connection:
            registry.register_gpus(connection)
            complete = tasks.complete_jobs(connection, task)
        for job_id, for_model in complete.items():
            with self._engine.connect() as connection:
                solved, own = tasks.solved_problems(connection, job_id), own_kernels()
            # Other workers may have timed some with kernels that this one lacks. Those keep their fastest configs.
            positions = {each: at for each, (at, revision) in solved.items() if own.get(kernel_of(each)) == revision}
            changed: list[Result] = []
            failure = None if solved else "every problem failed"
            try:
                if for_model and positions:
                    changed = self._consolidated(task, list(positions))
            except SQLAlchemyError:
                raise
            except Exception as error:
                logger.exception("Job %s failed", job_id)
                failure = f"the results are stored, but choosing a small set of configs failed: {reason_of(error)}"
            with writing(self._engine) as connection:
                # Two workers can finish the last two tasks together. Only one of them ends the job.
                if tasks.end_job(connection, job_id, "failed" if failure else "done", failure):
                    ids = store.add_chosen(connection, changed)
                    if ids:
                        origins.record(connection, job_id, "job", ids.values())
                    tasks.relink_results(connection, job_id, {positions[p]: id_ for p, id_ in ids.items()})
                    logger.info("Job %s %s", job_id, "failed" if failure else "is done")

    def _consolidated(self, task: Task, problems: list[Problem]) -> list[Result]:
        # Parking a task has not helped, so it is this step that kills workers or cannot be stored.
        if task.deaths > _MAX_DEATHS or len(self._failed_writes) > _MAX_FAILED_WRITES:
            raise TilebookError(self._failed_writes[-1] if self._failed_writes else f"{task.deaths} workers died")
        return consolidated(self._engine, problems)


def _refused(problems: list[Problem]) -> Iterator[Failure]:
    """The web process has only the outline of another package's op, so its own check runs here."""
    for problem in problems:
        try:
            if op := PACKAGED.get(problem.op):
                op.check(problem)
        except Exception as error:
            yield Failure(problem, str(error))
