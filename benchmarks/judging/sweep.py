"""Finds the fastest of hundreds of configs, and times it beside those under judgement."""

import time
from collections.abc import Collection, Iterable, Sequence
from concurrent.futures import Future
from statistics import median
from typing import Any, NamedTuple

from tilebook.kernels.errors import CompileError
from tilebook.kernels.gemm.hopper.config import HopperConfig
from tilebook.kernels.runtime.cubins import Cubin
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.measure.child import Child, Crashed
from tilebook.tuner.measure.compiler import Compiler
from tilebook.tuner.ops import space_of

Times = dict[HopperConfig, float]

FINALISTS = 12  # one timing errs by a percent or so, and several configs may be that close to the best
FINAL_ROUNDS = 7
DEADLINE_SECONDS = 20.0  # ten times the longest first pass, by the cost model


class Swept(NamedTuple):
    first_us: Times
    """Of every config, from one round. Only the finalists' outputs are checked."""
    final_us: Times
    """Of the finalists and those under judgement, from rounds that played no part in choosing them."""


class Sweeper:
    """A config that fails is named once and left out from then on, so that it does not cost the run."""

    def __init__(self, timer: Child, compiler: Compiler) -> None:
        self._timer, self._compiler = timer, compiler
        self.failed: set[tuple[str, HopperConfig]] = set()
        """With the op that each failed on."""
        self.waited_seconds = 0.0
        """For the compiler."""

    def compile(self, problem: Problem, configs: Iterable[HopperConfig]) -> list[Future[Cubin]]:
        return [self._compiler.submit(space_of(problem).build(config, problem)) for config in configs]

    def sweep(self, problem: Problem, configs: Sequence[HopperConfig], judged: Collection[HopperConfig]) -> Swept:
        first_us = self._time_once(problem, self._compiled(problem, configs))
        leaders = sorted(first_us, key=first_us.__getitem__)[:FINALISTS]
        finalists = self._sound(problem, dict.fromkeys([*leaders, *judged]))
        for config in finalists:
            if fault := self._ask("check", problem, config):
                self._drop(problem, config, fault)
        final_us = self._time(problem, self._sound(problem, finalists), FINAL_ROUNDS)
        return Swept({config: first_us[config] for config in self._sound(problem, first_us)}, final_us)

    def _compiled(self, problem: Problem, configs: Sequence[HopperConfig]) -> list[HopperConfig]:
        start, configs = time.monotonic(), self._sound(problem, configs)
        for config, future in zip(configs, self.compile(problem, configs), strict=True):
            try:
                future.result()
            except CompileError as error:
                self._drop(problem, config, str(error))
        self.waited_seconds += time.monotonic() - start
        return self._sound(problem, configs)

    def _time_once(self, problem: Problem, configs: Sequence[HopperConfig]) -> Times:
        try:
            return self._time(problem, configs, rounds=1)
        except Crashed as error:
            if len(configs) == 1:
                self._drop(problem, configs[0], str(error))
                return {}
        # Only a timing of its own shows which one it was.
        return {config: us for each in configs for config, us in self._time_once(problem, [each]).items()}

    def _time(self, problem: Problem, configs: Sequence[HopperConfig], rounds: int) -> Times:
        return dict(zip(configs, map(median, self._ask("time", problem, configs, rounds)), strict=True))

    def _ask(self, method: str, *arguments: object) -> Any:
        return self._timer.call(method, *arguments, seconds=DEADLINE_SECONDS)

    def _sound(self, problem: Problem, configs: Iterable[HopperConfig]) -> list[HopperConfig]:
        return [config for config in configs if (problem.op, config) not in self.failed]

    def _drop(self, problem: Problem, config: HopperConfig, reason: str) -> None:
        self.failed.add((problem.op, config))
        print(f"FAILED: {problem} with {config}: {reason[:200]}", flush=True)
