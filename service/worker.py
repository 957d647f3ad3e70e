"""A process that takes tasks from the queue of its GPU's type."""

import logging
import signal
import sys
import threading
import time
from contextlib import suppress

import sqlalchemy as sa
from dbos import DBOS
from filelock import BaseFileLock, Timeout
from sqlalchemy.exc import SQLAlchemyError

from tilebook.kernels.errors import TilebookError
from tilebook.service import fleet, queues, store, tasks
from tilebook.service.database import open_database
from tilebook.service.gpu_lock import gpu_lock
from tilebook.service.tasks import Task
from tilebook.service.tuning import Bench, consolidated
from tilebook.tuner.results import Failure, Result
from tilebook.tuner.search import Interrupted, Tuner

_WATCH_SECONDS = 0.2
_MAX_DEATHS = 3

logger = logging.getLogger(__name__)


def run_worker(tuner: Tuner, database_url: str, *, supervised: bool = False) -> None:
    """Works until SIGINT or SIGTERM or, if supervised, until the supervisor's end of stdin closes.

    The tuner is entered here, once its GPU is ours.
    """
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        # Setting an event takes a lock, which the interrupted thread may hold.
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    if supervised:
        threading.Thread(target=_stop_at_end_of_input, args=(stop,), daemon=True).start()
    lock = gpu_lock(tuner.device)
    if not _wait_for(lock, stop):
        return
    try:
        with open_database(database_url) as engine, tuner:
            _Worker(tuner, engine, stop).run()
    finally:
        lock.release()


def _stop_at_end_of_input(stop: threading.Event) -> None:
    # Unbuffered, since a thread that holds the buffer's lock would abort the interpreter as it exits.
    with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as pipe:
        pipe.readall()
    stop.set()


def _wait_for(lock: BaseFileLock, stop: threading.Event) -> bool:
    told = False
    while not stop.is_set():
        with suppress(Timeout):
            lock.acquire(timeout=_WATCH_SECONDS)
            return True
        if not told:
            logger.warning("Another Tilebook process holds this GPU (%s). Waiting for it", lock.lock_file)
            told = True
    return False


class _Unfinished(BaseException):
    """Leaves a workflow pending, for the next worker to take up. DBOS would record an `Exception` as its end."""


