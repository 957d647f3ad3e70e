"""How good the Hopper GEMM's cost model is, on real timings of weight shapes that it was not fitted to.

`timings-*.csv` hold times of this project's first sketch of the kernel, in plain mode, on an H100 and on an H200: every
seventh of the 80 problems in `../shared/data`, with all their configs. `multicast` is 1 for A and 2 for B.
The shipped books have times of today's kernel, but only for each problem's winner.
"""

import csv
from collections import defaultdict
from pathlib import Path
from statistics import mean, median

import numpy as np
import pytest

from support.shared import shared_file
from tilebook.kernels.gemm.hopper.config import HopperConfig
from tilebook.kernels.gemm.kinds import Kind
from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.books.shipped import shipped_books
from tilebook.tuner.ops.gemm import cost


def estimates_us(kind, configs, problem):
    return cost.estimate_us(cost.Table(kind, list(configs)), problem, cost.fitted(problem))


def losses(path, gpu):
    """The time of the model's favourite, and of the best of its first dozen, over the best of all. Each is a mean."""
    recorded = defaultdict(dict)
    with path.open() as file:
        for row in csv.DictReader(file):
            m, n, k, block_m, block_n, swap, split_k, share, resident, unroll = map(int, list(row.values())[:10])
            config = HopperConfig(block_m, block_n, 0, ["none", "a", "b"][share], bool(swap), split_k, resident, unroll)
            recorded[make_problem(m, n, k, gpu=gpu, timing="plain")][config.deepest()] = float(row["plain_us"])
    first, dozen = [], []
    for problem, times in recorded.items():
        in_order = np.array(list(times.values()))[np.argsort(estimates_us(Kind.DENSE, times, problem))]
        first.append(in_order[0] / in_order.min())
        dozen.append(in_order[:12].min() / in_order.min())
    return mean(first), mean(dozen)


@pytest.mark.parametrize("gpu", ["h100", "h200"])
def test_it_finds_the_best_config_of_a_dozen_problems(gpu):
    first, dozen = losses(Path(__file__).with_name(f"timings-{gpu}.csv"), gpu)
    assert first < 1.06  # a config taken at random is 30% behind
    assert dozen < 1.015


@pytest.mark.parametrize("gpu", ["h100", "h200"])
def test_it_finds_the_best_config_of_all_recorded_problems(gpu):
    first, dozen = losses(shared_file(f"data/timings-{gpu}.csv"), gpu)
    assert first < 1.08  # the wave rule's config is 15% behind on these timings
    assert dozen < 1.01


@pytest.mark.parametrize("frozen", shipped_books(), ids=lambda frozen: frozen.gpu.name)
@pytest.mark.parametrize("kind", Kind, ids=lambda kind: kind.op)
def test_its_estimates_are_near_the_shipped_times(kind, frozen):
    entries = [(problem, entry) for problem, entry in frozen.book if (problem.op, problem.space) == (kind.op, "full")]
    errors = [
        abs(estimates_us(kind, [HopperConfig.from_fields(entry.config)], problem)[0] / entry.time_us - 1)
        for problem, entry in entries[::7]
    ]
    assert median(errors) < 0.1
