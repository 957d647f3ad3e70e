"""Our GEMMs as kernels for vLLM's fp8 linears: one for block scales, and one for a tensor's or its channels'."""

from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_compiling

from tilebook.client.engines import activation_cache
from tilebook.client.engines.linear import fp8_linear
from tilebook.client.engines.vllm.api import (
    BLOCK_KERNELS,
    DYNAMIC_TOKEN,
    ROWWISE_KERNELS,
    STATIC_CHANNEL,
    STATIC_TENSOR,
    STATIC_TOKEN,
    BlockKernel,
    CutlassKernel,
    DeepGemmKernel,
    LinearConfig,
    PlatformEnum,
    as_quantized_activation,
    replace_parameter,
)
from tilebook.client.engines.vllm.api import custom_ops as vllm_ops
from tilebook.client.engines.vllm.platform import unsupported_gpu_reason, unsupported_mode_reason
from tilebook.client.ops.gemm import fp8_gemm
from tilebook.client.ops.linears import fp8_gemm_rowwise
from tilebook.client.ops.quantize import dense, quantize_rowwise
from tilebook.client.runtime import custom_ops, picker
from tilebook.kernels.formats import FP8_BLOCK, FP8_PER_CHANNEL, FP8_PER_TENSOR, WeightFormat
from tilebook.kernels.sizes import SCALE_BLOCK
from tilebook.kernels.tensors import dtype_name
from tilebook.tuner.ops.eligibility import Linear, OpShape, unsupported_block_reason
from tilebook.tuner.ops.formats import ROWWISE_GEMM


class TilebookFp8BlockKernel(BlockKernel):
    """It names no format of quantised input, so vLLM hands it bf16 and our quantiser runs in front."""

    @classmethod
    def is_supported(cls, compute_capability: int | None = None) -> tuple[bool, str | None]:
        reason = unsupported_gpu_reason(compute_capability)
        return reason is None, reason

    @classmethod
    def can_implement(cls, config: Any) -> tuple[bool, str | None]:
        reason = unsupported_mode_reason() or super().can_implement(config)[1] or _unsupported_blocks_reason(config)
        return reason is None, reason

    def form_of(self, layer: Any) -> Linear:
        return Linear(*layer.weight.shape)

    def process_weights_after_loading(self, layer: torch.nn.Module) -> None:
        if getattr(layer, "is_bmm", False):  # the model multiplies by this weight itself, in DeepGEMM's layout
            DeepGemmKernel(self.config).process_weights_after_loading(layer)
            return
        super().process_weights_after_loading(layer)
        params = self._get_layer_params(layer)
        if params.block_scale.dtype != torch.float32:
            replace_parameter(layer, params.block_scale_attr, params.block_scale.data.float())  # exact for ue8m0

    def apply_weights(self, layer: torch.nn.Module, x: Tensor, bias: Tensor | None = None, **kwargs: object) -> Tensor:
        params, quantized = self._get_layer_params(layer), activation_cache.take(layer, x)
        return fp8_linear(x, params.weight, params.block_scale, bias, quantized).to(self.config.out_dtype)

    def apply_block_scaled_mm(self, A: Tensor, B: Tensor, As: Tensor, Bs: Tensor) -> Tensor:
        """For a caller that has run vLLM's quantiser."""
        return fp8_gemm(A, As, B, Bs, constant_weights=True, timing="plain")


class TilebookFp8RowwiseKernel(CutlassKernel):
    """It takes what CUTLASS's does, so that can run where it is faster, and a model's own fusions still apply."""

    @classmethod
    def is_supported(cls, compute_capability: int | None = None) -> tuple[bool, str | None]:
        reason = unsupported_gpu_reason(compute_capability) or super().is_supported(compute_capability)[1]
        return reason is None, reason

    @classmethod
    def can_implement(cls, config: Any) -> tuple[bool, str | None]:
        reason = unsupported_mode_reason() or _unsupported_rowwise_reason(config)
        return reason is None, reason

    def form_of(self, layer: Any) -> Linear:
        weight, _, scale, bound = self._get_layer_params(layer)
        k, n = weight.shape
        return Linear(n, k, _rowwise_format(self.config), static=scale is not None, bounded=bound is not None)

    def apply_weights(self, layer: torch.nn.Module, x: Any, bias: Tensor | None = None) -> Any:
        weight, weight_scales, scale, bound = self._get_layer_params(layer)
        (k, padded_n), n = weight.shape, self.logical_output_size
        if (given := as_quantized_activation(x, self.input_quant_key())) is not None:
            values, scales, shape = given.data.view(-1, k), given.scale, given.orig_shape
            if scale is None:  # a view of a static scale would cut the run of our ops in a compiled graph
                scales = scales.view(-1, 1)
        elif bound is not None:  # our quantiser has no upper bound on its scales
            (values, scales), shape = self.quant_fp8(x.reshape(-1, k), scale, bound), x.shape
        else:
            (values, scales), shape = quantize_rowwise(dense(x.reshape(-1, k)), scale), x.shape
        multiply = _op if is_compiling() else _multiply
        if padded_n == n:
            return multiply(values, scales, weight, weight_scales, bias).view(*shape[:-1], n)
        out = multiply(values, scales, weight, weight_scales, None)[:, :n]  # CUTLASS needs a multiple of 16
        return (out if bias is None else out + bias).contiguous().view(*shape[:-1], n)


