"""The kernel of a linear with one scale for its weight, or one for each output channel."""

from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_compiling
from vllm import _custom_ops as vllm_ops
from vllm.model_executor.kernels.linear import CutlassFP8ScaledMMLinearKernel
from vllm.model_executor.layers.fusion.quant_activation import as_quantized_activation
from vllm.model_executor.layers.quantization.utils import quant_utils as keys

from tilebook.client.engines import plugin
from tilebook.client.engines.vllm.layers.platform import dtype_name, gpu_fault
from tilebook.client.ops.gemm import dense
from tilebook.client.ops.rowwise import fp8_gemm_rowwise, quantize_rowwise
from tilebook.client.runtime import custom_ops, session
from tilebook.tuner.ops.eligibility import RowwiseLinear

WEIGHT_KEYS = keys.kFp8StaticTensorSym, keys.kFp8StaticChannelSym, keys.kFp8StaticTokenSym
INPUT_KEYS = keys.kFp8StaticTensorSym, keys.kFp8DynamicTokenSym

MOST_TOKENS = 256
"""Up to here ours has beaten CUTLASS's GEMM on every shape raced. At twice as many, some shapes are only level."""


class TilebookFp8RowwiseKernel(CutlassFP8ScaledMMLinearKernel):
    """It takes what CUTLASS's does, so that can run the large batches, and a model's own fusions still apply."""

    @classmethod
    def is_supported(cls, compute_capability: int | None = None) -> tuple[bool, str | None]:
        fault = gpu_fault(compute_capability) or super().is_supported(compute_capability)[1]
        return fault is None, fault

    @classmethod
    def can_implement(cls, config: Any) -> tuple[bool, str | None]:
        fault = plugin.skip_fault("linears") or _config_fault(config)
        return fault is None, fault

    def form_of(self, layer: Any) -> RowwiseLinear | str:
        weight, _, scale, bound = self._get_layer_params(layer)
        k, n = weight.shape
        return RowwiseLinear(n, k, scale is not None) if bound is None else "its input's scales have an upper bound"

    def apply_weights(self, layer: torch.nn.Module, x: Any, bias: Tensor | None = None) -> Any:
        weight, weight_scales, scale, bound = self._get_layer_params(layer)
        if bound is not None:
            return super().apply_weights(layer, x, bias)
        (k, padded_n), n = weight.shape, self.logical_output_size
        if (given := as_quantized_activation(x, self.input_quant_key())) is not None:
            values, scales, shape = given.data.view(-1, k), given.scale.view(-1, 1), given.orig_shape
        else:
            (values, scales), shape = quantize_rowwise(dense(x.reshape(-1, k)), scale), x.shape
        multiply = _op if is_compiling() else _multiply
        if padded_n == n:
            return multiply(values, scales, weight, weight_scales, bias).view(*shape[:-1], n)
        out = multiply(values, scales, weight, weight_scales, None)[:, :n]  # CUTLASS needs a multiple of 16
        return (out if bias is None else out + bias).contiguous().view(*shape[:-1], n)


def _config_fault(config: Any) -> str | None:
    if config.weight_quant_key not in WEIGHT_KEYS:
        return "its weight is not e4m3 with one scale, or with one for each channel"
    if config.activation_quant_key not in INPUT_KEYS:
        return "its input has neither a static scale nor one for each token"
    n, k = config.weight_shape
    return RowwiseLinear(n, k, dtype=dtype_name(config.out_dtype)).fault()


def _multiply(a: Tensor, a_scales: Tensor, b: Tensor, b_scales: Tensor, bias: Tensor | None) -> Tensor:
    """`b` is [k, n]. One compiled graph serves every batch, so the choice between the two GEMMs is inside the op."""
    if len(a) > MOST_TOKENS and not session.current().kernel_set(a.device).invariant:
        out: Tensor = vllm_ops.cutlass_scaled_mm(a, b, a_scales, b_scales, torch.bfloat16, bias)
        return out
    return fp8_gemm_rowwise(a, a_scales, b.T, b_scales, bias=bias, constant_weights=True)


_op = custom_ops.define(
    "scaled_mm(Tensor a, Tensor a_scales, Tensor b, Tensor b_scales, Tensor? bias) -> Tensor",
    _multiply,
    lambda a, a_scales, b, *_: a.new_empty((a.shape[0], b.shape[1]), dtype=torch.bfloat16),
)
