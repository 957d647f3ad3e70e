"""Autotuned GPU kernels for LLM serving."""

import importlib
from typing import TYPE_CHECKING

from tilebook.kernels.errors import InputError, TilebookError
from tilebook.version import __version__ as __version__

if TYPE_CHECKING:
    from tilebook.client.autotune import share_autotune
    from tilebook.client.engines.transformers import accelerate
    from tilebook.client.ops.attention import CausalAttention, matmul_fp16, softmax, transpose
    from tilebook.client.ops.decode import decode_attention, decode_workspace
    from tilebook.client.ops.experts import fp8_experts, fused_experts
    from tilebook.client.ops.gemm import fp8_gemm, fp8_gemm_contiguous, fp8_gemm_masked
    from tilebook.client.ops.linears import bf16_gemm, fp8_gemm_rowwise
    from tilebook.client.ops.norms import (
        add_layer_norm,
        add_layer_norm_quantize,
        add_rms_norm,
        add_rms_norm_quantize,
        layer_norm,
        layer_norm_quantize,
        rms_norm,
        rms_norm_quantize,
        silu_mul_quantize,
    )
    from tilebook.client.ops.quantize import quantize, quantize_rowwise
    from tilebook.client.remote.http import Client, ServiceError
    from tilebook.client.runtime.session import refresh, status, use
    from tilebook.kernels.experts.activation import Activation
    from tilebook.kernels.experts.repack import repack_experts
    from tilebook.kernels.experts.weights import ExpertWeights
    from tilebook.kernels.rows.quantize_reference import quantize_weights
    from tilebook.tuner.plans import load_config

__all__ = [
    "Activation",
    "CausalAttention",
    "Client",
    "ExpertWeights",
    "InputError",
    "ServiceError",
    "TilebookError",
    "accelerate",
    "add_layer_norm",
    "add_layer_norm_quantize",
    "add_rms_norm",
    "add_rms_norm_quantize",
    "bf16_gemm",
    "decode_attention",
    "decode_workspace",
    "fp8_experts",
    "fp8_gemm",
    "fp8_gemm_contiguous",
    "fp8_gemm_masked",
    "fp8_gemm_rowwise",
    "fused_experts",
    "layer_norm",
    "layer_norm_quantize",
    "load_config",
    "matmul_fp16",
    "quantize",
    "quantize_rowwise",
    "quantize_weights",
    "refresh",
    "repack_experts",
    "rms_norm",
    "rms_norm_quantize",
    "share_autotune",
    "silu_mul_quantize",
    "softmax",
    "status",
    "transpose",
    "use",
]

# Every process that Tilebook starts imports this package, so a name that needs a large library loads on first use.
_MODULES = {
    "tilebook.client.autotune": ("share_autotune",),
    "tilebook.client.ops.attention": ("CausalAttention", "matmul_fp16", "softmax", "transpose"),
    "tilebook.client.engines.transformers": ("accelerate",),
    "tilebook.client.ops.decode": ("decode_attention", "decode_workspace"),
    "tilebook.client.ops.experts": ("fp8_experts", "fused_experts"),
    "tilebook.client.ops.gemm": ("fp8_gemm", "fp8_gemm_contiguous", "fp8_gemm_masked"),
    "tilebook.client.remote.http": ("Client", "ServiceError"),
    "tilebook.client.ops.norms": (
        "add_layer_norm",
        "add_layer_norm_quantize",
        "add_rms_norm",
        "add_rms_norm_quantize",
        "layer_norm",
        "layer_norm_quantize",
        "rms_norm",
        "rms_norm_quantize",
        "silu_mul_quantize",
    ),
    "tilebook.client.ops.linears": ("bf16_gemm", "fp8_gemm_rowwise"),
    "tilebook.client.ops.quantize": ("quantize", "quantize_rowwise"),
    "tilebook.client.runtime.session": ("refresh", "status", "use"),
    "tilebook.kernels.experts.activation": ("Activation",),
    "tilebook.kernels.experts.repack": ("repack_experts",),
    "tilebook.kernels.experts.weights": ("ExpertWeights",),
    "tilebook.kernels.rows.quantize_reference": ("quantize_weights",),
    "tilebook.tuner.plans": ("load_config",),
}
_LAZY = {name: module for module, names in _MODULES.items() for name in names}

if not TYPE_CHECKING:  # a type checker that saw this would accept any misspelt name

    def __getattr__(name: str) -> object:
        if name not in _LAZY:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        if name == "use":  # a saved `torch.export` program can load only once its ops are defined
            for module in _MODULES:
                if module.startswith("tilebook.client.ops."):
                    importlib.import_module(module)
        globals()[name] = value = getattr(importlib.import_module(_LAZY[name]), name)
        return value
