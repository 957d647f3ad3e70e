"""Fills the cubin cache on all cores, ahead of the timing."""

import os
import threading
from concurrent.futures import Future

from tilebook.kernels.errors import CompileError
from tilebook.kernels.runtime import cubins
from tilebook.kernels.runtime.cubins import Build
from tilebook.tuner.measure.child import Crashed
from tilebook.tuner.measure.pool import ChildPool

_SECONDS = 180.0  # the slowest config takes about 5
_MAX_PROCESSES = 32


class _Worker:
    def __init__(self) -> None:
        os.nice(10)  # the process that times kernels must never wait for a core

    def compile(self, build: Build) -> str:
        return cubins.fetch(build).compiler


class Compiler:
    """Compiles each build once, in the order asked, in child processes that start as they are needed."""

    def __init__(self) -> None:
        self._pool = ChildPool(f"{__name__}:_Worker", _MAX_PROCESSES)
        self._futures: dict[Build, Future[str]] = {}
        # Those that have not begun. A thread of the pool takes whichever is first when its turn comes.
        self._wanted: dict[Build, Future[str]] = {}
        self._ahead: dict[Build, Future[str]] = {}
        self._lock = threading.Lock()

    def submit(self, build: Build) -> Future[str]:
        """The future gives the compiler's name and version, or raises `CompileError`."""
        with self._lock:
            if future := self._ahead.pop(build, None):
                self._wanted[build] = future
            return self._futures.get(build) or self._add(build, self._wanted)

    def compile_ahead(self, build: Build) -> None:
        """Compiles the build when no submitted one is waiting for a core."""
        with self._lock:
            if build not in self._futures:
                self._add(build, self._ahead)

    def forget(self) -> None:
        """Drops the submitted builds that have not begun, and lets those that failed be tried again."""
        with self._lock:
            _cancel(self._wanted)
            self._futures = {
                build: future
                for build, future in self._futures.items()
                if not (future.cancelled() or (future.done() and future.exception()))
            }

    def close(self) -> None:
        with self._lock:
            _cancel(self._ahead)
        self.forget()
        self._pool.close()

    def _add(self, build: Build, waiting: dict[Build, Future[str]]) -> Future[str]:
        future: Future[str] = Future()
        self._futures[build] = waiting[build] = future
        self._pool.threads.submit(self._compile_next)
        return future

    def _compile_next(self) -> None:
        with self._lock:
            if not (waiting := self._wanted or self._ahead):
                return
            build = next(iter(waiting))
            future = waiting.pop(build)
        try:
            future.set_result(self._compile(build))
        except Exception as error:
            future.set_exception(error)

    def _compile(self, build: Build) -> str:
        try:
            return str(self._pool.call("compile", build, seconds=_SECONDS))
        except Crashed as error:
            raise CompileError(f"the compiler failed: {error}") from error


def _cancel(waiting: dict[Build, Future[str]]) -> None:
    for future in waiting.values():
        future.cancel()
    waiting.clear()
