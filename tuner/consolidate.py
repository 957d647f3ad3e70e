"""Trades a little speed for fewer cubins, since a server must load every config that its book names."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from tilebook.kernels.cubins import Build
from tilebook.tuner.ops import space_of
from tilebook.tuner.results import Result, Trial

TOLERANCE = 0.015
"""The share by which a problem's config may be slower than its fastest."""


def consolidate(results: Sequence[Result]) -> list[Result]:
    """Chooses few configs that keep every problem near its best, and returns the results whose choice changes.

    This is a set cover, solved greedily from the recorded timings.
    """
    options = [dict(_near_best(result)) for result in results]
    serves: defaultdict[Build, set[int]] = defaultdict(set)
    for at, builds in enumerate(options):
        for build in builds:
            serves[build].add(at)

    chosen, unserved = set(), {at for at, builds in enumerate(options) if builds}
    while unserved:
        build = max(serves, key=lambda build: len(serves[build] & unserved))
        chosen.add(build)
        unserved -= serves.pop(build)

    changed = []
    for result, builds in zip(results, options, strict=True):
        trial = next((trial for build, trial in builds.items() if build in chosen), None)
        if trial and trial.time_us and trial.config != result.config:
            changed.append(replace(result, config=trial.config, time_us=trial.time_us, spread_us=trial.spread_us or 0))
    return changed


def _near_best(result: Result) -> Iterator[tuple[Build, Trial]]:
    """Fastest first."""
    space = space_of(result.problem)
    timed = sorted(((trial.time_us, trial) for trial in result.trials if trial.time_us), key=lambda pair: pair[0])
    for time_us, trial in timed:
        if time_us <= (1 + TOLERANCE) * timed[0][0] and (config := space.legal(trial.config, result.problem)):
            yield space.build(config, result.problem), trial
