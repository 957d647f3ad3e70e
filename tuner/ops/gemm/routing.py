"""How rows fall on experts: drawn for timing, and as an expectation for the cost model."""

import functools
import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tilebook.kernels.gemm.kinds import Kind
from tilebook.kernels.sizes import GROUP_ALIGNMENT, ceil_div
from tilebook.tuner.books.problem import Problem

Counts = NDArray[np.int32]
_Array = NDArray[np.float64]

UNEVENNESS = 0.2
"""The standard deviation of an expert's popularity over the mean. Chance adds to it, most where rows are few."""

SPREAD = 0.5
"""The share of the mean by which an expert's rows may differ from it, all alike likely, under the routing `spread`."""

ROUTINGS = "even", "uneven", "spread", "hot"
"""The experts are all alike, or differ by `UNEVENNESS` or by `SPREAD`, or one is far more popular than the rest."""

MIX_SIZE = 24
"""The routings that a config is judged on, where there is time for so many."""

# Only under `spread` does the sum of the rows vary, as it does on one GPU of many. So it meets the most waves' edges.
_TURNS = "spread", "uneven", "spread", "hot", "spread", "uneven", "spread", "even"
_SEEDS_PER_PICK = 15
_EXACT = "even", "spread"  # a masked GEMM's counts follow these popularities without chance

# A hot expert is this many times as popular as another, but has at most so many more rows: every group of a masked
# buffer is as tall as the tallest.
_HOT, _MOST_EXTRA_ROWS = 4, 1024

_MOST_SAMPLED_GROUPS = 32
_QUANTILES = np.array([NormalDist().inv_cdf((i + 0.5) / 8) for i in range(8)])


def draw_counts(kind: Kind, problem: Problem, seed: int, routing: str = "uneven") -> Counts:
    """The rows of each group. A contiguous GEMM gets as many as fit in its m once each group is padded."""
    hot = min(_HOT, 1 + _MOST_EXTRA_ROWS / _mean_rows(kind, problem))
    popularity, random = _popularity(routing, problem.groups, seed, hot)
    if kind is Kind.MASKED:
        if routing in _EXACT:
            return np.rint(problem.m * popularity).astype(np.int32)
        return random.multinomial(problem.m * problem.groups, popularity / popularity.sum()).astype(np.int32)
    blocks = ceil_div(problem.m, GROUP_ALIGNMENT)
    # Rows arrive at random, and each that finds its group's blocks full opens a new one. These are the times at which
    # that happens, and the layout is full at the first opening too many.
    per_group = 2 * ceil_div(blocks, problem.groups) * (_HOT if routing == "hot" else 1) + 2
    rows_between = np.array([1, *[GROUP_ALIGNMENT] * (per_group - 1)])
    openings = random.gamma(rows_between, 1 / popularity[:, None]).cumsum(1)
    full = np.partition(openings, blocks, axis=None)[blocks]
    opened = (openings < full).sum(1)
    since = full - openings[np.arange(problem.groups), np.maximum(opened - 1, 0)]
    in_last = np.minimum(1 + random.poisson(np.maximum(since, 0) * popularity), GROUP_ALIGNMENT)
    return np.where(opened > 0, (opened - 1) * GROUP_ALIGNMENT + in_last, 0).astype(np.int32)


