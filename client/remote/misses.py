"""Counts the calls that no book has measured, and tells the service in the background."""

import heapq
import logging
import threading
from dataclasses import dataclass

from tilebook.client.remote.http import Client
from tilebook.kernels.errors import InputError, TilebookError
from tilebook.tuner.books.problem import Problem

log = logging.getLogger("tilebook")

INTERVAL = 10.0
MAX_BUCKETS = 4096
MAX_PER_REPORT = 256
_TIMEOUT = 2.0  # a process waits this long for its last report as it exits


@dataclass(slots=True)
class Tally:
    """Calls only add to `calls` and reports only set `sent`, so neither needs a lock."""

    calls: int = 0
    sent: int = 0


class Misses:
    def __init__(self, url: str | None) -> None:
        self._url = url
        self._tallies: dict[Problem, Tally] = {}
        self._ignored = Tally()
        self._warned = False
        self._closed = threading.Event()
        self._started = threading.Lock()
        self._sending = threading.Lock()

    def tally_of(self, bucket: Problem | None) -> Tally:
        """Where to count the bucket's calls. Those of None, and of buckets past the limit, are never read."""
        if bucket is None or (len(self._tallies) >= MAX_BUCKETS and bucket not in self._tallies):
            return self._ignored
        if self._url and self._started.acquire(blocking=False):
            threading.Thread(target=self._keep_reporting, name="tilebook-misses", daemon=True).start()
        return self._tallies.setdefault(bucket, Tally())

    def counts(self) -> dict[Problem, int]:
        return {bucket: tally.calls for bucket, tally in self._tallies.copy().items() if tally.calls}

    def report(self) -> None:
        """Sends the most used of what is new. What the service does not get now waits for the next report."""
        with self._sending:
            new = {bucket: calls - self._tallies[bucket].sent for bucket, calls in self.counts().items()}
            chosen = heapq.nlargest(MAX_PER_REPORT, filter(new.get, new), key=new.__getitem__)
            if not (self._url and chosen):
                return
            try:
                with Client(self._url, timeout=_TIMEOUT) as client:
                    client.report_misses({bucket: new[bucket] for bucket in chosen})
            except TilebookError as error:
                log.debug("could not report misses: %s", error)
                if not isinstance(error, InputError):  # a refusal would come again, and hold up all other buckets
                    return
                if not self._warned:
                    log.warning("the service refuses this process's misses, and so will not tune them: %s", error)
                self._warned = True
            for bucket in chosen:
                self._tallies[bucket].sent += new[bucket]

    def close(self) -> None:
        """Ends the reports, after one more."""
        self._closed.set()

    def _keep_reporting(self) -> None:
        while not self._closed.wait(INTERVAL):
            self.report()
        self.report()
