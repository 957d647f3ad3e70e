"""Which configs of a problem are worth a timing."""

import functools
from typing import Any

from tilebook.kernels.config import Config
from tilebook.tuner.books.book import Book
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.ops import space_of
from tilebook.tuner.ops.record import Space

MAX_CANDIDATES = 16
_NEIGHBOURS = 3
_NEIGHBOUR_RATIO = 4  # a winner at an m further away than this says little


def incumbent(problem: Problem, book: Book) -> Config | None:
    """The config that the book last chose for this very key, at any revision, if it is still legal."""
    entries = book.series(problem).get(problem.m)
    return space_of(problem).legal(entries[0].config, problem) if entries else None


def candidates(problem: Problem, book: Book) -> list[Config]:
    """The baseline, the incumbent and the winners at neighbouring m, filled up with the cost model's best."""
    space = space_of(problem)
    baseline, *ranked = _without_book(space, problem)
    seeds = [baseline, incumbent(problem, book), *_neighbours(problem, book)]
    return list(dict.fromkeys([*filter(None, seeds), *ranked]))[:MAX_CANDIDATES]


@functools.lru_cache(1 << 14)  # the tuner asks when it compiles ahead, for a batch, and for the problem itself
def _without_book(space: Space[Any], problem: Problem) -> tuple[Config, ...]:
    return space.baseline(problem), *space.ranked(problem, MAX_CANDIDATES)


def _neighbours(problem: Problem, book: Book) -> list[Config]:
    def distance(m: int) -> float:
        return max(m, problem.m) / min(m, problem.m)

    series, space = book.series(problem), space_of(problem)
    near = sorted((m for m in series if 1 < distance(m) <= _NEIGHBOUR_RATIO), key=distance)
    winners = (space.legal(series[m][0].config, problem) for m in near[: 2 * _NEIGHBOURS])
    return list(dict.fromkeys(filter(None, winners)))[:_NEIGHBOURS]