@functools.lru_cache(maxsize=256)
def mix(groups: int, count: int) -> tuple[tuple[str, int], ...]:
    """The routings that configs are chosen over, each with its seed.

    A few draws by chance could all fall on the near side of a wave's edge. So many are drawn and put in order of how
    heavy they are, and the picks are evenly spaced among them.
    """
    turns = [_TURNS[at % len(_TURNS)] for at in range(count)]

    def picks(routing: str) -> list[int]:
        seeds = range(_SEEDS_PER_PICK * turns.count(routing))
        in_order = sorted(seeds, key=lambda seed: np.square(_shares(routing, groups, seed)).sum())
        return in_order[_SEEDS_PER_PICK // 2 :: _SEEDS_PER_PICK]

    seeds = {routing: picks(routing) for routing in ROUTINGS}
    return tuple((routing, seeds[routing].pop()) for routing in turns)


def mixed_counts(problem: Problem) -> _Array:
    """Near enough a masked GEMM's counts under the mix, a row for each routing, at a lookup's price.

    Of many groups there is only a sample.
    """
    shares, chance = _mixed_shares(min(problem.groups, _MOST_SAMPLED_GROUPS))
    return np.maximum(np.rint(problem.m * shares + math.sqrt(problem.m) * chance), 0)


@functools.cache
def _mixed_shares(groups: int) -> tuple[_Array, _Array]:
    """The mean rows of each group, and what chance adds to them, where one row is expected."""
    draws = mix(groups, MIX_SIZE)
    shares = np.array([_shares(routing, groups, seed) for routing, seed in draws])
    chance = np.random.default_rng(0).normal(0, np.sqrt(shares))
    chance -= shares * chance.sum(1, keepdims=True) / shares.sum(1, keepdims=True)  # it leaves the sum as it is
    chance[[routing in _EXACT for routing, _ in draws]] = 0
    return shares, chance


def _shares(routing: str, groups: int, seed: int) -> _Array:
    """Each group's rows over the expected, but for chance."""
    popularity, _ = _popularity(routing, groups, seed)
    return popularity if routing in _EXACT else popularity / popularity.mean()


def _popularity(routing: str, groups: int, seed: int, hot: float = _HOT) -> tuple[_Array, np.random.Generator]:
    """With it comes the generator, for what is left to chance."""
    if routing == "spread":  # two seeds in a row mirror each other, so that a few have the expected mean
        random = np.random.default_rng(seed // 2)
        return 1 + (-1) ** seed * random.uniform(-SPREAD, SPREAD, groups), random
    random = np.random.default_rng(seed)
    if routing == "uneven":
        return random.gamma(UNEVENNESS**-2, UNEVENNESS**2, groups), random
    popularity = np.ones(groups)
    if routing == "hot":
        popularity[random.integers(groups)] = hot
    return popularity, random


def _mean_rows(kind: Kind, problem: Problem) -> float:
    if kind is Kind.MASKED:
        return problem.m
    blocks = ceil_div(problem.m, GROUP_ALIGNMENT) / problem.groups
    # With fewer blocks than groups, their share is the chance that a group has a row at all.
    return -math.log1p(-blocks) if blocks < 1 else (blocks - 0.5) * GROUP_ALIGNMENT


def row_groups(counts: Counts, m: int) -> Counts:
    """The contiguous layout of those counts: a group for each of m rows, and -1 for padding."""
    padding = -counts % GROUP_ALIGNMENT
    ids = np.stack([np.arange(len(counts)), np.full(len(counts), -1)], 1)
    rows = np.repeat(ids.ravel(), np.stack([counts, padding], 1).ravel())[:m]
    return np.pad(rows, (0, m - len(rows)), constant_values=-1).astype(np.int32)


class Load(NamedTuple):
    groups: float
    """How many have rows."""
    rows: _Array
    """Equally likely row counts of those."""

    @property
    def mean_rows(self) -> float:
        return float(sum(self.rows.tolist()) / len(self.rows))  # NumPy takes ten times as long over so few


def expected_load(kind: Kind, problem: Problem) -> Load:
    if kind is Kind.DENSE or problem.groups == 1:
        return Load(1, np.array([float(problem.m)]))
    mean = _mean_rows(kind, problem)
    busy = -math.expm1(-mean)
    deviation = math.sqrt(mean + (UNEVENNESS * mean) ** 2)
    return Load(problem.groups * busy, np.maximum(np.rint(mean / busy + deviation * _QUANTILES), 1))
