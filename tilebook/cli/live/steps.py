"""Times single steps of any engine, as the difference of two runs. This runs in the child process of a `Side`."""

import random
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

from tilebook.cli.live.workload import Workload

_TOP_TOKENS = 5
_COMPARED_CONTEXT, _COMPARED_TOKENS = 32, 8


class Run(NamedTuple):
    seconds: float
    outputs: list[Any]
    steps: int | None = None
    """If the engine's steps can be counted."""


class Stepper(ABC):
    _workload: Workload
    _tokens: range

    @abstractmethod
    def _complete(self, prompts: list[list[int]], tokens: int, top: int | None) -> Run:
        """Greedily, with the log-probabilities of that many top tokens."""

    @abstractmethod
    def _likeliest(self, output: Any) -> list[dict[int, float]]:
        """For each step of one output, the top tokens, with the chosen one first."""

    def warm_up(self) -> None:
        for batch in self._workload.batches:
            self._generate(batch, self._workload.context, self._workload.short_run(batch))
        self._generate(*self._workload.prefill, 1)

    def decode(self, batch: int) -> tuple[float, int | None]:
        """Microseconds for a step, and how many more steps the longer run took."""
        context, tokens, steps = self._workload.context, self._workload.short_run(batch), self._workload.steps
        short, long = self._generate(batch, context, tokens), self._generate(batch, context, tokens + steps)
        taken = None if long.steps is None or short.steps is None else long.steps - short.steps
        return (long.seconds - short.seconds) / steps * 1e6, taken

    def prefill_ms(self) -> float:
        return self._generate(*self._workload.prefill, 1).seconds * 1e3

    def logprobs(self) -> list[list[dict[int, float]]]:
        """For each sequence of each batch."""
        runs = [
            self._generate(each, _COMPARED_CONTEXT, _COMPARED_TOKENS, _TOP_TOKENS) for each in self._workload.batches
        ]
        return [self._likeliest(output) for run in runs for output in run.outputs]

    def _generate(self, batch: int, context: int, tokens: int, top: int | None = None) -> Run:
        return self._complete([random.Random(at).choices(self._tokens, k=context) for at in range(batch)], tokens, top)
