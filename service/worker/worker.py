"""A process that takes tasks from the queue of its GPU's type."""

import logging
import math
import signal
import sys
import threading
import time
from contextlib import ExitStack

import sqlalchemy as sa
from dbos import DBOS
from sqlalchemy.exc import SQLAlchemyError

from tilebook.kernels.runtime.devices import Device
from tilebook.service.db.database import cause_of, open_database
from tilebook.service.jobs import fleet, queues
from tilebook.service.worker.runner import Runner
from tilebook.tuner.jobs.free_gpu import GpuHeld, gpu_lock
from tilebook.tuner.search.tuner import Tuner

_WATCH_SECONDS = 0.2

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
    with ExitStack() as stack:
        if _lock_gpu(tuner.device, stack, stop):
            engine = stack.enter_context(open_database(database_url))
            if _join_fleet(engine, tuner.device, stop):
                with tuner:
                    _Worker(tuner, engine, stop).run()


def _stop_at_end_of_input(stop: threading.Event) -> None:
    # Unbuffered, since a thread that holds the buffer's lock would abort the interpreter as it exits.
    with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as pipe:
        pipe.readall()
    stop.set()


def _lock_gpu(device: Device, stack: ExitStack, stop: threading.Event) -> bool:
    told = False
    while not stop.is_set():
        try:
            stack.enter_context(gpu_lock(device))
            return True
        except GpuHeld as error:
            if not told:
                logger.warning("Waiting, since %s", error)
            told = True
        stop.wait(_WATCH_SECONDS)
    return False


def _join_fleet(engine: sa.Engine, device: Device, stop: threading.Event) -> bool:
    told = False
    while not stop.is_set():
        with engine.begin() as connection:
            if fleet.join(connection, device):
                return True
        if not told:
            logger.warning("A worker in another container holds this GPU (%s). Waiting for it", device.uuid)
            told = True
        stop.wait(fleet.HEARTBEAT_SECONDS)
    return False


class _Worker:
    """Tasks run in a thread of DBOS's. The main thread sends heartbeats and interrupts the tuner."""

    def __init__(self, tuner: Tuner, engine: sa.Engine, stop: threading.Event) -> None:
        self._device = tuner.device
        self._engine = engine
        self._stop = stop
        self._runner = Runner(tuner, engine, stop)
        self._beat_at = -math.inf
        self._in_touch_since = time.monotonic()

    def run(self) -> None:
        device = self._device

        # A task's progress and deaths are in our own tables. It is a step because only a step may enqueue.
        @DBOS.step()
        def run_to_its_end(task_id: str, workflow_id: str) -> None:
            self._runner.run(task_id, workflow_id)

        @DBOS.workflow(name=queues.WORKFLOW, max_recovery_attempts=None)
        def run_task(task_id: str, workflow_id: str) -> None:
            run_to_its_end(task_id, workflow_id)

        try:
            queues.listen(self._engine, device.uuid, device.gpu.name)
            logger.info("Worker ready on GPU %d, %s", device.index, device.gpu.name)
            self._watch()
        finally:
            self._stop.set()
            DBOS.destroy()
            self._runner.wind_down()
        with self._engine.begin() as connection:
            fleet.leave(connection, device)
        if self._runner.fatal:
            raise self._runner.fatal

    def _watch(self) -> None:
        failing = False
        while not self._stop.wait(_WATCH_SECONDS):
            try:
                if time.monotonic() - self._beat_at >= fleet.HEARTBEAT_SECONDS:
                    self._beat()
                    self._recover_from_the_dead()
                    self._runner.adopt_tasks()
                self._runner.interrupt_if_unwanted()
            except SQLAlchemyError as error:
                if not failing:
                    logger.warning("Cannot reach the database. Trying until it is back: %s", cause_of(error))
                failing, self._in_touch_since = True, time.monotonic()
            else:
                failing = False

    def _beat(self) -> None:
        with self._engine.begin() as connection:
            fleet.beat(connection, self._device, gpu_in_use=self._runner.gpu_in_use, fault=self._runner.fault)
        now = time.monotonic()
        if now - self._beat_at > fleet.ABSENT_SECONDS:  # a database that stalls raises no error
            self._in_touch_since = now
        self._beat_at = now
        self._runner.heartbeat.set()

    def _recover_from_the_dead(self) -> None:
        # After an outage every worker has been silent, so the others first get time to be heard again.
        heard_all = time.monotonic() - self._in_touch_since >= fleet.DEAD_SECONDS / 2
        limit = fleet.DEAD_SECONDS if heard_all else math.inf
        with self._engine.connect() as connection:
            dead = [worker.id for worker in fleet.list_workers(connection) if worker.silent_seconds >= limit]
        if dead and queues.recover(dead):
            with self._engine.begin() as connection:
                fleet.forget(connection, dead)
