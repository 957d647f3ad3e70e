"""Results held in memory, indexed for lookups."""

import sys
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from tilebook.kernels.config import Fields
from tilebook.tuner.problem import Problem
from tilebook.tuner.results import Result


class Entry(NamedTuple):
    """The part of a result that lookups need."""

    revision: str
    config: Fields
    time_us: float
    baseline_us: float | None

    @classmethod
    def of(cls, result: Result) -> "Entry":
        return cls(result.revision, result.config, result.time_us, result.baseline_us)


Series = Mapping[int, tuple[Entry, ...]]
"""One weight shape's entries by m: the newest of each revision, newest first."""


def _kin_key(problem: Problem) -> tuple[object, ...]:
    """Problems that agree on this differ only in m, groups and GPU, and so may borrow from each other."""
    return problem.op, problem.n, problem.k, problem.dtype, problem.num_sms, problem.space, problem.timing


class Book:
    """One thread may add entries while others read: a reader that iterates does so over a copy."""

    def __init__(self) -> None:
        self._kin: dict[tuple[object, ...], dict[Problem, dict[int, tuple[Entry, ...]]]] = {}
        self._families: dict[Problem, dict[int, tuple[Entry, ...]]] = {}
        self._configs: dict[frozenset[tuple[str, object]], Fields] = {}

    def add(self, problem: Problem, entry: Entry) -> None:
        """Adds an entry that is newer than all before it."""
        family = problem.family
        if family not in self._families:
            self._kin.setdefault(_kin_key(problem), {})[family] = self._families.setdefault(family, {})
        # Thousands of entries share a few dozen configs and revisions.
        config = self._configs.setdefault(frozenset(entry.config.items()), entry.config)
        entry = entry._replace(config=config, revision=sys.intern(entry.revision))
        series = self._families[family]
        series[problem.m] = (entry, *(old for old in series.get(problem.m, ()) if old.revision != entry.revision))

    def series(self, problem: Problem) -> Series:
        """The entries of every m of the problem's weight shape and target."""
        return self._families.get(problem.family, {})

    def kin(self, problem: Problem) -> list[tuple[Problem, Series]]:
        """The families that differ from the problem's at most in their group count and GPU."""
        return list(self._kin.get(_kin_key(problem), {}).items())

    def measured(self, problem: Problem, revision: str) -> Entry | None:
        return next((entry for entry in self.series(problem).get(problem.m, ()) if entry.revision == revision), None)

    def __iter__(self) -> Iterator[tuple[Problem, Entry]]:
        """Every entry, in an order in which `add` would rebuild the book."""
        for family, series in list(self._families.items()):
            for m, entries in list(series.items()):
                for entry in reversed(entries):
                    yield family._replace(m=m), entry
