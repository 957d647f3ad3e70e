"""Autotuned GPU kernels for LLM serving."""

import importlib
from typing import TYPE_CHECKING

from tilebook.kernels.errors import InputError, TilebookError

if TYPE_CHECKING:
    from tilebook.client.gemm import fp8_gemm, fp8_gemm_contiguous, fp8_gemm_masked, quantize
    from tilebook.client.http import Client
    from tilebook.kernels.quantize.reference import quantize_weights

__all__ = [
    "Client",
    "InputError",
    "TilebookError",
    "fp8_gemm",
    "fp8_gemm_contiguous",
    "fp8_gemm_masked",
    "quantize",
    "quantize_weights",
]

# Every process that Tilebook starts imports this package, so a name that needs a large library loads on first use.
_LAZY = {
    "Client": "tilebook.client.http",
    **dict.fromkeys(("fp8_gemm", "fp8_gemm_contiguous", "fp8_gemm_masked", "quantize"), "tilebook.client.gemm"),
    "quantize_weights": "tilebook.kernels.quantize.reference",
}

if not TYPE_CHECKING:  # a type checker that saw this would accept any misspelt name

    def __getattr__(name: str) -> object:
        if name not in _LAZY:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = value = getattr(importlib.import_module(_LAZY[name]), name)
        return value
