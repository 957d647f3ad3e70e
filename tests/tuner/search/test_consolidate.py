"""Choosing few cubins from recorded timings."""

from tilebook.kernels.gemm.hopper.config import HopperConfig
from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.books.results import Result, Trial
from tilebook.tuner.ops import space_of
from tilebook.tuner.search.consolidate import MAX_CUBINS, consolidate

# Each has a cubin of its own, and none is a fallback.
CONFIGS = [HopperConfig(rows, columns, 2, unroll=2) for rows in (64, 128, 192, 256) for columns in range(16, 129, 8)]
SHARED, *OWN = CONFIGS


def result(m, times_us):
    problem = make_problem(m, 2112, 7168, gpu="h100")
    trials = tuple(Trial(config.described(), "timed", time_us, 0.1) for config, time_us in times_us.items())
    best = min(trials, key=lambda trial: trial.time_us)
    return Result(problem, "revision", best.config, best.time_us, 0.1, None, trials, "compiler", "driver")


def changes(*times_us):
    changed = consolidate([result(m, each) for m, each in enumerate(times_us, 1)])
    return {each.problem.m: (HopperConfig.from_fields(each.config), each.time_us) for each in changed}


def test_a_cubin_is_shared_only_where_that_costs_little():
    times_us = {OWN[0]: 10, SHARED: 10.1}, {OWN[1]: 10, SHARED: 10.5}, {SHARED: 10, OWN[1]: 12}
    assert changes(*times_us) == {1: (SHARED, 10.1)}


def test_of_the_configs_of_one_cubin_the_fastest_is_taken():
    deeper, deepest = (HopperConfig(**SHARED.fields() | {"stages": stages}) for stages in (3, 4))
    assert changes({OWN[0]: 10, SHARED: 10.1, deeper: 10.05, deepest: 10.12}, {SHARED: 10}) == {1: (deeper, 10.05)}


def test_nothing_changes_where_no_cubin_is_saved():
    assert changes({OWN[0]: 10, OWN[1]: 10.1}) == {}


def test_a_fallback_costs_nothing_to_load():
    problem = result(1, {SHARED: 1}).problem
    fallback = space_of(problem).fallbacks(problem)[0]
    assert changes({OWN[0]: 10, fallback: 10.1}) == {1: (fallback, 10.1)}


def test_beyond_the_most_cubins_those_that_are_missed_least_go():
    times_us = [{config: 10, SHARED: 11 + at / 100} for at, config in enumerate(OWN)]
    changed = changes(*times_us, {SHARED: 10})
    assert list(changed) == list(range(1, len(CONFIGS) - MAX_CUBINS + 1))
    assert {config for config, _ in changed.values()} == {SHARED}


def test_a_problem_never_loses_the_only_config_that_was_timed():
    assert changes(*({config: 10} for config in CONFIGS)) == {}
