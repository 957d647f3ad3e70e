"""What both engines are asked to do, and the arguments that they start with."""

import math
from dataclasses import dataclass
from typing import Any

from tilebook.cli.live import model

STEP_TOKENS = 4096
"""The most tokens in one of the engine's steps."""

_SHORT_RUN = 16
_LEAST_MODEL_LENGTH = 2048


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
        arguments = {
            "load_format": "dummy",
            "skip_tokenizer_init": True,
            "max_model_len": length,
            "max_num_seqs": max(batch, prompts),
            "max_num_batched_tokens": STEP_TOKENS,
            "kv_cache_memory_bytes": max(model.cache_bytes(config, *need) for need in needs),
            "gpu_memory_utilization": 0.1,  # beside a size for the cache, only what must be free at the start
            "enable_prefix_caching": False,
            "compilation_config": {"cudagraph_capture_sizes": list(self.batches)},
        }
        # Encoders would need the files of their processors.
        return arguments if model.text_section(config) is config else arguments | {"language_model_only": True}