class _Worker:
    """Tasks run in a thread of DBOS's. The main thread sends heartbeats and interrupts the tuner."""

    def __init__(self, tuner: Tuner, engine: sa.Engine, stop: threading.Event) -> None:
        self._tuner = tuner
        self._engine = engine
        self._stop = stop
        self._bench = Bench(tuner, engine)
        self._busy = threading.Lock()
        self._task: Task | None = None
        self._fatal: Exception | None = None

    def run(self) -> None:
        device = self._tuner.device

        # A task's progress is in our own tables, so it needs no steps, and its deaths are counted there too.
        @DBOS.workflow(name=queues.WORKFLOW, max_recovery_attempts=None)
        def run_task(task_id: str) -> None:
            self._run_task(task_id)

        self._beat()
        try:
            queues.listen(self._engine, device.uuid, device.gpu.name)
            logger.info("Worker ready on GPU %d, %s", device.index, device.gpu.name)
            self._watch()
        finally:
            self._stop.set()
            DBOS.destroy()
            while not self._busy.acquire(timeout=_WATCH_SECONDS / 4):
                self._tuner.interrupt()
            self._busy.release()
        with self._engine.begin() as connection:
            fleet.leave(connection, device)
        if self._fatal:
            raise self._fatal

    def _watch(self) -> None:
        last_beat = time.monotonic()
        while not self._stop.wait(_WATCH_SECONDS):
            if time.monotonic() - last_beat >= fleet.HEARTBEAT_SECONDS:
                self._beat()
                self._recover_from_the_dead()
                last_beat = time.monotonic()
            if (task := self._task) and not self._is_wanted(task):
                self._tuner.interrupt()

    def _beat(self) -> None:
        with self._engine.begin() as connection:
            fleet.beat(connection, self._tuner.device)

    def _recover_from_the_dead(self) -> None:
        with self._engine.connect() as connection:
            dead = fleet.dead_workers(connection)
        if dead:
            DBOS.recover_workflows(dead)
            with self._engine.begin() as connection:
                fleet.forget(connection, dead)

    def _is_wanted(self, task: Task) -> bool:
        with self._engine.connect() as connection:
            return tasks.is_open(connection, task.job_id)

    def _run_task(self, task_id: str) -> None:
        with self._busy:
            if self._stop.is_set():
                raise _Unfinished
            try:
                with self._engine.begin() as connection:
                    self._task = task = tasks.take(connection, task_id)
                self._settle(task)
                self._task = None
                self._end_job_if_last(task)
            except Exception as error:
                # Not even a failure could be recorded. Exiting hands the task on, where going on would strand it.
                self._fatal = error
                self._stop.set()
                raise _Unfinished from error

    def _settle(self, task: Task) -> None:
        """Gives each of the task's problems an outcome, unless the job is cancelled."""
        try:
            if task.deaths >= _MAX_DEATHS:
                raise TilebookError(f"{task.deaths} workers died while tuning this problem or one beside it")
            self._tune_while_wanted(task)
        except SQLAlchemyError:
            raise
        except Exception as error:
            logger.exception("Task %s failed", task.id)
            with self._engine.begin() as connection:
                tasks.fail_pending(connection, task, _reason(error))
        with self._engine.begin() as connection:
            tasks.finish(connection, task)

    def _tune_while_wanted(self, task: Task) -> None:
        while self._is_wanted(task):
            if self._stop.is_set():
                with self._engine.begin() as connection:
                    tasks.give_back(connection, task)
                raise _Unfinished
            # The checks above tell why. An interruption may also have been meant for the task before this one.
            with suppress(Interrupted):
                return self._tune_pending(task)
        return None

    def _tune_pending(self, task: Task) -> None:
        with self._engine.begin() as connection:
            positions = tasks.pending_problems(connection, task)
            # Another job may have tuned some since this one was submitted.
            reused = {} if task.force else store.current_ids(connection, positions)
            tasks.link_results(connection, task.job_id, {positions[p]: id_ for p, id_ in reused.items()}, "reused")

        def note(connection: sa.Connection, outcome: Result | Failure, result_id: int | None) -> None:
            position = positions[outcome.problem]
            if isinstance(outcome, Failure):
                tasks.record_failure(connection, task.job_id, position, outcome)
            elif result_id is not None:
                tasks.link_results(connection, task.job_id, {position: result_id}, "timed")

        self._bench.tune((problem for problem in positions if problem not in reused), note)

    def _end_job_if_last(self, task: Task) -> None:
        with self._engine.connect() as connection:
            if not (tasks.is_open(connection, task.job_id) and tasks.all_finished(connection, task.job_id)):
                return
            positions = tasks.solved_problems(connection, task.job_id)
        changed: list[Result] = []
        failure = None if positions else "every problem failed"
        try:
            if task.for_model:
                changed = consolidated(self._engine, list(positions))
        except SQLAlchemyError:
            raise
        except Exception as error:
            logger.exception("Job %s failed", task.job_id)
            failure = f"the results are stored, but choosing a small set of configs failed: {_reason(error)}"
        with self._engine.begin() as connection:
            # Two workers can finish the last two tasks together. Only one of them ends the job.
            if tasks.end_job(connection, task.job_id, "failed" if failure else "done", failure):
                ids = store.add_results(connection, changed)
                tasks.link_results(connection, task.job_id, {positions[p]: id_ for p, id_ in ids.items()})
                logger.info("Job %s %s", task.job_id, "failed" if failure else "is done")


def _reason(error: Exception) -> str:
    return str(error) if isinstance(error, TilebookError) else repr(error)
