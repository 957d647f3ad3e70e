"""An engine in a child process, with an environment and a log of its own.

An engine starts compilers and their workers, so the child leads a session, and all of that ends with the command.
"""

import os
import pkgutil
import re
import signal
import socket
import subprocess
import sys
import threading
import traceback
from collections.abc import Mapping
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from tilebook.kernels.errors import TilebookError

_POLL_SECONDS = 0.2
# In the words of torch and the driver, cuBLAS, and the engines' checks at their start.
OUT_OF_MEMORY = re.compile(r"out.?of.?memory|ALLOC_FAILED|Free memory on device|leave no GPU memory", re.IGNORECASE)


class EngineError(TilebookError):
    """An engine raised an error, or died."""


class DoesNotFit(EngineError):
    """The GPU had too little memory left for it."""


class Side:
    """Its first reply says that `kind(*arguments)` has started. `kind` names a class, as `module:Class`."""

    def __init__(self, name: str, environment: Mapping[str, str], log: Path, kind: str, *arguments: object) -> None:
        self.name, self.log = name, log
        ours, theirs = socket.socketpair()
        with theirs, log.open("wb") as file:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-u", "-c", f"import {__name__} as side; side.serve({theirs.fileno()})"],
                stdin=subprocess.PIPE,
                stdout=file,
                stderr=file,
                pass_fds=[theirs.fileno()],
                env=environment,
                start_new_session=True,
            )
        self._connection = Connection(ours.detach())
        self._send((kind, arguments))

    def call(self, method: str, *arguments: object) -> Any:
        self._send((method, arguments))
        return self.receive()

    def has_news(self) -> bool:
        # Its forks hold the socket open, so its death may show only in its status.
        return self._connection.poll(_POLL_SECONDS) or self._process.poll() is not None

    def receive(self) -> Any:
        while not self.has_news():
            pass
        value, fault = None, None
        try:
            if not self._connection.poll():
                raise EOFError
            value, fault = self._connection.recv()
        except (EOFError, OSError):
            status = self._process.wait()
            cause = f"by {signal.Signals(-status).name}" if status < 0 else f"with status {status}"
            fault = f"its process was ended {cause}"
        if fault:
            kind = DoesNotFit if OUT_OF_MEMORY.search(fault) else EngineError
            raise kind(f"the {self.name} engine failed: {fault[:600]} (see {self.log})")
        return value

    def close(self) -> None:
        if not self._connection.closed:
            _kill_session(self._process.pid)
            self._process.communicate()
            self._connection.close()

    def _send(self, message: object) -> None:
        with suppress(OSError):  # the reply says what became of it
            self._connection.send(message)


def _kill_session(leader: int) -> None:
    """By session, since ninja gives each compiler a process group of its own. The leader is last: it may be us."""
    for pid in sorted((int(path.name) for path in Path("/proc").glob("[0-9]*")), key=lambda pid: pid == leader):
        with suppress(OSError):
            if os.getsid(pid) == leader:
                os.kill(pid, signal.SIGKILL)


def _end_with_parent() -> None:
    """The parent holds the other end of stdin and never writes, so the read returns when it dies, however it does."""
    os.read(0, 1)
    _kill_session(os.getpid())


def _fault_of(error: BaseException) -> str:
    traceback.print_exception(error)
    if isinstance(error, TilebookError):
        return str(error)
    while error.__cause__:
        error = error.__cause__
    return f"{type(error).__name__}: {error}"


def serve(descriptor: int) -> None:
    """The child's main function."""
    connection = Connection(descriptor)
    lifeline = threading.Thread(target=_end_with_parent, daemon=True)
    lifeline.start()
    try:
        kind, arguments = connection.recv()
        engine = pkgutil.resolve_name(kind)(*arguments)
        engine.warm_up()
        connection.send((None, None))
        while True:
            method, arguments = connection.recv()
            connection.send((getattr(engine, method)(*arguments), None))
    except Exception as error:
        with suppress(OSError):
            connection.send((None, _fault_of(error)))
    lifeline.join()  # an exit now could leave its children behind
