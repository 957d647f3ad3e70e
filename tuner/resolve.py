"""The one function that answers a problem from books, for routes, commands and ops alike."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

from tilebook.kernels.config import Fields
from tilebook.kernels.errors import InputError
from tilebook.kernels.gpus import gpu_named
from tilebook.tuner.book import Book, Entry, Series
from tilebook.tuner.grids import bucket
from tilebook.tuner.ops import OPS, space_of
from tilebook.tuner.problem import Problem

Source = Literal["measured", "nearest", "stale", "predicted"]
Policy = Literal["best", "waves"]

# Up to this ratio of group counts, the same m means a similar load on each SM.
_NEAR_GROUPS = 1.5


class Answer(NamedTuple):
    problem: Problem
    config: Fields
    source: Source
    revision: str
    time_us: float | None = None
    baseline_us: float | None = None

    def to_json(self) -> dict[str, Any]:
        fields = self._asdict()
        return fields.pop("problem")._asdict() | fields  # type: ignore[no-any-return]


def resolve(problem: Problem, books: Sequence[Book], revision: str | None = None, policy: Policy = "best") -> Answer:
    """The best config that is known for the problem. Among equal sources, the earlier book wins.

    `revision` is that of the caller's kernel, and defaults to this installation's.
    """
    space = space_of(problem)
    revision = revision or space.revision
    if policy == "waves":
        return Answer(problem, _wave_rule(problem), "predicted", revision)
    for source, entry in _entries(problem, books, revision):
        if config := space.legal(entry.config, problem):
            fields = space.describe(config, problem)
        elif source == "measured" and revision != space.revision:
            fields = dict(entry.config)  # it ran on the caller's kernel, whose rules are not this one's
        else:
            continue
        times = (entry.time_us, entry.baseline_us) if source == "measured" else ()
        return Answer(problem, fields, source, revision, *times)
    return Answer(problem, space.describe(space.predict(problem), problem), "predicted", revision)


def _wave_rule(problem: Problem) -> Fields:
    rule = OPS[problem.op].waves
    if rule is None:
        raise InputError("policy", f"the wave rule covers the fp8 GEMMs, not {problem.op}")
    return rule(problem)


def _entries(problem: Problem, books: Sequence[Book], revision: str) -> Iterator[tuple[Source, Entry]]:
    """Every entry that could answer the problem, the most trusted first."""
    for book in books:
        if entry := book.measured(problem, revision):
            yield "measured", entry
    own = [entry for book in books for entry in _rounding_up(problem, book.series(problem))]
    yield from (("nearest", entry) for entry in own if entry.revision == revision)
    for book in books:
        for series in _relatives(problem, book):
            yield from (("nearest", entry) for entry in _rounding_up(problem, series) if entry.revision == revision)
    yield from (("stale", entry) for entry in own if entry.revision != revision)


def _rounding_up(problem: Problem, series: Series) -> list[Entry]:
    """The entries between the problem's m and the grid value that it rounds to, the closest first."""
    low, high = sorted((problem.m, bucket(OPS[problem.op].grid, problem.m)))
    between = sorted((m for m in list(series) if low <= m <= high), key=lambda m: abs(m - problem.m))
    return [entry for m in between for entry in series[m]]


def _relatives(problem: Problem, book: Book) -> list[Series]:
    """The series of near group counts on this GPU, and then of GPUs of its architecture with as many SMs in use."""

    def group_ratio(family: Problem) -> float:
        return max(family.groups, problem.groups) / min(family.groups, problem.groups)

    arch = gpu_named(problem.gpu).arch
    near = [
        ((family.gpu != problem.gpu, group_ratio(family), family.gpu, family.groups), series)
        for family, series in book.kin(problem)
        if family != problem.family and group_ratio(family) <= _NEAR_GROUPS and _arch_of(family.gpu) == arch
    ]
    return [series for _, series in sorted(near, key=lambda pair: pair[0])]


def _arch_of(name: str) -> int | None:
    try:
        return gpu_named(name).arch
    except InputError:
        return None  # a book may hold results of a GPU that this process has never heard of
