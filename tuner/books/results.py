"""What tuning a problem yields."""

from dataclasses import dataclass
from typing import Literal

from tilebook.kernels.config import Fields
from tilebook.tuner.books.problem import Problem

Outcome = Literal["timed", "wrong", "compile_failed", "crashed", "hung"]


@dataclass(frozen=True)
class Trial:
    """What became of one candidate. Only a timed one has times, and only the others have a reason."""

    config: Fields
    outcome: Outcome
    time_us: float | None = None
    spread_us: float | None = None
    reason: str | None = None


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
