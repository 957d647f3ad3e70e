"""Results held in memory, indexed for lookups."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from operator import itemgetter
from typing import Any, NamedTuple

from tilebook.kernels.config import Config, Fields
from tilebook.kernels.errors import InputError
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.books.results import Result


class Entry(NamedTuple):
    """The part of a result that lookups need."""

    revision: str
    config: Fields
    time_us: float
    baseline_us: float | None

    @classmethod
    def of(cls, result: Result) -> "Entry":
        return cls(result.revision, result.config, result.time_us, result.baseline_us)

    def has_config_of(self, other: "Entry") -> bool:
        """Types count, since 1 == 1.0 == True."""
        theirs = other.config
        return self.config == theirs and all(type(value) is type(theirs[name]) for name, value in self.config.items())


Series = Mapping[int, tuple[Entry, ...]]
"""One weight shape's entries by m: the newest of each revision, newest first."""
_NO_SERIES: Series = {}


def config_key(config: Fields) -> tuple[object, ...]:
    """Types count, since 1 == 1.0 == True."""
    values = config.values()
    return (*config, *values, *map(type, values))


def _shape_key(problem: Problem) -> tuple[Any, ...]:
    """Equal to `problem.without_m`, and several times as fast to make."""
    return (problem.op, 0) + problem[2:]  # noqa: RUF005


# Problems that agree on this differ only in m, groups and GPU, and so may borrow from each other.
_neighbour_key = itemgetter(*(at for at, name in enumerate(Problem._fields) if name not in ("m", "groups", "gpu")))


class Book:
    """One thread may add entries while others read: a reader that iterates does so over a copy."""

    def __init__(self) -> None:
        self._neighbours: dict[tuple[object, ...], dict[Problem, dict[int, tuple[Entry, ...]]]] = {}
        self._shapes: dict[tuple[Any, ...], dict[int, tuple[Entry, ...]]] = {}
        self._configs: dict[tuple[object, ...], Fields] = {}
        self._forms: dict[str, dict[tuple[str, str], None]] = {}
        self._parsed: dict[tuple[int, type[Config]], Config | None] = {}
        self.gpus: set[str] = set()
        """The GPU types that it has results of."""

    def add(self, problem: Problem, entry: Entry) -> None:
        """Adds an entry that is newer than all before it."""
        if (series := self._shapes.get(_shape_key(problem))) is None:
            shape = problem.without_m
            series = self._shapes.setdefault(shape, {})
            self._neighbours.setdefault(_neighbour_key(problem), {})[shape] = series
            self._forms.setdefault(shape.op, {})[shape.dtype, shape.space] = None
            self.gpus.add(shape.gpu)
        # Thousands of entries share a few dozen configs and revisions.
        config = self._configs.setdefault(config_key(entry.config), entry.config)
        entry = Entry(sys.intern(entry.revision), config, entry.time_us, entry.baseline_us)
        kept = (entry, *(old for old in series.get(problem.m, ()) if old.revision != entry.revision))
        series[problem.m] = kept

    def extend(self, entries: Iterable[tuple[Problem, Entry]]) -> int:
        """Adds entries, the oldest first, and returns how many."""
        count = 0
        for problem, entry in entries:
            self.add(problem, entry)
            count += 1
        return count

    def replace(self, entries: Iterable[tuple[Problem, Entry]]) -> int:
        """`extend`, in the place of all that the book has. Readers see the old entries until the new are whole."""
        fresh = type(self)()
        fresh._configs, fresh._parsed = self._configs, self._parsed  # a reader may still hold an old entry
        count = fresh.extend(entries)
        vars(self).update(vars(fresh))
        return count

    def series(self, problem: Problem) -> Series:
        """The entries of every m of the problem's weight shape and target."""
        return self._shapes.get(_shape_key(problem), {})

    def shapes(self) -> list[tuple[Problem, Series]]:
        return list(self._shapes.items())  # type: ignore[arg-type]

    def forms(self, op: str) -> list[tuple[str, str]]:
        """Each dtype and space that the op has entries in, the first to be added first."""
        return list(self._forms.get(op, ()))

    def parsed(self, entry: Entry, config_type: type[Config]) -> Config | None:
        """The config of one of this book's entries, or None if the kernel has no such fields. Each is parsed once."""
        key = id(entry.config), config_type  # the book keeps its configs alive, so their ids are not reused
        try:
            return self._parsed[key]
        except KeyError:
            config = None
        with suppress(InputError):
            config = config_type.from_fields(entry.config)
        return self._parsed.setdefault(key, config)

    def has_neighbours(self, problem: Problem) -> bool:
        """Whether any entry could answer the problem."""
        return _neighbour_key(problem) in self._neighbours

    def neighbours(self, problem: Problem) -> list[tuple[Problem, Series]]:
        """The shapes that differ from the problem's at most in their group count and GPU."""
        return list(self._neighbours.get(_neighbour_key(problem), {}).items())

    def measured(self, problem: Problem, revision: str) -> Entry | None:
        for entry in self._shapes.get(_shape_key(problem), _NO_SERIES).get(problem.m, ()):
            if entry.revision == revision:
                return entry
        return None

    def __iter__(self) -> Iterator[tuple[Problem, Entry]]:
        """Every entry, in an order in which `add` would rebuild the book."""
        for shape, series in self.shapes():
            for m, entries in list(series.items()):
                for entry in reversed(entries):
                    yield shape._replace(m=m), entry
