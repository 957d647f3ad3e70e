"""Fills the cubin cache from child processes, for the tuner and the client alike. It needs no GPU.

It runs in servers' daemonic workers, where the pools of `multiprocessing` and loky may not start processes.
"""

import os
import queue
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor

from tilebook.kernels.errors import CompileError
from tilebook.kernels.runtime import cubins
from tilebook.kernels.runtime.cubins import Build, Cubin
from tilebook.tuner.measure.child import CannotStart, Child, Crashed, Hung
from tilebook.tuner.measure.cores import compiler_count, free_slot

_SECONDS = 300.0  # the slowest config takes about 5
_TRIES = 3
_POLL_SECONDS = 0.05
_PATIENCE_SECONDS = 60.0


class _Worker:
    def __init__(self, niceness: int) -> None:
        os.nice(niceness)
        os.environ.pop("TRITON_INTERPRET", None)  # a kernel that is defined under it cannot be compiled

    def compile(self, build: Build) -> Cubin:
        """The parent keeps it, and so has it even if the cache is read-only."""
        return build.compile()


class Compiler:
    """Compiles each build once, in the order asked, in child processes that start as they are needed.

    All compilers of a host share `compiler_count()` slots. By default the children give way to other processes, since
    one that times kernels must never wait for a core.
    """

    def __init__(self, niceness: int = 10) -> None:
        self._count = compiler_count()
        self._threads = ThreadPoolExecutor(self._count, "tilebook-compile")
        self._children = [Child(f"{__name__}:_Worker", niceness) for _ in range(self._count)]
        self._idle: queue.LifoQueue[Child] = queue.LifoQueue()
        for child in self._children:
            self._idle.put(child)
        self._futures: dict[Build, Future[Cubin]] = {}
        # Those that have not begun. A thread takes whichever is first when its turn comes.
        self._wanted: dict[Build, Future[Cubin]] = {}
        self._ahead: dict[Build, Future[Cubin]] = {}
        self._lock = threading.Lock()
        self._without_slot = threading.Lock()
        self._closed = False

    def submit(self, build: Build) -> Future[Cubin]:
        """The future raises `CompileError` if there is no cubin to be had."""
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
        """Drops the work that has not begun, and ends that which has."""
        with self._lock:
            self._closed = True
            _cancel(self._ahead)
        self.forget()
        self._threads.shutdown(wait=False, cancel_futures=True)
        for child in self._children:
            child.kill()
        self._threads.shutdown()
        for child in self._children:
            child.close()

    def _add(self, build: Build, waiting: dict[Build, Future[Cubin]]) -> Future[Cubin]:
        future: Future[Cubin] = Future()
        self._futures[build] = future
        try:
            if cubin := cubins.cached(build):  # it need not wait for a slot
                future.set_result(cubin)
                return future
        except CompileError as error:  # its key names a compiler that is missing
            future.set_exception(error)
            return future
        waiting[build] = future
        self._threads.submit(self._work)
        return future

    def _work(self) -> None:
        """Keeps its slot while submitted builds wait. If slots changed hands, every rank would start children."""
        since = time.monotonic()
        while self._wanted or self._ahead:
            with free_slot(self._count) as taken:
                if taken:
                    self._compile_wanted()
                    since = time.monotonic()
            # The slots may be with a process that has been stopped, so in the end one thread goes on without.
            if time.monotonic() - since > _PATIENCE_SECONDS and self._without_slot.acquire(blocking=False):
                self._compile_wanted()
                self._without_slot.release()
            if self._wanted or self._ahead:
                time.sleep(_POLL_SECONDS)  # after a build that nobody waits for, this is another process's chance

    def _compile_wanted(self) -> None:
        """All that are submitted, or else one of those ahead."""
        while True:
            with self._lock:
                if not (waiting := self._wanted or self._ahead):
                    return
                build = next(iter(waiting))
                future = waiting.pop(build)
            try:
                future.set_result(cubins.cached(build) or self._compile(build))  # another rank may have been first
            except Exception as error:
                future.set_exception(error)
            if not self._wanted:
                return

    def _compile(self, build: Build) -> Cubin:
        child = self._idle.get()
        try:
            cubin = self._ask(child, build, _TRIES)
        finally:
            self._idle.put(child)
        cubins.keep(build, cubin)
        return cubin

    def _ask(self, child: Child, build: Build, tries: int) -> Cubin:
        try:
            cubin: Cubin = child.call("compile", build, seconds=_SECONDS)
        except (Crashed, CannotStart, OSError) as error:  # killed, perhaps for lack of memory
            if tries == 1 or self._closed or isinstance(error, Hung):
                raise CompileError(f"the compiler failed: {error}") from error
            return self._ask(child, build, tries - 1)
        return cubin


def _cancel(waiting: dict[Build, Future[Cubin]]) -> None:
    for future in waiting.values():
        future.cancel()
    waiting.clear()
