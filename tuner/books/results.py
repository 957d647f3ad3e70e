"""What tuning a problem yields."""

from collections.abc import Iterable
from dataclasses import dataclass
from statistics import geometric_mean
from typing import Literal

from tilebook.kernels.config import INSTEAD, Fields
from tilebook.tuner.books.problem import Problem

Outcome = Literal["timed", "wrong", "compile_failed", "crashed", "hung"]

# A launch alone takes a hundred times the first, and no kernel that is worth tuning runs for an hour.
MIN_TIME_US = 0.01
MAX_TIME_US = 3.6e9


def is_possible(time_us: float) -> bool:
    return MIN_TIME_US <= time_us <= MAX_TIME_US


def mean_gain(times: Iterable[tuple[float | None, float | None]]) -> float | None:
    """The geometric mean of the second time over the first, for the pairs of which both are possible."""
    gains = [base / own for own, base in times if own and base and is_possible(own) and is_possible(base)]
    return geometric_mean(gains) if gains else None


MAX_TRIALS = 1024
"""Of a result that a client has timed."""


@dataclass(frozen=True)
class Trial:
    """What became of one candidate. Only a timed one has times, and only the others have a reason."""

    config: Fields
    outcome: Outcome
    time_us: float | None = None
    spread_us: float | None = None
    reason: str | None = None

    @property
    def is_alternative(self) -> bool:
        return self.config.keys() == {INSTEAD}


@dataclass(frozen=True)
class Result:
    problem: Problem
    revision: str
    config: Fields
    time_us: float
    """The median over the timing rounds."""
    spread_us: float
    """The median distance of a round from that."""
    baseline_us: float | None
    """The time of the wave rule's config, or of the op's untuned default. None if that one failed."""
    trials: tuple[Trial, ...]
    compiler: str
    driver: str


@dataclass(frozen=True)
class Failure:
    """A problem that has no result, such as one too big for the GPU. It does not stop the others."""

    problem: Problem
    reason: str
    trials: tuple[Trial, ...] = ()
