"""The one function that answers a problem from books, for routes, commands and ops alike."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from tilebook.kernels.config import INSTEAD, Fields
from tilebook.kernels.errors import InputError
from tilebook.kernels.gpus import H100, H200, gpu_named
from tilebook.tuner.books.book import Book, Entry, Series
from tilebook.tuner.books.grids import bucket
from tilebook.tuner.books.keys import AUTOTUNE, foreign_problem
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.ops import OPS, OUTLINED, op_named, revision_for, space_of
from tilebook.tuner.ops.record import Space

Source = Literal["measured", "nearest", "stale", "predicted"]
Policy = Literal["best", "waves"]

# Up to this ratio of group counts, the same m means a similar load on each SM.
_NEAR_GROUPS = 1.5
_TESTED_GPUS = H100.name, H200.name


class NoResultError(InputError):
    """An op whose code this process lacks has no cost model to fall back on."""


class Answer(NamedTuple):
    problem: Problem
    config: Fields
    source: Source
    revision: str
    time_us: float | None = None
    baseline_us: float | None = None
    note: str | None = None

    def to_json(self) -> dict[str, Any]:
        # Spelt out, which takes a third of the time of zipping names and values. A batch makes thousands.
        problem, config, source, revision, time_us, baseline_us, note = self
        op, m, n, k, groups, dtype, gpu, num_sms, space, timing, variant = problem
        fields = {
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
            "variant": variant,
            "config": config,
            "source": source,
            "revision": revision,
            "time_us": time_us,
            "baseline_us": baseline_us,
        }
        return fields | {"note": note} if note else fields


def resolve(problem: Problem, books: Sequence[Book], revision: str | None = None, policy: Policy = "best") -> Answer:
    """The best config that is known for the problem. Among equal sources, the earlier book wins.

    `revision` is that of the caller's kernel, and defaults to this installation's.
    """
    if not (answer := recall(problem, books, revision, policy)):
        space = space_of(problem)
        config = space.describe(space.predict(problem), problem)
        answer = Answer(problem, config, "predicted", revision or space.revision)
    return noted(answer, books)


def noted(answer: Answer, books: Sequence[Book]) -> Answer:
    """Adds a warning if the kernels have never run on the answer's GPU type, as far as the books show."""
    gpu = answer.problem.gpu
    if gpu in _TESTED_GPUS or any(gpu in book.gpus for book in books):
        return answer
    return answer._replace(note=f"nothing has run on {gpu}: no book has a result from one, so this config is untested")


def recall(problem: Problem, books: Sequence[Book], revision: str | None, policy: Policy) -> Answer | None:
    """What `resolve` answers, or None if that takes the cost model."""
    if (op := OPS.get(problem.op)) is None:
        return _recall_foreign(problem, books, revision, policy)
    space = op.spaces[problem.space]
    revision = revision or space.revision
    if policy == "waves":
        return Answer(problem, _wave_rule(problem), "predicted", revision)
    for book in books:
        if entry := book.measured(problem, revision):
            fields = _if_legal(space, book, entry, problem)
            if fields is None and revision != space.revision:
                fields = dict(entry.config)  # it ran on the caller's kernel, whose rules are not this one's
            if fields is not None:
                found = problem, fields, "measured", revision, entry.time_us, entry.baseline_us, None
                return tuple.__new__(Answer, found)  # half the time of `_make`
    if related := [book for book in books if book.has_neighbours(problem)]:
        for source, book, entry in _borrowed(problem, related, revision):
            if (fields := _if_legal(space, book, entry, problem)) is not None:
                return Answer(problem, fields, source, revision)
    if space.within and revision == space.revision:
        wider = recall(problem._replace(space=space.within), books, None, policy)
        if wider and space.legal(wider.config, problem):
            return Answer(problem, wider.config, "stale" if wider.source == "stale" else "nearest", revision)
    return None


