"""What changes for a server that goes from one book to another."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tilebook.kernels.errors import InputError
from tilebook.tuner.books.book import Entry
from tilebook.tuner.books.bookfile import FrozenBook
from tilebook.tuner.books.contents import Key, shown_entries
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.books.references import LIVE
from tilebook.tuner.books.results import mean_gain


@dataclass(frozen=True)
class Side:
    revision: str
    config: dict[str, Any]
    time_us: float
    baseline_us: float | None


@dataclass(frozen=True)
class Change:
    key: Key
    before: Side | None
    after: Side | None
    speedup: float | None
    """The time before over the time after."""


@dataclass(frozen=True)
class Differences:
    before: str
    after: str
    """The ids of the two books."""
    added: list[Change]
    removed: list[Change]
    faster: list[Change]
    slower: list[Change]
    """Both with the largest change first."""
    changed: list[Change]
    """As fast as before, with another config, revision or baseline."""
    unchanged: int


def read_pair(
    read: Callable[[str, str | None], FrozenBook], before: str, after: str, gpu: str | None
) -> tuple[FrozenBook, FrozenBook]:
    """Without `gpu`, the live book or a name of several books follows the GPU type of the other book."""
    old = None
    if before != LIVE:
        try:
            old = read(before, gpu)
        except InputError as error:
            if gpu or error.field != "gpu" or after == LIVE:
                raise
    new = read(after, gpu or (old.gpu.name if old else None))
    return old or read(before, gpu or new.gpu.name), new


def differences(before: FrozenBook, after: FrozenBook) -> Differences:
    """Compares, for each key, the entry that this release would use. Books of two GPU types are compared too."""
    old, new = _in_use(before), _in_use(after)
    added, removed, faster, slower, changed = lists = list[list[Change]]([] for _ in range(5))
    keys = sorted(old.keys() | new.keys(), key=lambda key: (key.family, key.m))
    for key in keys:
        was, now = old.get(key), new.get(key)
        if was is None or now is None:
            kind = added if now else removed
        elif was.time_us != now.time_us:
            kind = faster if now.time_us < was.time_us else slower
        elif was == now and was.has_config_of(now):
            continue
        else:
            kind = changed
        speedup = mean_gain([(now.time_us, was.time_us)]) if was and now else None
        fields = key._replace(gpu=(after if now else before).gpu.name)._asdict()
        kind.append(Change(fields, _side(was), _side(now), speedup))
    faster.sort(key=lambda change: -(change.speedup or 1))
    slower.sort(key=lambda change: change.speedup or 1)
    unchanged = len(keys) - sum(map(len, lists))
    return Differences(before.id, after.id, added, removed, faster, slower, changed, unchanged)


def _in_use(frozen: FrozenBook) -> dict[Problem, Entry]:
    return {
        family._replace(m=m, gpu=""): entry
        for family, series in frozen.book.families()
        for m, entry in shown_entries(family, series).items()
    }


def _side(entry: Entry | None) -> Side | None:
    return Side(entry.revision, dict(entry.config), entry.time_us, entry.baseline_us) if entry else None
