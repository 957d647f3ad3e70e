"""Finds the stored keys of one kernel that are nearest to a new key, without a loop over them."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from tilebook.client.autotune.naming import spelling
from tilebook.kernels.config import Fields
from tilebook.tuner.books.book import Entry
from tilebook.tuner.books.variants import pairs_of

KERNEL_DIGITS = 8
"""The first digits of a revision stand for the kernel, whatever pruning has left of its configs."""

# Each outweighs all that follows it: another revision, a dtype or word that differs, and the ratios of numbers.
_STALE, _UNLIKE = 2.0**24, 2.0**16


class Neighbours:
    def __init__(self, stored: Iterable[tuple[str, Entry]]) -> None:
        """Takes each entry with its variant. Of equally near ones, the first variant in the alphabet wins."""
        rows = sorted(stored, key=lambda row: row[0])
        pairs = [pairs_of(variant) for variant, _ in rows]
        self._entries = [entry for _, entry in rows]
        self._configs = _Column([spelling(entry.config) for entry in self._entries])
        self._kernels = _Column([entry.revision[:KERNEL_DIGITS] for entry in self._entries])
        columns = {name: _Column([each.get(name) for each in pairs]) for name in sorted(set().union(*pairs))}
        # A value that all keys share cannot change their order.
        self._columns = {name: column for name, column in columns.items() if len(column.ids) > 1}

    def nearest_first(self, variant: str, revision: str) -> Iterator[tuple[str, Fields]]:
        """Each stored config once, labelled `nearest` or `stale`."""
        wanted = pairs_of(variant)
        distances = _STALE * self._kernels.differs_from(revision[:KERNEL_DIGITS])
        for name, column in self._columns.items():
            distances += column.distances_to(wanted.get(name))
        for _ in self._configs.ids:
            at = int(distances.argmin())
            yield "nearest" if distances[at] < _STALE else "stale", self._entries[at].config
            distances[self._configs.rows == self._configs.rows[at]] = math.inf


class _Column:
    """One value of each stored key, as an id and, if it is a number, as its logarithm."""

    def __init__(self, values: list[str | None]) -> None:
        self.ids = {value: at for at, value in enumerate(dict.fromkeys(values))}
        self.rows = np.array([self.ids[value] for value in values], dtype=np.intp)
        self._logs = np.array([_log_of(value) for value in self.ids])[self.rows]

    def differs_from(self, value: str | None) -> np.ndarray:
        return np.asarray(self.rows != self.ids.get(value, -1))

    def distances_to(self, value: str | None) -> np.ndarray:
        return np.asarray(np.fmin(np.abs(self._logs - _log_of(value)), _UNLIKE) * self.differs_from(value))


def _log_of(value: str | None) -> float:
    """NaN for what is no size. `fmin` passes over it."""
    return math.log2(1 + int(value)) if value and value.isdecimal() else math.nan
