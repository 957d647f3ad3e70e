"""How rows fall on experts: drawn for timing, and as an expectation for the cost model."""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tilebook.kernels.gemm.kinds import Kind
from tilebook.kernels.sizes import GROUP_ALIGNMENT, ceil_div
from tilebook.tuner.books.problem import Problem

Counts = NDArray[np.int32]

UNEVENNESS = 0.2
"""The standard deviation of an expert's popularity over the mean. Chance adds to it, most where rows are few."""

_QUANTILES = np.array([NormalDist().inv_cdf((i + 0.5) / 8) for i in range(8)])


def draw_counts(kind: Kind, problem: Problem, seed: int) -> Counts:
    """The rows of each group. A contiguous GEMM gets as many as fit in its m once each group is padded."""
    random = np.random.default_rng(seed)
    popularity = random.gamma(UNEVENNESS**-2, UNEVENNESS**2, problem.groups)
    if kind is Kind.MASKED:
        return random.multinomial(problem.m * problem.groups, popularity / popularity.sum()).astype(np.int32)
    blocks = ceil_div(problem.m, GROUP_ALIGNMENT)
    # Rows arrive at random, and each that finds its group's blocks full opens a new one. These are the times at which
    # that happens, and the layout is full at the first opening too many.
    per_group = 2 * ceil_div(blocks, problem.groups) + 2
    rows_between = np.array([1, *[GROUP_ALIGNMENT] * (per_group - 1)])
    openings = random.gamma(rows_between, 1 / popularity[:, None]).cumsum(1)
    full = np.partition(openings, blocks, axis=None)[blocks]
    opened = (openings < full).sum(1)
    since = full - openings[np.arange(problem.groups), np.maximum(opened - 1, 0)]
    in_last = np.minimum(1 + random.poisson(np.maximum(since, 0) * popularity), GROUP_ALIGNMENT)
    return np.where(opened > 0, (opened - 1) * GROUP_ALIGNMENT + in_last, 0).astype(np.int32)


def row_groups(counts: Counts, m: int) -> Counts:
    """The contiguous layout of those counts: a group for each of m rows, and -1 for padding."""
    padding = -counts % GROUP_ALIGNMENT
    ids = np.stack([np.arange(len(counts)), np.full(len(counts), -1)], 1)
    rows = np.repeat(ids.ravel(), np.stack([counts, padding], 1).ravel())[:m]
    return np.pad(rows, (0, m - len(rows)), constant_values=-1).astype(np.int32)


class Load(NamedTuple):
    groups: float
    """How many have rows."""
    rows: NDArray[np.float64]
    """Equally likely row counts of those."""

    @property
    def mean_rows(self) -> float:
        return float(sum(self.rows.tolist()) / len(self.rows))  # NumPy takes ten times as long over so few


def expected_load(kind: Kind, problem: Problem) -> Load:
    if kind is Kind.DENSE or problem.groups == 1:
        return Load(1, np.array([float(problem.m)]))
    mean = float(problem.m)
    if kind is Kind.CONTIGUOUS:
        blocks = ceil_div(problem.m, GROUP_ALIGNMENT) / problem.groups
        # With fewer blocks than groups, their share is the chance that a group has a row at all.
        mean = -math.log1p(-blocks) if blocks < 1 else (blocks - 0.5) * GROUP_ALIGNMENT
    busy = -math.expm1(-mean)
    deviation = math.sqrt(mean + (UNEVENNESS * mean) ** 2)
    return Load(problem.groups * busy, np.maximum(np.rint(mean / busy + deviation * _QUANTILES), 1))
