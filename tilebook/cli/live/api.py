"""Every name that the race takes from vLLM. Each is imported when it is first used, so that a mode fails alone."""

import os
import pkgutil
from importlib import import_module
from pathlib import Path
from typing import Any

_LAYERS, _PASSES = "vllm.model_executor.layers", "vllm.compilation.passes"

NAMES = {
    "LLM": "vllm:LLM",
    "SamplingParams": "vllm:SamplingParams",
    "envs": "vllm.envs",
    # Seeded weights.
    "register_model_loader": "vllm.model_executor.model_loader:register_model_loader",
    "DummyModelLoader": "vllm.model_executor.model_loader.dummy_loader:DummyModelLoader",
    # The client of `vllm bench serve`.
    "benchmark": "vllm.benchmarks.serve:benchmark",
    "TaskType": "vllm.benchmarks.serve:TaskType",
    "SampleRequest": "vllm.benchmarks.serve:SampleRequest",
    # One rank of several.
    "get_tp_group": "vllm.distributed:get_tp_group",
    "PassConfig": "vllm.config:PassConfig",
    "PostGradPassManager": f"{_PASSES}.pass_manager:PostGradPassManager",
    "InductorPass": f"{_PASSES}.inductor_pass:InductorPass",
    "all_reduce_fusion": f"{_PASSES}.fusion.allreduce_rms_fusion",
    "RowParallelLinear": f"{_LAYERS}.linear:RowParallelLinear",
    "VocabParallelEmbedding": f"{_LAYERS}.vocab_parallel_embedding:VocabParallelEmbedding",
    "MoERunner": f"{_LAYERS}.fused_moe.runner.moe_runner:MoERunner",
}
SERVE = "-m", "vllm.entrypoints.cli.main", "serve"


def __getattr__(name: str) -> Any:
    if name not in NAMES:
        raise AttributeError(name)
    globals()[name] = found = pkgutil.resolve_name(NAMES[name])
    return found


def stack() -> dict[str, Any]:
    """The versions, and what decides how long DeepGEMM delays a start. Ask before the start, which fills its cache."""
    envs = __getattr__("envs")
    cache = Path(os.environ.get("DG_JIT_CACHE_DIR") or Path(envs.VLLM_CACHE_ROOT, "deep_gemm"))
    return {name: str(import_module(name).__version__) for name in ("vllm", "torch", "triton")} | {
        "deep_gemm_warmup": envs.VLLM_DEEP_GEMM_WARMUP,
        "deep_gemm_cached": sum(1 for _ in cache.rglob("*.cubin")),
    }
