"""Which of a problem's candidates race, and for how many rounds."""

from collections.abc import Callable
from typing import Any

from tilebook.kernels.config import Config
from tilebook.tuner.search.contest import MIN_ROUNDS, Contest

# All candidates run one round. Each heat then times those within a ratio of the leader for some more rounds.
# Calls of `_STEADY_US` or more make long bursts, whose rounds cost most and differ by 0.3%. Short ones differ by 1%.
_STEADY_US = 12
_STEADY_HEATS = ((1.06, 1), (1.02, 1), (1.01, 2))
_NOISY_HEATS = ((1.15, 1), (1.05, 2), (1.02, 3))

USUAL_RACES = 1 + len(_NOISY_HEATS)


def race_all(timer: Any, contest: Contest, baseline: Config, holder: Config | None) -> list[list[float]]:
    """The first round and the heats. It runs in the timer's process, so the GPU waits for no message between them.

    Returns each candidate's samples, in the contest's order.
    """

    def race(rivals: list[Config], rounds: int) -> None:
        contest.record(rivals, timer.time(contest.problem, rivals, rounds))

    race(list(contest.samples), 1)
    run_heats(race, contest, baseline, holder)
    return list(contest.samples.values())


def run_heats(
    race: Callable[[list[Config], int], None], contest: Contest, baseline: Config, holder: Config | None
) -> None:
    """Every candidate has run its first round. `race` records more rounds in the contest, or drops candidates."""
    for ratio, rounds in _STEADY_HEATS if contest.best_us() >= _STEADY_US else _NOISY_HEATS:
        rivals = contest.within(ratio)
        if baseline not in rivals and len(contest.samples.get(baseline, ())) == 1:
            rivals.append(baseline)  # gains are reported against it, however far behind it is
        if contest.is_settled(rivals):
            break
        race(rivals, rounds)
    # If the GPU has slowed since, one that left early may now have the lowest median.
    while contest.samples and len(contest.samples[winner := contest.winner(holder)]) < MIN_ROUNDS:
        race([winner], MIN_ROUNDS - 1)
