"""One vLLM engine, and the measurements that are taken of it."""

import math
import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import torch
from torch.profiler import ProfilerActivity, profile

from tilebook.cli.live.model import RacedModel, plain_tokens
from tilebook.cli.live.perplexity import Text, prompt_logprobs
from tilebook.cli.live.steps import Run, Stepper
from tilebook.cli.live.vllm import stand_ins
from tilebook.cli.live.vllm.stack import stack
from tilebook.cli.live.workload import Workload
from tilebook.client.engines.vllm import api

_PROFILED_STEPS = 8

_Kernels = list[tuple[str, float, float]]
"""Each one's name, start and end."""


class Engine(Stepper):
    def __init__(self, model: RacedModel, arguments: dict[str, Any], workload: Workload, *_: Path) -> None:
        # The engine must be in this process, where its steps are counted and its kernels are profiled.
        os.environ["VLLM_ENABLE_V1_MULTIPROCESSING"] = "0"
        self._workload, self._tokens, self._about = workload, plain_tokens(model.config), stack()
        llm_class = api.LLM  # imported before the clock starts
        if model.seeded:
            stand_ins.install(model.tp)
        began = time.perf_counter()
        self._llm = llm_class(str(model.folder), **arguments)
        self._about["start_s"] = time.perf_counter() - began
        self._steps = 0
        self._before_step: dict[int, Callable[[], None]] = {}
        step = self._llm.llm_engine.step

        def counted_step() -> Any:
            if action := self._before_step.pop(self._steps, None):
                torch.cuda.synchronize()  # the host runs a step ahead of the GPU
                action()
            self._steps += 1
            return step()

        self._llm.llm_engine.step = counted_step

    def about(self) -> dict[str, Any]:
        return self._about

    def text_logprobs(self, text: Text) -> list[float]:
        passages = text.passages(self._llm.get_tokenizer().encode(text.content))
        prompts = [{"prompt_token_ids": passage} for passage in passages]
        sampling = api.SamplingParams(temperature=0, max_tokens=1, prompt_logprobs=0, detokenize=False)
        return prompt_logprobs(self._llm.generate(prompts, sampling, use_tqdm=False))

    def prefill_gpu_ms(self) -> float:
        return busy_us(kernel[1:] for kernel in self._prefill_kernels()) / 1e3

    def decode_gpu_us(self, batch: int) -> float:
        return busy_us(kernel[1:] for kernel in self._step_kernels(batch)) / _PROFILED_STEPS

    def profile(self) -> dict[str, dict[str, tuple[float, float]]]:
        """The calls and microseconds of each kernel, in one step of each batch and in the prefill."""
        batches = self._workload.batches
        steps = {f"batch {batch}": _totals(self._step_kernels(batch), _PROFILED_STEPS) for batch in batches}
        return steps | {"prefill": _totals(self._prefill_kernels(), 1)}

    def _complete(self, prompts: list[list[int]], tokens: int, top: int | None) -> Run:
        sampling = api.SamplingParams(temperature=0, max_tokens=tokens, ignore_eos=True, detokenize=False, logprobs=top)
        steps, began = self._steps, time.perf_counter()
        outputs = self._llm.generate([{"prompt_token_ids": each} for each in prompts], sampling, use_tqdm=False)
        return Run(time.perf_counter() - began, outputs, self._steps - steps)

    def _likeliest(self, output: Any) -> list[dict[int, float]]:
        return [
            {int(token): float(top[token].logprob) for token in (chosen, *top)}
            for chosen, top in zip(output.outputs[0].token_ids, output.outputs[0].logprobs, strict=True)
        ]

    def _prefill_kernels(self) -> _Kernels:
        with profile(activities=[ProfilerActivity.CUDA]) as profiler:
            self._generate(*self._workload.prefill, 1)
        return _kernels_of(profiler)

    def _step_kernels(self, batch: int) -> _Kernels:
        """Of some steps in which the whole batch decodes."""
        profiler, lead = profile(activities=[ProfilerActivity.CUDA]), self._workload.short_run(batch)
        first = self._steps + lead - 1
        self._before_step = {first: profiler.start, first + _PROFILED_STEPS: profiler.stop}
        self._generate(batch, self._workload.context, lead + _PROFILED_STEPS)
        return _kernels_of(profiler)


def _kernels_of(profiler: Any) -> _Kernels:
    return [
        (event.key, event.time_range.start, event.time_range.end)
        for event in profiler.events()
        if event.device_type.name == "CUDA" and not event.is_user_annotation
    ]


def _totals(kernels: _Kernels, steps: int) -> dict[str, tuple[float, float]]:
    times = defaultdict(list)
    for name, start, end in kernels:
        times[name].append(end - start)
    return {name: (len(each) / steps, sum(each) / steps) for name, each in times.items()}


def busy_us(spans: Iterable[tuple[float, float]]) -> float:
    """The time in which any kernel runs. A sum would count twice where PDL or a second stream lets two overlap."""
    total, reached = 0.0, -math.inf
    for start, end in sorted(spans):
        total += max(0, end - max(start, reached))
        reached = max(reached, end)
    return total
