"""What both sides are asked to do, and the arguments that they start with."""

import math
import random
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from tilebook.cli.live import model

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

    def engine_arguments(self, config: model.Config) -> dict[str, Any]:
        batch, (prompts, prompt_tokens) = max(self.batches), self.prefill
        decoded = self.context + self.short_run(batch) + self.steps
        length = max(_LEAST_MODEL_LENGTH, decoded, prompt_tokens + 1)
        needs = (batch, decoded), (prompts, prompt_tokens + 1), (1, length)
        return _sized(config, length, needs) | {
            "max_num_seqs": max(batch, prompts),
            "max_num_batched_tokens": STEP_TOKENS,
            "compilation_config": {"cudagraph_capture_sizes": list(self.batches)},
        }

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

    def engine_arguments(self, config: model.Config) -> dict[str, Any]:
        length = max(_LEAST_MODEL_LENGTH, *(load.longest for load in self.loads))
        # Long and short requests average out, and most replies are unfinished, so the mean lengths are enough.
        needs = [(load.users, load.tokens_in + load.tokens_out) for load in self.loads]
        arguments = _sized(config, length, [*needs, (1, length)])
        if model.has_state(config):  # vLLM refuses to start without room for the states of that many
            arguments["max_num_seqs"] = max(load.users for load in self.loads)
        return arguments

    def tuned_tokens(self) -> list[int] | None:
        """None, for the default counts: a server's steps have every size."""
        return None


def _sized(config: model.Config, length: int, needs: Iterable[tuple[int, int]]) -> dict[str, Any]:
    """`needs` are the sequences that run together, and their tokens."""
    arguments = {
        "max_model_len": length,
        "kv_cache_memory_bytes": max(model.cache_bytes(config, *need) for need in needs),
        "gpu_memory_utilization": 0.1,  # beside a size for the cache, only what must be free at the start
        "enable_prefix_caching": False,
    }
    # Encoders would need the files of their processors.
    return arguments if model.text_section(config) is config else arguments | {"language_model_only": True}
