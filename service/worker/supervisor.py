"""Keeps one worker process alive for each GPU."""

import logging
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from tilebook.kernels.runtime.devices import Device

Command = Sequence[str]

_POLL_SECONDS = 0.1
_FIRST_PAUSE_SECONDS = 0.5
_LONGEST_PAUSE_SECONDS = 60.0
_GRACE_SECONDS = 15.0

logger = logging.getLogger(__name__)


def worker_command(device: Device) -> Command:
    return [sys.executable, "-m", "tilebook", "worker", "--device", str(device.index), "--supervised"]


@contextmanager
def supervising(commands: Sequence[Command]) -> Iterator[None]:
    """Runs each command, and runs it again whenever it ends. A command must stop when its stdin closes."""
    stop = threading.Event()
    threads = [threading.Thread(target=_keep_alive, args=(command, stop), daemon=True) for command in commands]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        for thread in threads:
            thread.join()


def _keep_alive(command: Command, stop: threading.Event) -> None:
    pause = _FIRST_PAUSE_SECONDS
    while True:
        started = time.monotonic()
        status = _run(command, stop)
        if stop.is_set():
            return
        if time.monotonic() - started > _LONGEST_PAUSE_SECONDS:
            pause = _FIRST_PAUSE_SECONDS
        logger.warning("A worker ended with status %d. Starting it again in %g s", status, pause)
        if stop.wait(pause):
            return
        pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)


def _run(command: Command, stop: threading.Event) -> int:
    # The pipe closes however this process dies, even by SIGKILL. A session of its own keeps Ctrl-C from reaching
    # the worker's measuring child, whose death would be blamed on a candidate.
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as worker:
        while worker.poll() is None and not stop.wait(_POLL_SECONDS):
            pass
        try:
            worker.communicate(timeout=_GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            worker.kill()
    return worker.returncode
