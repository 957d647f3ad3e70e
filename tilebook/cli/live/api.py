"""Every name that the race takes from vLLM. Each is imported when it is first used, so that a mode fails alone."""

import os
from importlib import import_module
from pathlib import Path
from typing import Any

from tilebook.client.engines.names import Name

_LAYERS, _PASSES = "vllm.model_executor.layers", "vllm.compilation.passes"

NAMES = {
    "LLM": Name("vllm:LLM"),
    "SamplingParams": Name("vllm:SamplingParams"),
    "envs": Name("vllm.envs"),
    # Seeded weights.
    "register_model_loader": Name("vllm.model_executor.model_loader:register_model_loader"),
    "DummyModelLoader": Name("vllm.model_executor.model_loader.dummy_loader:DummyModelLoader"),
    # The client of `vllm bench serve`.
    "benchmark": Name("vllm.benchmarks.serve:benchmark"),
    "TaskType": Name("vllm.benchmarks.serve:TaskType"),
    "SampleRequest": Name("vllm.benchmarks.serve:SampleRequest"),
    # One rank of several.
    "get_tp_group": Name("vllm.distributed:get_tp_group"),
    "PassConfig": Name("vllm.config:PassConfig", has="flashinfer_max_size default_fi_allreduce_fusion_max_size_mb"),
    "PostGradPassManager": Name(f"{_PASSES}.pass_manager:PostGradPassManager"),
    "InductorPass": Name(f"{_PASSES}.inductor_pass:InductorPass"),
    "all_reduce_fusion": Name(
        f"{_PASSES}.fusion.allreduce_rms_fusion",
        has="tensor_model_parallel_all_reduce get_tensor_model_parallel_world_size flashinfer_comm",
    ),
    "RowParallelLinear": Name(f"{_LAYERS}.linear:RowParallelLinear"),
    "VocabParallelEmbedding": Name(f"{_LAYERS}.vocab_parallel_embedding:VocabParallelEmbedding"),
    "MoERunner": Name(f"{_LAYERS}.fused_moe.runner.moe_runner:MoERunner", has="moe_config _maybe_reduce_final_output"),
}
SERVE = "-m", "vllm.entrypoints.cli.main", "serve"


def __getattr__(name: str) -> Any:
    if name not in NAMES:
        raise AttributeError(name)
    if trouble := NAMES[name].missing():
        raise ImportError(trouble)
    globals()[name] = found = NAMES[name].get()
    return found


def stack() -> dict[str, Any]:
    """The versions, and what decides how long DeepGEMM delays a start. Ask before the start, which fills its cache."""
    envs = __getattr__("envs")
    cache = Path(os.environ.get("DG_JIT_CACHE_DIR") or Path(envs.VLLM_CACHE_ROOT, "deep_gemm"))
    return {name: str(import_module(name).__version__) for name in ("vllm", "torch", "triton")} | {
        "deep_gemm_warmup": envs.VLLM_DEEP_GEMM_WARMUP,
        "deep_gemm_cached": sum(1 for _ in cache.rglob("*.cubin")),
    }
