"""Fills the cubin cache on all cores, ahead of the timing."""

import os
import queue
from concurrent.futures import Future, ThreadPoolExecutor

from tilebook.kernels import cubins
from tilebook.kernels.cubins import Build
from tilebook.kernels.errors import CompileError
from tilebook.tuner.measure.child import Child, Crashed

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
        count = min(len(os.sched_getaffinity(0)), _MAX_PROCESSES)
        self._children = [Child(f"{__name__}:_Worker") for _ in range(count)]
        self._idle: queue.LifoQueue[Child] = queue.LifoQueue()
        for child in self._children:
            self._idle.put(child)
        self._threads = ThreadPoolExecutor(count, "compile")
        self._futures: dict[Build, Future[str]] = {}

    def submit(self, build: Build) -> Future[str]:
        """The future gives the compiler's name and version, or raises `CompileError`."""
        if build not in self._futures:
            self._futures[build] = self._threads.submit(self._compile, build)
        return self._futures[build]

    def forget(self) -> None:
        """Drops the builds that have not begun, and lets those that failed be tried again."""
        for future in self._futures.values():
            future.cancel()
        self._futures.clear()

    def close(self) -> None:
        self.forget()
        for child in self._children:
            child.kill()
        self._threads.shutdown()
        for child in self._children:
            child.close()

    def _compile(self, build: Build) -> str:
        child = self._idle.get()
        try:
            return str(child.call("compile", build, seconds=_SECONDS))
        except Crashed as error:
            raise CompileError(f"the compiler failed: {error}") from error
        finally:
            self._idle.put(child)
