"""What both sides are asked to do."""

import math
import random
from dataclasses import dataclass
from typing import NamedTuple

STEP_TOKENS = 4096
"""The most tokens in one of the engine's steps."""

_SHORT_RUN = 16
_LEAST_MODEL_LENGTH = 2048
_SPREAD = 0.25


@dataclass(frozen=True)
class Workload:
    batches: tuple[int, ...]
    context: int
    steps: int
    rounds: int
    prefill: tuple[int, int]
    """Prompts, and the tokens of each."""
    profile: bool

    def short_run(self, batch: int) -> int:
        """Enough tokens that the first sequence still runs when the last one's prompt has been read.

        Only then is each further token one more step of the whole batch.
        """
        return max(_SHORT_RUN, math.ceil(batch * self.context / (STEP_TOKENS - batch)) + 4)

    @property
    def length(self) -> int:
        """The context that the engine needs."""
        return max(_LEAST_MODEL_LENGTH, self._decoded, self.prefill[1] + 1)

    @property
    def needs(self) -> list[tuple[int, int]]:
        """The sequences that run together, and their tokens."""
        return [(max(self.batches), self._decoded), (self.prefill[0], self.prefill[1] + 1), (1, self.length)]

    @property
    def _decoded(self) -> int:
        return self.context + self.short_run(max(self.batches)) + self.steps

    def tuned_tokens(self) -> list[int] | None:
        return sorted({*self.batches, min(math.prod(self.prefill), STEP_TOKENS)})


class Load(NamedTuple):
    """Each user sends a request as soon as the last is answered. The lengths are means."""

    users: int
    requests: int
    tokens_in: int
    tokens_out: int

    def __str__(self) -> str:
        return f"{self.users} user{'s' * (self.users > 1)}, {self.tokens_in:,} in, {self.tokens_out:,} out"

    @property
    def longest(self) -> int:
        return sum(math.ceil(mean * (1 + _SPREAD)) for mean in (self.tokens_in, self.tokens_out))

    def draw(self, tokens: range) -> list[tuple[list[int], int]]:
        """Each request's prompt and the length of its reply. Lengths vary, so that prefills and decodes mix."""
        generator = random.Random(0)

        def length(mean: int) -> int:
            return round(mean * generator.uniform(1 - _SPREAD, 1 + _SPREAD))

        drawn = [
            (generator.choices(tokens, k=length(self.tokens_in)), length(self.tokens_out)) for _ in range(self.requests)
        ]
        return drawn[::-1]


DEFAULT_LOADS = Load(1, 3, 1024, 256), Load(16, 48, 1024, 256), Load(60, 180, 1024, 256), Load(8, 16, 8192, 256)


@dataclass(frozen=True)
class Traffic:
    """The workload of two servers."""

    loads: tuple[Load, ...]
    rounds: int

    @property
    def length(self) -> int:
        return max(_LEAST_MODEL_LENGTH, *(load.longest for load in self.loads))

    @property
    def needs(self) -> list[tuple[int, int]]:
        """Long and short requests average out, and most replies are unfinished, so the mean lengths are enough."""
        return [*((load.users, load.tokens_in + load.tokens_out) for load in self.loads), (1, self.length)]

    def tuned_tokens(self) -> list[int] | None:
        """None, for the default counts: a server's steps have every size."""
        return None
