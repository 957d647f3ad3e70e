"""Trades a little speed for fewer cubins, since a server must load every one that its book names."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from tilebook.kernels.runtime.cubins import Build
from tilebook.tuner.books.results import Result, Trial
from tilebook.tuner.ops import space_of

TOLERANCE = 0.015
"""The share by which a problem's config may be slower than its fastest."""
MAX_CUBINS = 48
"""For one op on one GPU type. The tolerance gives way to this."""


def consolidate(results: Sequence[Result]) -> list[Result]:
    """Chooses few cubins from the recorded timings, and returns the results whose config that changes."""
    by_op: defaultdict[tuple[str, str], list[Result]] = defaultdict(list)
    for result in results:
        by_op[result.problem.op, result.problem.gpu].append(result)
    return [changed for alike in by_op.values() for changed in _consolidate_op(alike)]


def _consolidate_op(results: list[Result]) -> Iterator[Result]:
    options = [(result, trials) for result in results if (trials := _fastest_by_build(result))]
    if not options:
        return
    builds = list(dict.fromkeys(build for _, trials in options for build in trials))
    times_us = np.array([[trials[b].time_us if b in trials else np.inf for b in builds] for _, trials in options])
    problem = results[0].problem
    space = space_of(problem)
    loaded_anyway = {space.build(config, problem) for config in space.fallbacks(problem)}
    losses = times_us / times_us.min(1, keepdims=True) - 1
    for (result, trials), at in zip(options, _choose(losses, [b in loaded_anyway for b in builds]), strict=True):
        trial = trials[builds[at]]
        if trial.time_us and trial.config != result.config:
            yield replace(result, config=trial.config, time_us=trial.time_us, spread_us=trial.spread_us or 0)


def _fastest_by_build(result: Result) -> dict[Build, Trial]:
    space, fastest = space_of(result.problem), {}
    for trial in sorted(result.trials, key=lambda trial: trial.time_us or 0, reverse=True):
        if trial.time_us and not trial.is_alternative and (config := space.legal(trial.config, result.problem)):
            fastest[space.build(config, result.problem)] = trial
    return fastest


def _choose(losses: NDArray[np.float64], free: list[bool]) -> list[int]:
    """A column for each row. Columns are given up one at a time, first the one that is missed least."""
    losses = np.column_stack([losses, np.full(len(losses), np.inf)])  # so that every row has a second best
    # Moving to a column that no row has would save nothing.
    losses[:, [at for at, is_free in enumerate(free) if not is_free and losses[:, at].min() > 0]] = np.inf
    while True:
        chosen = losses.argmin(1)
        best, second = np.partition(losses, 1)[:, :2].T
        used = set(chosen.tolist())
        limit = np.inf if len(used) > MAX_CUBINS else TOLERANCE
        # Squares, so that many problems rather lose a little than one a lot.
        costs = {
            at: (second[rows] ** 2 - best[rows] ** 2).sum()
            for at in sorted(used)
            if not free[at] and second[rows := chosen == at].max() < limit
        }
        if not costs:
            return [*chosen.tolist()]
        losses[:, min(costs, key=costs.__getitem__)] = np.inf
