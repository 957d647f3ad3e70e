"""What a race's figures depend on in the installed software."""

import os
from importlib import import_module
from pathlib import Path
from typing import Any

from tilebook.client.engines.vllm import api


def stack() -> dict[str, Any]:
    """The versions, and what decides how long DeepGEMM delays a start. Ask before the start, which fills its cache."""
    envs = api.envs
    # vLLM names a folder of its own, but DeepGEMM may have started by then, with its default.
    given = os.environ.get("DG_JIT_CACHE_DIR")
    caches = [Path(given)] if given else [Path(envs.VLLM_CACHE_ROOT, "deep_gemm"), Path.home() / ".dj"]
    return {name: str(import_module(name).__version__) for name in ("vllm", "torch", "triton")} | {
        "deep_gemm_warmup": envs.VLLM_DEEP_GEMM_WARMUP,
        "deep_gemm_cached": sum(1 for cache in caches for _ in cache.rglob("*.cubin")),
    }
