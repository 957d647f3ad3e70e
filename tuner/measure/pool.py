"""Child processes that threads share, for work that should use all cores."""

import os
import queue
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from tilebook.tuner.measure.child import Child


class ChildPool:
    """A child and a thread for each core, up to `most`. A child starts when it is first needed."""

    def __init__(self, factory: str, most: int) -> None:
        count = min(len(os.sched_getaffinity(0)), most)
        self.threads = ThreadPoolExecutor(count, "tilebook-compile")
        self._children = [Child(factory) for _ in range(count)]
        self._idle: queue.LifoQueue[Child] = queue.LifoQueue()
        for child in self._children:
            self._idle.put(child)

    def call(self, method: str, *arguments: object, seconds: float) -> Any:
        """As `Child.call`, on one that is idle."""
        child = self._idle.get()
        try:
            return child.call(method, *arguments, seconds=seconds)
        finally:
            self._idle.put(child)

    def close(self) -> None:
        """Drops the work that has not begun, and ends that which has."""
        self.threads.shutdown(wait=False, cancel_futures=True)
        for child in self._children:
            child.kill()
        self.threads.shutdown()
        for child in self._children:
            child.close()
