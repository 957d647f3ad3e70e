"""Our bf16 GEMM for vLLM's unquantised linears, routers and output heads.

It takes the place of the call of cuBLAS in a layer's method. The layer keeps its class, its method and its weight, so
LoRA, tied embeddings and reloads work as they did.
"""

from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_compiling
from torch.nn import Module

from tilebook.client.engines.vllm import api
from tilebook.client.engines.vllm.platform import offloaded_reason, unsupported_mode_reason
from tilebook.client.ops.linears import linear, linear_op
from tilebook.client.runtime import custom_ops
from tilebook.kernels.formats import BF16
from tilebook.kernels.tensors import dtype_name
from tilebook.tuner.ops import invariance
from tilebook.tuner.ops.eligibility import Linear

_FORWARDS = {
    each.forward for each in (api.ColumnParallelLinear, api.RowParallelLinear, api.ReplicatedLinear, api.GateLinear)
}


def is_unquantized(layer: Any) -> bool:
    return isinstance(layer.quant_method, api.UnquantizedLinearMethod | api.UnquantizedEmbeddingMethod)


def heads(model: Module) -> list[Module]:
    """A model with tied embeddings may have no head, and multiply by its embedding layer instead."""
    embeddings = [layer for layer in model.modules() if isinstance(layer, api.VocabParallelEmbedding)]
    if own := [layer for layer in embeddings if isinstance(layer, api.ParallelLMHead)]:
        return own
    return embeddings[:1] if any(isinstance(layer, api.LogitsProcessor) for layer in model.modules()) else []


def form_of(model: Module, name: str, layer: Any) -> Linear | str:
    """A loaded, unquantised layer as our kernel sees it, or why it is not on that."""
    if invariance.is_on():
        return "it is unquantised, and vLLM has a batch-invariant GEMM for that"
    if any(f"{name}.".startswith(f"{tower}.") for tower in getattr(model, api.TOWERS, ())):
        return "it is in an image or audio encoder, whose batches are too large for our bf16 GEMM"
    if reason := unsupported_mode_reason() or _unsupported_method_reason(layer) or _unsupported_layer_reason(layer):
        return reason
    n, k = layer.weight.shape
    form = Linear(n, k, BF16, dtype=dtype_name(layer.weight.dtype))
    return form.unsupported_reason() or offloaded_reason(layer.weight) or form


def attach(layer: Any) -> None:
    method = layer.quant_method
    if type(method) is api.UnquantizedEmbeddingMethod:
        method.apply = _apply_head
    elif type(layer).__name__ == api.FP32_SUBCLASS:
        layer.forward = lambda x: _multiply_to_fp32(layer, x, layer.weight)
    elif method._gemm_impl is api.cublas_gemm:
        plain = _multiply_to_fp32 if getattr(layer, "allow_cublas_router_gemm", False) else _multiply
        method._gemm_impl = _multiply_latent if getattr(layer, api.LATENT_FLAG, False) else plain
        vars(layer).update({flag: False for flag in api.SHORTCUT_FLAGS if hasattr(layer, flag)})


def _unsupported_method_reason(layer: Any) -> str | None:
    method = layer.quant_method
    if type(method) is api.UnquantizedEmbeddingMethod:
        return None
    if type(method) is not api.UnquantizedLinearMethod and type(method).__name__ not in api.LOW_LATENCY_METHODS:
        return f"its method is {type(method).__name__}"
    is_cublas = method._gemm_impl in (api.cublas_gemm, _multiply, _multiply_to_fp32, _multiply_latent)
    return None if is_cublas else "--linear-backend has chosen its kernel"


def _unsupported_layer_reason(layer: Any) -> str | None:
    weight = getattr(layer, "weight", None)  # a model may drop one that it has merged into another
    if weight is None or weight.dim() != 2 or not weight.is_contiguous() or getattr(layer, "is_bmm", False):
        return "the model multiplies by its weight itself"
    if getattr(layer, api.OWN_KERNEL_FLAG, False):
        return "vLLM has a small-batch kernel for its sizes"
    if isinstance(layer, api.VocabParallelEmbedding):
        config = api.get_config()
        is_own_dtype = not (config and config.model_config) or config.model_config.head_dtype == weight.dtype
        return None if is_own_dtype else "head_dtype is set"
    is_plain = type(layer).forward in _FORWARDS or type(layer).__name__ in (api.PLAIN_SUBCLASS, api.FP32_SUBCLASS)
    return None if is_plain else f"{type(layer).__name__} has a forward of its own"


def _multiply(layer: Any, x: Tensor, weight: Tensor, bias: Tensor | None = None, fp32_out: bool = False) -> Tensor:
    if x.dtype != torch.bfloat16:  # as under autocast
        return torch.nn.functional.linear(x, weight, bias)
    out: Tensor = (linear_op if is_compiling() else linear)(x, weight, bias, fp32_out)
    return out


def _multiply_to_fp32(layer: Any, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return _multiply(layer, x, weight, bias, fp32_out=True)


def _multiply_latent(layer: Any, x: Tensor, weight: Tensor, bias: None = None) -> Tensor:
    out: Tensor = (_latent_op if is_compiling() else _latent)(x, weight)
    return out


def _latent(x: Tensor, weight: Tensor) -> Any:
    """Behind an all-reduce, our GEMM cannot fetch its weights early, and vLLM's small-batch kernel is faster."""
    if len(x) <= api.LATENT_TOKENS:
        return getattr(torch.ops.vllm, api.LATENT_OP)(x, weight)
    return linear(x, weight, None, False)


def _apply_head(layer: Any, x: Tensor, bias: Tensor | None = None) -> Tensor:
    return _multiply(layer, x, layer.weight, bias)


_latent_op = custom_ops.define(
    "latent(Tensor x, Tensor weight) -> Tensor", _latent, lambda x, weight: x.new_empty(x.shape[0], weight.shape[0])
)
