"""The standings of one problem's race."""

from statistics import median

from tilebook.kernels.config import INSTEAD, Config, Fields
from tilebook.kernels.errors import TilebookError
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.books.results import Outcome, Trial
from tilebook.tuner.measure.child import Hung
from tilebook.tuner.ops import OPS, space_of

MIN_ROUNDS = 3  # for the winner, so that its median outvotes one disturbed round
_NOISE = 0.005  # two timings of one config differ by about this share, however steady each looks


class Contest:
    """The candidates of one problem: the timings of those that are still in, and why the others are out."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.samples: dict[Config, list[float]] = {}
        self.alternative: Trial | None = None
        self._dropped: dict[Config, tuple[Outcome, str]] = {}

    def admit(self, config: Config, fault: str | None) -> None:
        if fault:
            self.drop(config, "wrong", fault)
        else:
            self.samples[config] = []

    def record(self, rivals: list[Config], times: list[list[float]]) -> None:
        for config, samples in zip(rivals, times, strict=True):
            self.samples[config] += samples

    def drop(self, config: Config, outcome: Outcome, reason: str) -> None:
        self.samples.pop(config, None)
        self._dropped[config] = outcome, reason

    def drop_crashed(self, config: Config, error: TilebookError) -> None:
        self.drop(config, _outcome_of(error), str(error))

    def best_us(self) -> float:
        return min(map(min, self.samples.values()), default=0.0)

    def within(self, ratio: float) -> list[Config]:
        """Judged by their best rounds, since a disturbance only ever adds time."""
        limit_us = ratio * self.best_us()
        return [config for config, samples in self.samples.items() if min(samples) <= limit_us]

    def is_settled(self, rivals: list[Config]) -> bool:
        """Whether more rounds could only choose among equals."""
        times = [self.time_us(config) for config in rivals]
        return all(
            len(self.samples[config]) >= MIN_ROUNDS and time_us <= (1 + _NOISE) * min(times)
            for config, time_us in zip(rivals, times, strict=True)
        )

    def time_us(self, config: Config) -> float:
        return round(median(self.samples[config]), 3)

    def spread_us(self, config: Config) -> float:
        return _spread_us(self.samples[config])

    def time_alternative(self, samples: list[float]) -> None:
        time_us = round(median(samples), 3)
        self.alternative = Trial(self._alternative_fields(), "timed", time_us, _spread_us(samples))

    def drop_alternative(self, error: TilebookError) -> None:
        self.alternative = Trial(self._alternative_fields(), _outcome_of(error), reason=str(error))

    def winner(self, holder: Config | None) -> Config:
        """The fastest, unless the config that is in use is as fast as far as the timings can tell."""
        fastest = min(self.samples, key=self.time_us)
        if holder is None or holder not in self.samples:
            return fastest
        noise_us = max(self.spread_us(holder) + self.spread_us(fastest), _NOISE * self.time_us(fastest))
        return holder if self.time_us(holder) - self.time_us(fastest) <= noise_us else fastest

    def fields(self, config: Config) -> Fields:
        """Of a timed config, with what runs instead of it if the alternative has been timed too."""
        fields = space_of(self.problem).describe(config, self.problem)
        if not (self.alternative and self.alternative.time_us):
            return fields
        loses = self.alternative.time_us < self.time_us(config)
        return fields | (self._alternative_fields() if loses else {INSTEAD: ""})

    def trials(self) -> tuple[Trial, ...]:
        """Fastest first, and the alternative last. One that ran a single round has no spread."""
        problem, describe = self.problem, space_of(self.problem).describe
        spreads = {config: self.spread_us(config) for config, samples in self.samples.items() if len(samples) > 1}
        timed = (
            Trial(self.fields(config), "timed", self.time_us(config), spreads.get(config))
            for config in sorted(self.samples, key=self.time_us)
        )
        dropped = (Trial(describe(config, problem), why, reason=text) for config, (why, text) in self._dropped.items())
        return (*timed, *dropped, *filter(None, [self.alternative]))

    def _alternative_fields(self) -> dict[str, str]:
        return {INSTEAD: OPS[self.problem.op].alternative}


def _spread_us(samples: list[float]) -> float:
    middle = median(samples)
    return round(median(abs(sample - middle) for sample in samples), 3)


def _outcome_of(error: TilebookError) -> Outcome:
    return "hung" if isinstance(error, Hung) else "crashed"
