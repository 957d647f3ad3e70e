"""The routings that the grouped GEMMs' configs are chosen over, and what the cost model makes of them."""

from collections import Counter
from statistics import mean

import numpy as np
import pytest

from tilebook.kernels.gemm.hopper.config import HopperConfig
from tilebook.kernels.gemm.kinds import Kind
from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.ops import space_of
from tilebook.tuner.ops.gemm.routing import (
    MIX_SIZE,
    ROUTINGS,
    draw_counts,
    expected_load,
    mix,
    mixed_counts,
    row_groups,
)


def masked(groups, m, n=128, k=128):
    return make_problem(m, n, k, groups, op="gemm_masked", gpu="h100")


def timed_counts(problem):
    return np.array([draw_counts(Kind.MASKED, problem, seed, name) for name, seed in mix(problem.groups, MIX_SIZE)])


@pytest.mark.parametrize("routing", ROUTINGS)
@pytest.mark.parametrize(("m", "groups"), [(128, 256), (1000, 9), (16384, 257), (33024, 4), (98304, 256), (512, 1)])
def test_a_contiguous_routing_fills_its_rows_as_the_cost_model_expects(m, groups, routing):
    problem = make_problem(m, 128, 128, groups, op="gemm_contiguous", gpu="h100")
    draws = [draw_counts(Kind.CONTIGUOUS, problem, seed, routing) for seed in range(20)]
    for counts in draws:
        firsts = row_groups(counts, m)[::128]
        assert firsts.tolist() == np.repeat(np.arange(groups), -(-counts // 128)).tolist()
    if routing == "uneven":
        load = expected_load(Kind.CONTIGUOUS, problem)
        assert mean(int(counts.sum()) for counts in draws) == pytest.approx(load.groups * load.rows.mean(), rel=0.3)


def test_a_masked_routing_is_seeded_and_uneven():
    counts, again, other = (draw_counts(Kind.MASKED, masked(32, 16), seed) for seed in (0, 0, 1))
    assert counts.sum() == 16 * 32
    assert counts.max() > 2 * counts.min()
    assert counts.tolist() == again.tolist() != other.tolist()


def test_masked_counts_are_even_or_spread_or_have_one_hot_expert():
    even, spread, hot = (draw_counts(Kind.MASKED, masked(256, 200), 0, name) for name in ("even", "spread", "hot"))
    assert set(even) == {200}
    assert 100 <= spread.min() < 110
    assert 290 < spread.max() <= 300
    assert hot.sum() == 256 * 200
    assert np.sort(hot)[-2] < 300 < 700 < hot.max()


def test_a_hot_expert_does_not_multiply_the_size_of_a_large_buffer():
    assert draw_counts(Kind.MASKED, masked(32, 4096), 0, "hot").max() < 1.5 * 4096


def test_the_mix_has_every_routing_and_no_draw_twice():
    draws = mix(6, MIX_SIZE)
    assert Counter(name for name, _ in draws) == {"spread": 12, "uneven": 6, "hot": 3, "even": 3}
    assert len(set(draws)) == MIX_SIZE


def test_the_mix_covers_the_whole_spread_of_a_single_expert():
    counts = timed_counts(masked(1, 1000))[::2, 0]
    assert np.abs(np.sort(counts) - np.linspace(542, 1458, 12)).max() < 60


@pytest.mark.parametrize(("groups", "m"), [(1, 1024), (3, 384), (6, 96), (32, 16)])
def test_the_cost_model_weighs_the_routings_that_are_timed(groups, m):
    problem = masked(groups, m)
    for block_m in 16, 128:
        modelled, timed = (np.ceil(each / block_m).sum() for each in (mixed_counts(problem), timed_counts(problem)))
        assert modelled == pytest.approx(timed, rel=0.04)


def test_a_config_that_only_just_fills_a_wave_is_neither_predicted_nor_timed_first():
    problem = masked(6, 96, 4096, 6144)
    space = space_of(problem)
    just_fits = HopperConfig(128, 192, 4, unroll=4)  # 132 tiles for 132 SMs, until one group has 129 rows
    roomy = HopperConfig(64, 128, 8, "b", unroll=4)
    assert space.best_of([just_fits, roomy], problem) == roomy
    assert space.predict(problem).block_n != just_fits.block_n
    assert roomy in space.ranked(problem, 12)
