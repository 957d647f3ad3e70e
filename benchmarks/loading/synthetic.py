"""Synthetic results for a throwaway database. No GPU timed them, and their compiler and driver say so."""

import itertools
import random
import time
from collections.abc import Iterator
from multiprocessing.synchronize import Event

import sqlalchemy as sa

from tilebook.service.db import store
from tilebook.service.db.database import open_database
from tilebook.service.db.tables import result_counter, results
from tilebook.tuner.books.grids import TOKENS
from tilebook.tuner.books.keys import MAX_N, make_problem
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.books.results import Result, Trial
from tilebook.tuner.ops import space_of

LABEL = "synthetic"
GPU = "h100"
Sizes = tuple[int, int, int]

# Stored, written and unseen shapes differ in n modulo 32, so that none is ever taken for another.
_STORED, _WRITTEN, _UNSEEN = 0, 8, 16
_DEPTHS = range(512, 16385, 512)
_COPY_STRIDE = 1 << 14
MOST_RESULTS = (_COPY_STRIDE - 1024) // 32 * len(_DEPTHS) * len(TOKENS)
_PER_TRANSACTION = 10_000
_CANDIDATES = 10


def _grid(remainder: int) -> Iterator[Sizes]:
    """Weight shapes at every default token count, as the jobs of models leave them."""
    return ((m, n, k) for n in range(1024 + remainder, MAX_N, 32) for k in _DEPTHS for m in TOKENS)


def stored_sizes(count: int, copies: int, sample: int) -> list[Sizes]:
    """A random sample of what `fill` has stored."""
    first, draw = list(itertools.islice(_grid(_STORED), count)), random.Random(0)
    return [(m, n + _COPY_STRIDE * draw.randrange(copies), k) for m, n, k in draw.choices(first, k=sample)]


def unseen_sizes() -> Iterator[Sizes]:
    """Sizes that never repeat and that no result can answer: the cost model must."""
    widths = range(1024 + _UNSEEN, 32768, 32)
    total = 8192 * len(widths) * len(_DEPTHS)
    for index in range(total):
        # A prime stride visits every combination once, and no neighbours in a row.
        rest, m = divmod(index * 2_654_435_761 % total, 8192)
        n, k = divmod(rest, len(_DEPTHS))
        yield m + 1, widths[n], _DEPTHS[k]


def _results(remainder: int, candidates: int) -> Iterator[Result]:
    template = make_problem(1, 1024, 1024, gpu=GPU)
    space, draw = space_of(template), random.Random(0)
    # A few hundred legal configs, which is more than a site's models share.
    pool = [
        space.describe(config, template) for m in TOKENS[::8] for config in space.ranked(template._replace(m=m), 40)
    ]
    for m, n, k in _grid(remainder):
        problem: Problem = template._replace(m=m, n=n, k=k)
        config, time_us = draw.choice(pool), round(draw.uniform(5, 500), 3)
        trials = (Trial(config, "timed", time_us, 0.0),) * candidates
        yield Result(problem, space.revision, config, time_us, 0.0, round(1.2 * time_us, 3), trials, LABEL, LABEL)


def fill(url: str, count: int, copies: int) -> None:
    """Stores `count * copies` results. The copies are made by the database, at other values of n, which is faster."""
    with open_database(url) as engine, engine.begin() as connection:
        # The web process does not load candidates, so these rows go without.
        pending = itertools.islice(_results(_STORED, candidates=0), count)
        while chunk := list(itertools.islice(pending, _PER_TRANSACTION)):
            store.add_results(connection, chunk)
        for copy in range(1, copies):
            shifts = {"id": copy * count, "n": copy * _COPY_STRIDE}
            columns = [column + shifts[column.name] if column.name in shifts else column for column in results.c]
            shifted = sa.select(*columns).where(results.c.id <= count)
            connection.execute(results.insert().from_select(list(results.c), shifted))
        connection.execute(result_counter.update().values(last_id=count * copies))


def write(url: str, per_second: float, ready: Event, writing: Event, seconds: float) -> None:
    """While `writing` is set, commits one result at a time with its candidates, as a worker does."""
    pending, deadline = _results(_WRITTEN, _CANDIDATES), time.monotonic() + seconds
    with open_database(url) as engine:
        next(pending)  # the first one ranks the configs
        ready.set()
        while writing.wait(deadline - time.monotonic()) and time.monotonic() < deadline:
            due = time.monotonic() + 1 / per_second
            with engine.begin() as connection:
                store.add_results(connection, [next(pending)])
            time.sleep(max(due - time.monotonic(), 0))
