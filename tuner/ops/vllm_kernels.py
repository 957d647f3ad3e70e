"""vLLM's kernels, for the workloads that race ours against them. Only a timer's process imports this."""

import functools
import importlib
import importlib.util
from typing import Any


@functools.cache
def module(name: str = "_custom_ops") -> Any:
    """One of vLLM's modules, or None where vLLM is not installed."""
    return importlib.import_module(f"vllm.{name}") if importlib.util.find_spec("vllm") else None
