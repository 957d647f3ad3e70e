"""The service as a kernel's first call meets it: quick questions, and results that are sent in the background."""

import logging
import threading
import time
from dataclasses import replace

from tilebook.client.autotune import local
from tilebook.client.remote.book_source import Source
from tilebook.kernels.errors import InputError, TilebookError
from tilebook.kernels.gpus import gpu_named
from tilebook.tuner.books.book import Entry
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.books.results import Result

log = logging.getLogger("tilebook")

_DEADLINE = 3.0  # also how long a service that hangs can hold up the end of a process
_REST_SECONDS = 60.0
_PER_REQUEST = 20
_MAX_WAITING = 4096


class Link:
    def __init__(self, source: Source) -> None:
        self._source = replace(source, deadline=min(source.deadline, _DEADLINE))
        self._may_write = bool(source.url)
        self._warned = False
        self._resting_until = 0.0
        self._lock = threading.Lock()
        self._waiting: list[Result] = []
        self._sending = False

    @property
    def is_up(self) -> bool:
        """Whether there is a service, and it has not failed of late."""
        return bool(self._source.url) and time.monotonic() >= self._resting_until

    def failed(self, reason: object, *, told: bool = False) -> None:
        """Leaves the service alone for a while."""
        self._resting_until = time.monotonic() + _REST_SECONDS
        self.warn(reason, told=told)

    def warn(self, reason: object, *, told: bool = False) -> None:
        if not (self._warned or told):
            log.warning("autotuned kernels cannot use the service, and are tuned on this host: %s", reason)
        self._warned = True

    def measured(self, problem: Problem, revision: str) -> Entry | None:
        """The service's present result. None means that it has none only if it still `is_up` afterwards."""
        if not self.is_up:
            return None
        try:
            answer = self._source.ask(lambda client: client.best_configs([problem._asdict() | {"revision": revision}]))
        except TilebookError as error:
            # The service says that it has nothing by refusing the query. A refused token is a failure.
            if not (isinstance(error, InputError) and error.field.startswith("queries[")):
                self.failed(error)
            return None
        return next((Entry(revision, each.config, each.time_us, None) for each in answer if each.time_us), None)

    def send(self, result: Result) -> None:
        """What cannot be sent now goes with a later result, or from the cache when another process uses it."""
        with self._lock:
            if self._may_write and len(self._waiting) < _MAX_WAITING:
                self._waiting.append(result)
                if not self._sending:
                    # No daemon: Python waits for it, even in a child of multiprocessing, which skips `atexit`.
                    threading.Thread(target=self._send_all, name="tilebook-results", daemon=False).start()
                    self._sending = True

    def _send_all(self) -> None:
        while batch := self._next_batch():
            self.send_now(batch)

    def _next_batch(self) -> list[Result]:
        with self._lock:
            if not (self._may_write and self._waiting and self.is_up):
                self._sending = False
                return []
            # A request is all or none, so a kernel that is at its limit of keys must not share one.
            kernel = self._waiting[0].problem._replace(variant="")
            batch = [each for each in self._waiting if each.problem._replace(variant="") == kernel][:_PER_REQUEST]
            self._waiting = [each for each in self._waiting if each not in batch]
            return batch

    def send_now(self, batch: list[Result]) -> bool:
        """Returns whether the service has acknowledged them."""
        if not (self._may_write and self.is_up):
            return False
        try:
            self._source.ask(lambda client: client.upload_results(gpu_named(batch[0].problem.gpu), batch))
        except InputError as error:
            if error.field == "token":
                self._may_write = False
                log.info("autotuned kernels keep their results on this host: %s", error)
            else:  # it would be refused again
                self.warn(f"the service refused a result: {error}")
        except (TilebookError, RuntimeError) as error:  # the latter if Python starts no more threads as it exits
            self.failed(error)
            with self._lock:
                self._waiting[:0] = batch
        else:
            for result in batch:
                local.keep(result, "sent")
            return True
        return False
