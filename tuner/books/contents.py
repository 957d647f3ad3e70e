"""What one book holds, and how much of it this release can use."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from tilebook.tuner.books.book import Book, Entry, Series
from tilebook.tuner.books.bookfile import FrozenBook
from tilebook.tuner.books.problem import Problem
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
    shapes = [_shape(family, series) for family, series in sorted(frozen.book.families(), key=lambda pair: pair[0])]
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
            gaps.setdefault(problem.family, []).append(problem.m)
    return Coverage(
        problems=sources.total(),
        measured=sources["measured"],
        nearest=sources["nearest"],
        stale=sources["stale"],
        predicted=sources["predicted"],
        gaps=[Gap(_without_m(family), sorted(ms)) for family, ms in gaps.items()],
    )


def own_revision(family: Problem) -> str | None:
    """None for an op whose code this process lacks."""
    return space_of(family).revision if family.op in OPS else None


def shown_entries(family: Problem, series: Series) -> dict[int, Entry]:
    """For each m, the entry of this installation's revision, or else the newest."""
    revision = own_revision(family)
    return {
        m: next((entry for entry in entries if entry.revision == revision), entries[0])
        for m, entries in list(series.items())
    }


def _shape(family: Problem, series: Series) -> ShapeContents:
    revision, entries = own_revision(family), [entry for entries in series.values() for entry in entries]
    stale = sum(revision not in (None, entry.revision) for entry in entries)
    gain = mean_gain((entry.time_us, entry.baseline_us) for entry in shown_entries(family, series).values())
    return ShapeContents(_without_m(family), sorted(series), len(entries), stale, gain)


def _totals(shapes: list[ShapeContents]) -> tuple[int, int]:
    return sum(shape.entries for shape in shapes), sum(shape.stale for shape in shapes)


def _without_m(family: Problem) -> Key:
    return {name: value for name, value in family._asdict().items() if name != "m"}
