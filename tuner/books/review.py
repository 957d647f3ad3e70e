"""What a book holds, how much of it this release can use, and what changes from one book to another."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from tilebook.kernels.errors import InputError
from tilebook.tuner.books.book import Book, Entry, Series
from tilebook.tuner.books.bookfile import FrozenBook
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.books.references import LIVE
from tilebook.tuner.books.resolve import recall
from tilebook.tuner.books.results import mean_gain
from tilebook.tuner.ops import OPS, space_of

Key = dict[str, Any]
"""The fields of a key by name."""


@dataclass(frozen=True)
class ShapeContents:
    key: Key
    """Without m."""
    m: list[int]
    entries: int
    stale: int
    gain: float | None
    """Over the baselines, as a geometric mean."""


@dataclass(frozen=True)
class OpContents:
    op: str
    shapes: int
    entries: int
    stale: int


@dataclass(frozen=True)
class Contents:
    id: str
    gpu: str
    entries: int
    stale: int
    """Entries that were timed with another revision of a kernel than this release's."""
    left_out: int
    """Further entries, for a space, dtype, timing or variant that this release lacks."""
    ops: list[OpContents]
    shapes: list[ShapeContents]


@dataclass(frozen=True)
class Gap:
    key: Key
    """Without m."""
    m: list[int]
    """Those that are not measured."""


@dataclass(frozen=True)
class Coverage:
    """How many of some problems one book alone would answer from each source."""

    problems: int
    measured: int
    nearest: int
    stale: int
    predicted: int
    gaps: list[Gap]


def contents_of(frozen: FrozenBook) -> Contents:
    shapes = [_described(shape, series) for shape, series in sorted(frozen.book.shapes(), key=lambda pair: pair[0])]
    by_op: dict[str, list[ShapeContents]] = {}
    for shape in shapes:
        by_op.setdefault(shape.key["op"], []).append(shape)
    ops = [OpContents(op, len(some), *_totals(some)) for op, some in by_op.items()]
    return Contents(frozen.id, frozen.gpu.name, *_totals(shapes), frozen.left_out, ops, shapes)


def coverage_of(book: Book, problems: Iterable[Problem]) -> Coverage:
    sources: Counter[str] = Counter()
    gaps: dict[Problem, list[int]] = {}
    for problem in dict.fromkeys(problems):
        answer = recall(problem, [book], None, "best")
        sources[source := answer.source if answer else "predicted"] += 1
        if source != "measured":
            gaps.setdefault(problem.without_m, []).append(problem.m)
    return Coverage(
        problems=sources.total(),
        measured=sources["measured"],
        nearest=sources["nearest"],
        stale=sources["stale"],
        predicted=sources["predicted"],
        gaps=[Gap(_key_of(shape), sorted(ms)) for shape, ms in gaps.items()],
    )


def own_revision(shape: Problem) -> str | None:
    """None for an op whose code this process lacks."""
    return space_of(shape).revision if shape.op in OPS else None


def shown_entries(shape: Problem, series: Series) -> dict[int, Entry]:
    """For each m, the entry of this installation's revision, or else the newest."""
    revision = own_revision(shape)
    return {
        m: next((entry for entry in entries if entry.revision == revision), entries[0])
        for m, entries in list(series.items())
    }


def _described(shape: Problem, series: Series) -> ShapeContents:
    revision, entries = own_revision(shape), [entry for entries in series.values() for entry in entries]
    stale = sum(revision not in (None, entry.revision) for entry in entries)
    gain = mean_gain((entry.time_us, entry.baseline_us) for entry in shown_entries(shape, series).values())
    return ShapeContents(_key_of(shape), sorted(series), len(entries), stale, gain)


def _totals(shapes: list[ShapeContents]) -> tuple[int, int]:
    return sum(shape.entries for shape in shapes), sum(shape.stale for shape in shapes)


def _key_of(shape: Problem) -> Key:
    return {name: value for name, value in shape._asdict().items() if name != "m"}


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
    keys = sorted(old.keys() | new.keys(), key=lambda key: (key.without_m, key.m))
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
        shape._replace(m=m, gpu=""): entry
        for shape, series in frozen.book.shapes()
        for m, entry in shown_entries(shape, series).items()
    }


def _side(entry: Entry | None) -> Side | None:
    return Side(entry.revision, dict(entry.config), entry.time_us, entry.baseline_us) if entry else None
