"""The one function that answers a problem from books, for routes, commands and ops alike."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

from tilebook.kernels.config import Fields
from tilebook.kernels.errors import InputError
from tilebook.kernels.gpus import gpu_named
from tilebook.tuner.books.book import Book, Entry, Series
from tilebook.tuner.books.grids import bucket
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.ops import OPS, space_of
from tilebook.tuner.ops.record import Space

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
        # Spelt out, which takes a third of the time of zipping names and values. A batch makes thousands.
        (op, m, n, k, groups, dtype, gpu, num_sms, space, timing), config, source, revision, time_us, baseline_us = self
        return {
            "op": op,
            "m": m,
            "n": n,
            "k": k,
            "groups": groups,
            "dtype": dtype,
            "gpu": gpu,
            "num_sms": num_sms,
            "space": space,
            "timing": timing,
            "config": config,
            "source": source,
            "revision": revision,
            "time_us": time_us,
            "baseline_us": baseline_us,
        }


def resolve(problem: Problem, books: Sequence[Book], revision: str | None = None, policy: Policy = "best") -> Answer:
    """The best config that is known for the problem. Among equal sources, the earlier book wins.

    `revision` is that of the caller's kernel, and defaults to this installation's.
    """
    if answer := recall(problem, books, revision, policy):
        return answer
    space = space_of(problem)
    return Answer(problem, space.describe(space.predict(problem), problem), "predicted", revision or space.revision)


def recall(problem: Problem, books: Sequence[Book], revision: str | None, policy: Policy) -> Answer | None:
    """What `resolve` answers, or None if that takes the cost model."""
    space = space_of(problem)
    revision = revision or space.revision
    if policy == "waves":
        return Answer(problem, _wave_rule(problem), "predicted", revision)
    for book in books:
        if entry := book.measured(problem, revision):
            fields = _if_legal(space, book, entry, problem)
            if fields is None and revision != space.revision:
                fields = dict(entry.config)  # it ran on the caller's kernel, whose rules are not this one's
            if fields is not None:
                return Answer._make((problem, fields, "measured", revision, entry.time_us, entry.baseline_us))
    if related := [book for book in books if book.has_kin(problem)]:
        for source, book, entry in _borrowed(problem, related, revision):
            if (fields := _if_legal(space, book, entry, problem)) is not None:
                return Answer(problem, fields, source, revision)
    return None


def predict_all(wanted: Sequence[tuple[Problem, str | None]]) -> list[Answer]:
    """What `resolve` answers for problems, each at a revision, that `recall` has no answer for."""
    by_space: defaultdict[Space[Any], list[int]] = defaultdict(list)
    for at, (problem, _) in enumerate(wanted):
        by_space[space_of(problem)].append(at)
    answers = {}
    for space, places in by_space.items():
        problems = [wanted[at][0] for at in places]
        own_revision = space.revision
        for at, problem, config in zip(places, problems, space.predict_many(problems), strict=True):
            answers[at] = Answer(problem, space.describe(config, problem), "predicted", wanted[at][1] or own_revision)
    return [answers[at] for at in range(len(wanted))]


def _if_legal(space: Space[Any], book: Book, entry: Entry, problem: Problem) -> Fields | None:
    config = book.parsed(entry, space.config_type)
    return None if config is None or space.fault(config, problem) else space.describe(config, problem)


def _wave_rule(problem: Problem) -> Fields:
    rule = OPS[problem.op].waves
    if rule is None:
        raise InputError("policy", f"the wave rule covers the fp8 GEMMs, not {problem.op}")
    return rule(problem)


def _borrowed(problem: Problem, books: Sequence[Book], revision: str) -> Iterator[tuple[Source, Book, Entry]]:
    """Every entry that could stand in for a measured one, the most trusted first."""
    own = [(book, _rounding_up(problem, book.series(problem))) for book in books]
    for book, entries in own:
        yield from (("nearest", book, entry) for entry in entries if entry.revision == revision)
        for series in _relatives(problem, book):
            lent = _rounding_up(problem, series)
            yield from (("nearest", book, entry) for entry in lent if entry.revision == revision)
    yield from (("stale", book, entry) for book, entries in own for entry in entries if entry.revision != revision)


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
