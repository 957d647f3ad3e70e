"""What a race's figures depend on in the installed software."""

import os
from importlib import import_module
from pathlib import Path
from typing import Any

from tilebook.client.engines.vllm import api


def stack() -> dict[str, Any]:
    """The versions, and what decides how long DeepGEMM delays a start. Ask before the start, which fills its cache."""
    envs = api.envs
    cache = Path(os.environ.get("DG_JIT_CACHE_DIR") or Path(envs.VLLM_CACHE_ROOT, "deep_gemm"))
    return {name: str(import_module(name).__version__) for name in ("vllm", "torch", "triton")} | {
        "deep_gemm_warmup": envs.VLLM_DEEP_GEMM_WARMUP,
        "deep_gemm_cached": sum(1 for _ in cache.rglob("*.cubin")),
    }
