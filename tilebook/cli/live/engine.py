"""One vLLM engine, and the measurements that are taken of it. This runs in the child process of a `Side`."""

import math
import random
import time
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

import torch
from torch.profiler import ProfilerActivity, profile
from vllm import LLM, SamplingParams, __version__
from vllm.model_executor.model_loader import register_model_loader
from vllm.model_executor.model_loader.dummy_loader import DummyModelLoader

from tilebook.cli.live.model import Config, vocabulary
from tilebook.cli.live.weights import seed_weights, zero_centred
from tilebook.cli.live.workload import Workload

_TOP_TOKENS = 5
_COMPARED_CONTEXT, _COMPARED_TOKENS = 32, 8
_PROFILED_CONTEXT, _PROFILED_STEPS = 8, 4


@register_model_loader("dummy")  # some models look for this very name
class SeededLoader(DummyModelLoader):  # type: ignore[misc]
    """Seeds where a checkpoint would be read, so that whatever either side derives from the weights follows them."""

    def load_weights(self, model: torch.nn.Module, model_config: Any) -> None:
        around_zero = zero_centred(model)
        super().load_weights(model, model_config)
        seed_weights(model, around_zero)


class _Run(NamedTuple):
    seconds: float
    steps: int
    outputs: list[Any]


class Engine:
    def __init__(self, folder: str, arguments: dict[str, Any], config: Config, workload: Workload) -> None:
        self._workload, size = workload, vocabulary(config)
        self._tokens = range(min(1000, size // 2), min(30_000, size))  # clear of special tokens
        began = time.perf_counter()
        self._llm = LLM(folder, **arguments)
        self._start_s = time.perf_counter() - began
        self._steps = 0
        step = self._llm.llm_engine.step

        def counted_step() -> Any:
            self._steps += 1
            return step()

        self._llm.llm_engine.step = counted_step

    def warm_up(self) -> None:
        for batch in self._workload.batches:
            self._generate(batch, self._workload.context, self._workload.short_run(batch))
        self._generate(*self._workload.prefill, 1)

    def about(self) -> dict[str, Any]:
        return {"vllm": __version__, "torch": str(torch.__version__), "start_s": self._start_s}

    def decode(self, batch: int) -> tuple[float, int]:
        """Microseconds for a step, as the difference of two runs, and how many more steps the longer one took."""
        context, tokens, steps = self._workload.context, self._workload.short_run(batch), self._workload.steps
        short, long = self._generate(batch, context, tokens), self._generate(batch, context, tokens + steps)
        return (long.seconds - short.seconds) / steps * 1e6, long.steps - short.steps

    def prefill_ms(self) -> float:
        return self._generate(*self._workload.prefill, 1).seconds * 1e3

    def prefill_gpu_ms(self) -> float:
        return busy_us((start, end) for _, start, end in self._kernels(*self._workload.prefill, 1)) / 1e3

    def logprobs(self) -> list[list[dict[int, float]]]:
        """For each sequence of each batch and each of its steps, the likeliest tokens, with the chosen one first."""
        runs = [
            self._generate(batch, _COMPARED_CONTEXT, _COMPARED_TOKENS, logprobs=_TOP_TOKENS)
            for batch in self._workload.batches
        ]
        return [
            [
                {int(token): float(top[token].logprob) for token in (chosen, *top)}
                for chosen, top in zip(output.outputs[0].token_ids, output.outputs[0].logprobs, strict=True)
            ]
            for run in runs
            for output in run.outputs
        ]

    def profile(self) -> dict[str, dict[str, tuple[float, float]]]:
        """The calls and microseconds of each kernel, in one step of each batch and in the prefill."""
        profiles = {}
        for batch in self._workload.batches:
            short, long = (self._totals(batch, _PROFILED_CONTEXT, 2 + more) for more in (0, _PROFILED_STEPS))
            profiles[f"batch {batch}"] = {
                name: ((calls - short[name][0]) / _PROFILED_STEPS, (us - short[name][1]) / _PROFILED_STEPS)
                for name, (calls, us) in long.items()
                if calls > short[name][0]
            }
        return profiles | {"prefill": dict(self._totals(*self._workload.prefill, 1))}

    def _generate(self, batch: int, context: int, tokens: int, **options: Any) -> _Run:
        prompts = [{"prompt_token_ids": random.Random(at).choices(self._tokens, k=context)} for at in range(batch)]
        sampling = SamplingParams(temperature=0, max_tokens=tokens, ignore_eos=True, detokenize=False, **options)
        steps, began = self._steps, time.perf_counter()
        outputs = self._llm.generate(prompts, sampling, use_tqdm=False)
        return _Run(time.perf_counter() - began, self._steps - steps, outputs)

    def _kernels(self, batch: int, context: int, tokens: int) -> list[tuple[str, float, float]]:
        with profile(activities=[ProfilerActivity.CUDA]) as profiler:
            self._generate(batch, context, tokens)
        return [
            (event.key, event.time_range.start, event.time_range.end)
            for event in profiler.events()
            if event.device_type.name == "CUDA" and not event.is_user_annotation
        ]

    def _totals(self, batch: int, context: int, tokens: int) -> defaultdict[str, tuple[float, float]]:
        totals: defaultdict[str, tuple[float, float]] = defaultdict(lambda: (0, 0))
        for name, start, end in self._kernels(batch, context, tokens):
            calls, us = totals[name]
            totals[name] = calls + 1, us + end - start
        return totals


def busy_us(spans: Iterable[tuple[float, float]]) -> float:
    """The time in which any kernel runs. A sum would count twice where PDL or a second stream lets two overlap."""
    total, reached = 0.0, -math.inf
    for start, end in sorted(spans):
        total += max(0, end - max(start, reached))
        reached = max(reached, end)
    return total
