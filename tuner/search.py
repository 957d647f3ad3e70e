"""Finds the best config of each problem: a few candidates are compiled, checked, and raced until one is left."""

import threading
from collections.abc import Iterator, Sequence
from statistics import median
from typing import Any, Self

from tilebook.kernels.config import Config
from tilebook.kernels.devices import Device
from tilebook.kernels.errors import CompileError, InputError, TilebookError
from tilebook.tuner.book import Book, Entry
from tilebook.tuner.candidates import candidates, incumbent
from tilebook.tuner.measure.child import CannotStart, Child, Crashed, Hung
from tilebook.tuner.measure.compiler import Compiler
from tilebook.tuner.ops import OPS, space_of
from tilebook.tuner.problem import Problem
from tilebook.tuner.results import Failure, Outcome, Result, Trial

# Each heat times those that are within a ratio of the leader for some more rounds.
_HEATS = ((float("inf"), 2), (1.06, 2), (1.02, 3))
_NOISE = 0.005  # two timings of one config differ by about this share, however steady each looks
_DEADLINE_SECONDS = 30.0
_BYTES_PER_SECOND, _FLOPS_PER_SECOND = 1e9, 1e12  # the deadline grows with the problem, at rates that any GPU beats


class Interrupted(TilebookError):
    """`Tuner.interrupt` was called."""


def untuned(problems: Sequence[Problem], book: Book) -> list[Problem]:
    """The problems that have no result at the current revision."""
    return [problem for problem in problems if not book.measured(problem, space_of(problem).revision)]


class Tuner:
    """Tunes on one device. Its processes take seconds to start, so keep it for as long as there is work."""

    def __init__(
        self,
        device: Device,
        rig: Child | None = None,
        compiler: Compiler | None = None,
        deadline_seconds: float = _DEADLINE_SECONDS,
    ) -> None:
        self.device = device
        self._rig = rig or Child("tilebook.tuner.measure.rig:GpuRig", device.index)
        self._compiler = compiler or Compiler()
        self._deadline_seconds = deadline_seconds
        self._interrupted = threading.Event()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._rig.close()
        self._compiler.close()

    def interrupt(self) -> None:
        """Makes the running `tune` raise `Interrupted`. Any thread may call this."""
        self._interrupted.set()
        self._rig.kill()

    def tune(self, problems: Sequence[Problem], book: Book) -> Iterator[Result | Failure]:
        """Times every problem, yields each outcome as it is known, and adds the results to the book."""
        if self._interrupted.is_set():
            self._rig.close()
            self._interrupted.clear()
        try:
            for problem in problems:
                self._rig.start()
                for config in candidates(problem, book):
                    self._compiler.submit(space_of(problem).build(config, problem))
            for problem in problems:
                outcome = self._tune_one(problem, book)
                if isinstance(outcome, Result):
                    book.add(problem, Entry.of(outcome))
                yield outcome
        finally:
            self._compiler.forget()

    def _tune_one(self, problem: Problem, book: Book) -> Result | Failure:
        if problem.gpu != self.device.gpu.name:
            return Failure(problem, f"it is for {problem.gpu}, and this GPU is {self.device.gpu.name}")
        space, contest = space_of(problem), _Contest(problem)
        try:
            for config in candidates(problem, book):
                self._admit(contest, config)
        except InputError as error:
            return Failure(problem, error.reason)
        for ratio, rounds in _HEATS:
            if rivals := contest.within(ratio):
                self._race(contest, rivals, rounds)
        trials = contest.trials()
        if not contest.samples:
            return Failure(problem, f"no candidate worked; the first: {trials[0].reason}", trials)
        winner, baseline = contest.winner(incumbent(problem, book)), space.baseline(problem)
        return Result(
            problem=problem,
            revision=space.revision,
            config=space.describe(winner, problem),
            time_us=contest.time_us(winner),
            spread_us=contest.spread_us(winner),
            baseline_us=contest.time_us(baseline) if baseline in contest.samples else None,
            trials=trials,
            compiler=self._compiler.submit(space.build(winner, problem)).result(),
            driver=self._ask(problem, "driver"),
        )

    def _admit(self, contest: "_Contest", config: Config) -> None:
        problem = contest.problem
        try:
            self._compiler.submit(space_of(problem).build(config, problem)).result()
            if fault := self._ask(problem, "check", problem, config):
                contest.drop(config, "wrong", fault)
            else:
                contest.samples[config] = []
        except CompileError as error:
            contest.drop(config, "compile_failed", str(error))
        except Crashed as error:
            contest.drop_crashed(config, error)

    def _race(self, contest: "_Contest", rivals: list[Config], rounds: int) -> None:
        try:
            times = self._ask(contest.problem, "time", contest.problem, rivals, rounds)
        except (Crashed, InputError) as error:
            if len(rivals) == 1:
                contest.drop_crashed(rivals[0], error)
            else:  # one that passed its check failed later, and only a race of its own shows which
                for config in rivals:
                    self._race(contest, [config], rounds)
            return
        for config, samples in zip(rivals, times, strict=True):
            contest.samples[config] += samples

    def _ask(self, problem: Problem, method: str, *arguments: object) -> Any:
        work = OPS[problem.op].work(problem)
        seconds = self._deadline_seconds + work.bytes / _BYTES_PER_SECOND + work.flops / _FLOPS_PER_SECOND
        try:
            if not self._interrupted.is_set():
                return self._rig.call(method, *arguments, seconds=seconds)
        except (Crashed, CannotStart):
            if not self._interrupted.is_set():
                raise
        raise Interrupted("tuning was interrupted")


class _Contest:
    """The candidates of one problem: the timings of those that are still in, and why the others are out."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.samples: dict[Config, list[float]] = {}
        self._dropped: dict[Config, tuple[Outcome, str]] = {}

    def drop(self, config: Config, outcome: Outcome, reason: str) -> None:
        self.samples.pop(config, None)
        self._dropped[config] = outcome, reason

    def drop_crashed(self, config: Config, error: TilebookError) -> None:
        self.drop(config, "hung" if isinstance(error, Hung) else "crashed", str(error))

    def within(self, ratio: float) -> list[Config]:
        """Judged by their best rounds, since a disturbance only ever adds time."""
        best = {config: min(samples, default=1.0) for config, samples in self.samples.items()}
        return [config for config, time_us in best.items() if time_us <= ratio * min(best.values())]

    def time_us(self, config: Config) -> float:
        return round(median(self.samples[config]), 3)

    def spread_us(self, config: Config) -> float:
        middle = median(self.samples[config])
        return round(median(abs(sample - middle) for sample in self.samples[config]), 3)

    def winner(self, holder: Config | None) -> Config:
        """The fastest, unless the config that is in use is as fast as far as the timings can tell."""
        fastest = min(self.samples, key=self.time_us)
        if holder is None or holder not in self.samples:
            return fastest
        noise_us = max(self.spread_us(holder) + self.spread_us(fastest), _NOISE * self.time_us(fastest))
        return holder if self.time_us(holder) - self.time_us(fastest) <= noise_us else fastest

    def trials(self) -> tuple[Trial, ...]:
        """Fastest first."""
        problem, describe = self.problem, space_of(self.problem).describe
        timed = (
            Trial(describe(config, problem), "timed", self.time_us(config), self.spread_us(config))
            for config in sorted(self.samples, key=self.time_us)
        )
        dropped = (Trial(describe(config, problem), why, reason=text) for config, (why, text) in self._dropped.items())
        return (*timed, *dropped)