def prefers_alternative(problem: Problem, books: Sequence[Book]) -> bool:
    """Whether the op's alternative is faster, by the first book that has raced the two, or else by the cost model."""
    space = space_of(problem)
    if space.same_bits or not OPS[problem.op].alternative:
        return False
    for book in books:
        answer = recall(problem, [book], None, "best")
        if answer and answer.source != "stale" and INSTEAD in answer.config:
            return bool(answer.config[INSTEAD])
    return space.expects_loss(problem)


def stored_problem(fields: Mapping[str, Any], books: Sequence[Book]) -> Problem:
    """The key of an op whose code this process lacks. Its dtype and space default to those of its results."""
    op = fields["op"]
    if not (forms := [form for book in books for form in book.forms(op)]):
        raise InputError("op", f"{op[:80]!r} is not one of {', '.join(OPS)}, and has no stored results")
    asked = foreign_problem(
        {**fields, "dtype": fields["dtype"] or forms[0][0], "space": fields["space"] or forms[0][1]}
    )
    keys = [asked._replace(dtype=fields["dtype"] or dtype, space=fields["space"] or space) for dtype, space in forms]
    return next((key for key in keys if any(key.m in book.series(key) for book in books)), asked)


def _recall_foreign(problem: Problem, books: Sequence[Book], revision: str | None, policy: Policy) -> Answer:
    """Only the op's code could say whether a config is legal for another key. A record promises it for another m."""
    if policy == "waves":
        raise _no_wave_rule(problem)
    revision = revision or revision_for(problem)
    entries = [entry for book in books for entry in book.series(problem).get(problem.m, ())]
    if not revision and entries and problem.space == AUTOTUNE:
        revision = entries[0].revision  # only the kernel's own process knows its revision, so the newest counts
    for entry in entries:
        if entry.revision == revision:
            return Answer(problem, dict(entry.config), "measured", entry.revision, entry.time_us, entry.baseline_us)
    if problem.op in OUTLINED:
        entries = [entry for book in books for entry in _rounding_up(problem, book.series(problem))]
        if near := next((entry for entry in entries if entry.revision == revision), None):
            return Answer(problem, dict(near.config), "nearest", near.revision)
    if not entries:
        raise NoResultError("op", f"{problem} has no stored result, and this installation lacks the op's code")
    return Answer(problem, dict(entries[0].config), "stale", revision or entries[0].revision)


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
    if config is None or space.fault(config, problem):
        return None
    fields = space.describe(config, problem)
    return fields | {INSTEAD: entry.config[INSTEAD]} if INSTEAD in entry.config else fields


def _wave_rule(problem: Problem) -> Fields:
    rule = OPS[problem.op].waves
    if rule is None:
        raise _no_wave_rule(problem)
    return rule(problem)


def _no_wave_rule(problem: Problem) -> InputError:
    return InputError("policy", f"the wave rule covers the fp8 GEMMs, not {problem.op}")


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
    low, high = sorted((problem.m, bucket(op_named(problem.op).grid, problem.m)))
    between = sorted((m for m in list(series) if low <= m <= high), key=lambda m: abs(m - problem.m))
    return [entry for m in between for entry in series[m]]


def _relatives(problem: Problem, book: Book) -> list[Series]:
    """The series of near group counts on this GPU, and then of GPUs of its architecture with as many SMs in use."""

    def group_ratio(shape: Problem) -> float:
        return max(shape.groups, problem.groups) / min(shape.groups, problem.groups)

    arch = gpu_named(problem.gpu).arch
    near = [
        ((shape.gpu != problem.gpu, group_ratio(shape), shape.gpu, shape.groups), series)
        for shape, series in book.neighbours(problem)
        if shape != problem.without_m and group_ratio(shape) <= _NEAR_GROUPS and _arch_of(shape.gpu) == arch
    ]
    return [series for _, series in sorted(near, key=lambda pair: pair[0])]


def _arch_of(name: str) -> int | None:
    try:
        return gpu_named(name).arch
    except InputError:
        return None  # a book may hold results of a GPU that this process has never heard of
