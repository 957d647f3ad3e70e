"""How a race starts each engine: its classes, its environment and its arguments. This imports neither engine."""

import math
import os
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from tilebook.cli.live import model
from tilebook.cli.live.workload import STEP_TOKENS, Traffic, Workload
from tilebook.kernels.errors import InputError

Arguments = dict[str, Any]

_SERVER_ARGUMENTS = "model", "model_path", "served_model_name", "host", "port", "uds", "api_key"
_PARALLEL_ARGUMENTS = (
    *("tensor_parallel_size", "pipeline_parallel_size", "data_parallel_size"),
    *("tp_size", "pp_size", "dp_size"),
)
_PAGE_MULTIPLE = 256  # SGLang rounds its KV cache down to whole pages


class Engine(NamedTuple):
    name: str
    """Of its package."""
    title: str
    stepper: str
    server: str
    """The classes that run a `Workload` and a `Traffic` in a `Side`."""
    sized: Callable[[Workload | Traffic, model.Config], Arguments]
    defaults: Mapping[str, str]
    forced: Mapping[str, str]
    """Variables that the operator's environment may and may not change."""
    lacks: tuple[str, ...] = ()
    """The command's flags that do not work with it."""

    def arguments(
        self, workload: Workload | Traffic, config: model.Config, extras: Arguments, *, seeded: bool, tp: int
    ) -> Arguments:
        for name in extras.keys() & _PARALLEL_ARGUMENTS:
            hint = ", and --tp gives one rank's sizes" * ("tp" not in self.lacks)
            raise InputError("engine", f"{name} cannot change: the race is on one GPU{hint}")
        for name in extras.keys() & {*_SERVER_ARGUMENTS, *["load_format"] * seeded}:
            raise InputError("engine", f"{name} cannot change: the race sets it")
        arguments = self.sized(workload, config) | ({"load_format": "dummy"} if seeded else {})
        if self is SGLANG:  # the switches that we set have no `--no-` form
            undone = {name for name, value in extras.items() if value is False and arguments.get(name) is True}
            return {name: value for name, value in _merged(arguments, extras).items() if name not in undone}
        if seeded and isinstance(workload, Workload):
            arguments["skip_tokenizer_init"] = True
        if tp > 1:  # vLLM's default for a real rank on Hopper
            fuses = os.environ.get("VLLM_BATCH_INVARIANT", "0") == "0"
            arguments = _merged(arguments, {"compilation_config": {"pass_config": {"fuse_allreduce_rms": fuses}}})
        return _merged(arguments, extras)


def _vllm_sized(workload: Workload | Traffic, config: model.Config) -> Arguments:
    arguments: Arguments = {
        "max_model_len": workload.length,
        "kv_cache_memory_bytes": max(model.cache_bytes(config, *need) for need in workload.needs),
        "gpu_memory_utilization": 0.1,  # beside a size for the cache, only what must be free at the start
        "enable_prefix_caching": False,
    }
    if model.text_section(config) is not config:  # encoders would need the files of their processors
        arguments["language_model_only"] = True
    if isinstance(workload, Workload):
        arguments["max_num_batched_tokens"] = STEP_TOKENS
        arguments["compilation_config"] = {"cudagraph_capture_sizes": list(workload.batches)}
    return arguments | _most_sequences("max_num_seqs", workload, config)


def _sglang_sized(workload: Workload | Traffic, config: model.Config) -> Arguments:
    tokens = max((sequences + 1) * tokens for sequences, tokens in workload.needs)
    arguments: Arguments = {
        # SGLang keeps the last few tokens of its context free.
        "context_length": int(min(workload.length + _PAGE_MULTIPLE, model.max_context(config))),
        # With room for the longest requests to meet, since it admits one only if its whole reply is likely to fit.
        "max_total_tokens": math.ceil(1.25 * tokens / _PAGE_MULTIPLE) * _PAGE_MULTIPLE,
        "mem_fraction_static": 0.95,  # beside a size for the cache, only a limit
        "disable_radix_cache": True,
    }
    if isinstance(workload, Workload):
        arguments["chunked_prefill_size"] = STEP_TOKENS
    return arguments | _most_sequences("max_running_requests", workload, config)


def _most_sequences(name: str, workload: Workload | Traffic, config: model.Config) -> Arguments:
    """A server keeps its default, unless that would need room for too many sequences' states."""
    is_set = isinstance(workload, Workload) or model.has_state(config)
    return {name: max(sequences for sequences, _ in workload.needs)} if is_set else {}


def _merged(ours: Arguments, extras: Arguments) -> Arguments:
    return ours | {
        name: _merged(ours[name], value) if isinstance(value, dict) and isinstance(ours.get(name), dict) else value
        for name, value in extras.items()
    }


VLLM = Engine(
    name="vllm",
    title="vLLM",
    stepper=f"{__package__}.vllm.engine:Engine",
    server=f"{__package__}.vllm.server:Server",
    sized=_vllm_sized,
    # Greedy sampling never runs FlashInfer's sampler, which needs nvcc.
    defaults={"VLLM_USE_FLASHINFER_SAMPLER": "0", "VLLM_HOST_IP": "127.0.0.1"},
    forced={"VLLM_NO_USAGE_STATS": "1"},
)
SGLANG = Engine(
    name="sglang",
    title="SGLang",
    stepper=f"{__package__}.sglang:Engine",
    server=f"{__package__}.sglang:Server",
    sized=_sglang_sized,
    defaults={"SGLANG_HOST_IP": "127.0.0.1"},
    forced={"SGLANG_ENABLE_HEALTH_ENDPOINT_GENERATION": "0"},  # with which /health takes over a second
    lacks=("tp", "yardstick", "profile"),
)
ENGINES = {engine.name: engine for engine in (VLLM, SGLANG)}
