"""Keeps a web process's mirror fresh, and knows whether the database can be read and written."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

import sqlalchemy as sa

from tilebook.service.db.mirror import Mirror
from tilebook.service.db.tables import result_counter
from tilebook.service.periodic import repeating

_READ_SECONDS = 0.2
_WRITE_SECONDS = 2.0
_READ_OVERDUE_SECONDS = 5.0
_WRITE_OVERDUE_SECONDS = 10.0  # the largest import holds the lock for a few
# On a disk that is nearly full, the probe's one row may fit where a request's rows did not.
_REFUSAL_SECONDS = 5.0


class _Check:
    """Work that is repeated. It counts as failing when it raises, and also when it hangs."""

    def __init__(self, work: Callable[[], None], overdue_seconds: float) -> None:
        self._work = work
        self._overdue_seconds = overdue_seconds
        self._good_until = time.monotonic() + overdue_seconds

    def run(self) -> None:
        try:
            self._work()
        except Exception:
            self._good_until = -math.inf
            raise
        self._good_until = time.monotonic() + self._overdue_seconds

    @property
    def passes(self) -> bool:
        return time.monotonic() < self._good_until


class Watch:
    def __init__(self, engine: sa.Engine, mirror: Mirror) -> None:
        self._engine = engine
        self._reads = _Check(mirror.refresh, _READ_OVERDUE_SECONDS)
        self._writes = _Check(self._write, _WRITE_OVERDUE_SECONDS)
        self._refused_at = -math.inf

    @contextmanager
    def running(self) -> Iterator[None]:
        with (
            repeating(self._reads.run, _READ_SECONDS, "Cannot read the database, so lookups go on without new results"),
            repeating(self._writes.run, _WRITE_SECONDS, "Cannot write to the database"),
        ):
            yield

    def note_refusal(self) -> None:
        """The database has failed a request."""
        self._refused_at = time.monotonic()

    @property
    def can_read(self) -> bool:
        return self._reads.passes

    @property
    def trouble(self) -> str | None:
        if not self.can_read:
            return "reads of the database fail or stall"
        if not self._writes.passes:
            return "writes to the database fail or stall"
        return (
            "the database has just failed a request" if time.monotonic() - self._refused_at < _REFUSAL_SECONDS else None
        )

    def _write(self) -> None:
        """This waits for the same row as `lock_writes`."""
        with self._engine.begin() as connection:
            connection.execute(result_counter.update().values(probed_at=datetime.now(UTC)))
