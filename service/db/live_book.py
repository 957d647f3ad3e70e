"""The stored results of every GPU type, and what the service has to know of each type's file without writing it."""

import itertools
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from tilebook.kernels.gpus import gpu_named
from tilebook.tuner.books.book import Book, Entry, config_key
from tilebook.tuner.books.bookfile import config_bytes, entry_bytes, frame_bytes, shape_bytes
from tilebook.tuner.books.problem import Problem

_VERSIONS = itertools.count(1)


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
        if not series and (family := problem.family) not in seen:
            seen.add(family)
            size += shape_bytes(family)
        if (config := config_key(entry.config)) not in seen and config not in self.tally(problem.gpu).configs:
            seen.add(config)
            size += config_bytes(entry.config)
        return size
