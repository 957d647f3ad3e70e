"""The stored results, copied into memory so that lookups never wait for the database.

It also tracks the size of each live book's file, which must stay within what clients read and import.
"""

import itertools
import threading
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain

import sqlalchemy as sa

from tilebook.kernels.gpus import gpu_named
from tilebook.service.db import origins, registry, store
from tilebook.service.errors import ConflictError
from tilebook.tuner.books.book import Book, Entry, config_key
from tilebook.tuner.books.bookfile import config_bytes, entry_bytes, frame_bytes, shape_bytes
from tilebook.tuner.books.files import MAX_BYTES
from tilebook.tuner.books.problem import Problem

_VERSIONS = itertools.count(1)

# Uploads leave room for Tilebook's own kernels. A worker asks only before each batch, so jobs leave room for a few.
UPLOADS_SHARE = 3 / 4
JOBS_SHARE = 15 / 16


@dataclass
class Tally:
    """Of one GPU type."""

    version: int = field(default_factory=lambda: next(_VERSIONS))
    """Grows after each change."""
    rival_revisions: frozenset[str] = frozenset()
    """Those that share a key with another. Choosing among the rest changes nothing."""
    op_bytes: Counter[str] = field(default_factory=Counter)
    """What each op takes of the file. A config still counts after its last entry has been replaced."""
    configs: set[object] = field(default_factory=set)


class LiveBook(Book):
    def __init__(self) -> None:
        super().__init__()
        self._tallies: dict[str, Tally] = {}

    def tally(self, gpu: str) -> Tally:
        return self._tallies.get(gpu) or self._tallies.setdefault(gpu, Tally())

    def add(self, problem: Problem, entry: Entry) -> None:
        tally = self.tally(problem.gpu)
        tally.op_bytes[problem.op] += self._growth(problem, entry, tally.configs)
        super().add(problem, entry)
        if len(rivals := self.series(problem)[problem.m]) > 1:
            tally.rival_revisions |= {each.revision for each in rivals}
        tally.version = next(_VERSIONS)

    def file_bytes(self, gpu: str, more: Iterable[tuple[Problem, Entry]] = ()) -> int:
        """No less than the size of the GPU type's file, once it has these entries too."""
        tally, seen = self.tally(gpu), set[object]()
        size = frame_bytes(gpu_named(gpu)) + sum(list(tally.op_bytes.values()))
        # An entry that replaces a longer one saves nothing here, since two of `more` may replace the same one.
        return size + sum(max(self._growth(problem, entry, seen), 0) for problem, entry in more if problem.gpu == gpu)

    def _growth(self, problem: Problem, entry: Entry, seen: set[object]) -> int:
        """`seen` has the configs and shapes that have been counted, and gets this entry's."""
        series, size = self.series(problem), entry_bytes(problem.m, entry)
        for old in series.get(problem.m, ()):
            if old.revision == entry.revision:
                size -= entry_bytes(problem.m, old)
        if not series and (shape := problem.without_m) not in seen:
            seen.add(shape)
            size += shape_bytes(shape)
        if (config := config_key(entry.config)) not in seen and config not in self.tally(problem.gpu).configs:
            seen.add(config)
            size += config_bytes(entry.config)
        return size


class Mirror:
    def __init__(self, engine: sa.Engine) -> None:
        self.book = LiveBook()
        self.result_count = 0
        """Without those that are withdrawn."""
        self.version = 0
        """Grows after each change of the book."""
        self.mark = store.Mark()
        """The newest result that the book has."""
        self._engine = engine
        self._withdrawn: frozenset[str] = frozenset()
        self._one_writer = threading.Lock()

    def refresh(self) -> None:
        """Takes in what any process has stored or withdrawn since the last call."""
        with self._one_writer, self._engine.connect() as connection:
            withdrawn, newest = origins.withdrawn_ids(connection), store.newest_mark(connection)
            registry.register_gpus(connection)
            registry.register_ops(connection)
            if (withdrawn, newest) == (self._withdrawn, self.mark):
                return
            # After a restore or a failover, results that were loaded are gone and their ids are given out again.
            goes_on = withdrawn == self._withdrawn and store.has_mark(connection, self.mark)
            entries = store.entries_between(connection, self.mark if goes_on else store.Mark(), newest, withdrawn)
            if goes_on:
                self.result_count += self.book.extend(entries)
            else:
                self.result_count = self.book.replace(entries)
            self.mark, self._withdrawn = newest, withdrawn
            self.version += 1


def check_room(
    connection: sa.Connection, mirror: Mirror, gpu: str, entries: Iterable[tuple[Problem, Entry]], *, share: float = 1
) -> None:
    """Refuses entries that would take the book past this share of its limit. The caller must hold `lock_writes`."""
    limit, unseen = (
        int(share * MAX_BYTES),
        store.entries_between(connection, mirror.mark, store.newest_mark(connection), ()),
    )
    if mirror.book.file_bytes(gpu, chain(unseen, entries)) > limit:
        raise too_large(mirror, gpu, f"would be over its limit of {limit >> 20} MiB")


def refusal_of_jobs(mirror: Mirror, gpu: str) -> str | None:
    limit = int(JOBS_SHARE * MAX_BYTES)
    is_full = mirror.book.file_bytes(gpu) > limit
    return too_large(mirror, gpu, f"is over its limit of {limit >> 20} MiB").reason if is_full else None


def too_large(mirror: Mirror, gpu: str, reason: str) -> ConflictError:
    ways_out = [
        f"; {op} takes the most, {size / (1 << 20):.1f} MiB, which `tilebook books withdraw --kernel {op}` frees"
        for op, size in mirror.book.tally(gpu).op_bytes.most_common(1)
    ]
    return ConflictError("book", f"the live book of {gpu} {reason}{''.join(ways_out)}")
