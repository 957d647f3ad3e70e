"""Fills the cubin cache on all cores, ahead of the timing."""

import os
from concurrent.futures import Future

from tilebook.kernels import cubins
from tilebook.kernels.cubins import Build
from tilebook.kernels.errors import CompileError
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

    def submit(self, build: Build) -> Future[str]:
        """The future gives the compiler's name and version, or raises `CompileError`."""
        if build not in self._futures:
            self._futures[build] = self._pool.threads.submit(self._compile, build)
        return self._futures[build]

    def forget(self) -> None:
        """Drops the builds that have not begun, and lets those that failed be tried again."""
        for future in self._futures.values():
            future.cancel()
        self._futures.clear()

    def close(self) -> None:
        self.forget()
        self._pool.close()

    def _compile(self, build: Build) -> str:
        try:
            return str(self._pool.call("compile", build, seconds=_SECONDS))
        except Crashed as error:
            raise CompileError(f"the compiler failed: {error}") from error