def install() -> None:
    """The first kernel that fits wins, and vLLM's `register_linear_kernel` would put ours last."""
    BLOCK_KERNELS[PlatformEnum.CUDA].insert(0, TilebookFp8BlockKernel)
    ROWWISE_KERNELS[PlatformEnum.CUDA].insert(0, TilebookFp8RowwiseKernel)


def form_of(layer: Any) -> Linear | str:
    """A loaded layer as our kernels see it, or why it is not on them."""
    method = getattr(layer, "scheme", None) or layer.quant_method  # compressed-tensors keeps the kernel in a scheme
    kernel: Any = getattr(method, "fp8_linear", None) or getattr(method, "kernel", None)  # ModelOpt's name for it
    config: Any = getattr(kernel, "config", None)
    if not isinstance(config, LinearConfig):
        return "it has no fp8 kernel"
    if getattr(layer, "is_bmm", False):
        return "the model multiplies by its weight itself"
    if isinstance(kernel, TilebookFp8BlockKernel | TilebookFp8RowwiseKernel):
        return kernel.form_of(layer)
    in_blocks = config.activation_quant_key.scale.group_shape.is_per_group()
    ours = TilebookFp8BlockKernel if in_blocks else TilebookFp8RowwiseKernel
    return ours.is_supported()[1] or ours.can_implement(config)[1] or f"vLLM chose {type(kernel).__name__}"


def _unsupported_blocks_reason(config: Any) -> str | None:
    if tuple(config.activation_quant_key.scale.group_shape) != (1, SCALE_BLOCK):
        return f"its activations' scales are not for blocks of 1x{SCALE_BLOCK}"
    n, k = config.weight_shape
    linear = Linear(n, k, FP8_BLOCK, dtype_name(config.out_dtype))
    return unsupported_block_reason(config.weight_quant_key.scale.group_shape) or linear.unsupported_reason()


def _unsupported_rowwise_reason(config: Any) -> str | None:
    if config.weight_quant_key not in (STATIC_TENSOR, STATIC_CHANNEL, STATIC_TOKEN):
        return "its weight is not e4m3 with one scale, or with one for each channel"
    if config.activation_quant_key not in (STATIC_TENSOR, DYNAMIC_TOKEN):
        return "its input has neither a static scale nor one for each token"
    n, k = config.weight_shape
    return Linear(n, k, _rowwise_format(config), dtype_name(config.out_dtype)).unsupported_reason()


def _rowwise_format(config: Any) -> WeightFormat:
    return FP8_PER_TENSOR if config.weight_quant_key == STATIC_TENSOR else FP8_PER_CHANNEL


def _multiply(a: Tensor, a_scales: Tensor, b: Tensor, b_scales: Tensor, bias: Tensor | None) -> Tensor:
    """`b` is [k, n]. One compiled graph serves every batch, so the choice between the two GEMMs is inside the op."""
    if picker.prefers_alternative(OpShape(ROWWISE_GEMM, b.shape[1], len(b)), len(a), a.device):
        out: Tensor = vllm_ops.cutlass_scaled_mm(a, b, a_scales, b_scales, torch.bfloat16, bias)
        return out
    return fp8_gemm_rowwise(a, a_scales, b.T, b_scales, bias=bias, constant_weights=True)


_op = custom_ops.define(
    "scaled_mm(Tensor a, Tensor a_scales, Tensor b, Tensor b_scales, Tensor? bias) -> Tensor",
    _multiply,
    lambda a, a_scales, b, *_: a.new_empty((a.shape[0], b.shape[1]), dtype=torch.bfloat16),
)
