"""The quantisers that give a scale for each row or tensor. The fused ones are for plug-ins."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_compiling

from tilebook.client.ops.gemm import dense
from tilebook.client.runtime import custom_ops, eager
from tilebook.kernels.errors import InputError
from tilebook.kernels.rows import rowwise_launch as quantizer
from tilebook.kernels.tensors import DTYPE_NAMES, check_device
from tilebook.tuner.books.variants import variant_of
from tilebook.tuner.ops.gemm_rowwise import GATED, QUANTIZE

_FP32 = torch.finfo(torch.float32)


def quantize_rowwise(x: Tensor, scale: Tensor | float | None = None) -> tuple[Tensor, Tensor]:
    """Quantises `x` [..., k] to e4m3, and returns the values and an fp32 scale for each row, [..., 1].

    With `scale`, one fp32 value, it returns that instead, and values beyond 448 times the scale saturate.
    """
    return _quantize(x, scale, False)


def quantize_view_rowwise(x: Tensor, scale: Tensor | None) -> tuple[Tensor, Tensor]:
    """For modules: `quantize_rowwise` of rows with any strides, which a graph knows in full only as it runs."""
    outputs = _quantize_view_op(x, scale) if is_compiling() else _quantize_view(x, scale)
    return outputs[0], outputs[1] if scale is None else scale


def silu_mul_quantize_rowwise(x: Tensor, scale: Tensor | float | None = None) -> tuple[Tensor, Tensor]:
    """`quantize_rowwise` of the SiLU of each row's first half times its second."""
    return _quantize(x, scale, True)


def norm_quantize_rowwise(
    x: Tensor,
    residual: Tensor | None,
    weight: Tensor,
    scale: Tensor | None,
    eps: float,
    offset: float,
    write_bf16: bool,
) -> Sequence[Tensor]:
    """RMSNorm of `x + residual` times `weight + offset`: in bf16 if asked, in e4m3, its scales unless one is given,
    and the sum if there is one. No kernel queued just before may write `weight` or `scale`."""
    return eager.run(_plan_norm, (x, residual, weight, scale), eps, offset, write_bf16)


def _quantize(x: Tensor, scale: Tensor | float | None, gated: bool) -> tuple[Tensor, Tensor]:
    if isinstance(scale, int | float):
        if not _FP32.tiny <= scale <= _FP32.max:
            raise InputError("scale", f"must be positive and within the range of fp32, not {scale}")
        scale = torch.full((), scale, dtype=torch.float32, device=x.device if is_compiling() else check_device("x", x))
    outputs = quantize_op(x, scale, gated) if is_compiling() else eager.run(_plan_quantize, (x, scale), gated)
    return outputs[0], outputs[1] if scale is None else scale


def _quantize_view(x: Tensor, scale: Tensor | None) -> Sequence[Tensor]:
    return eager.run(_plan_quantize, (dense(x), scale), False)


def _plan_quantize(x: Tensor, scale: Tensor | None, gated: bool) -> eager.Call:
    operands = quantizer.check_operands(x, scale, gated)
    return eager.Call(
        operands.outputs,
        lambda config, _: quantizer.launch(config, operands, pdl=True),
        *(x.device, GATED if gated else QUANTIZE, DTYPE_NAMES[x.dtype], operands.x.m, operands.values.shape[-1]),
        variant=variant_of(static=int(operands.static)),
    )


def _plan_norm(x: Tensor, *rest: Any) -> eager.Call:
    outputs, launch = quantizer.plan_norm(x, *rest)
    return eager.Call(outputs, lambda *_: launch(), x.device, eager.UNTUNED, "bf16", len(x), x.shape[1])


def _fake_quantize(x: Tensor, scale: Tensor | None, gated: bool) -> list[Tensor]:
    values = x.new_empty((*x.shape[:-1], x.shape[-1] // (1 + gated)), dtype=torch.float8_e4m3fn)
    return [values, x.new_empty((*x.shape[:-1], 1), dtype=torch.float32)] if scale is None else [values]


def _fake_norm(
    x: Tensor,
    residual: Tensor | None,
    weight: Tensor,
    scale: Tensor | None,
    eps: float,
    offset: float,
    write_bf16: bool,
) -> list[Tensor]:
    summed = [] if residual is None else [x.new_empty(x.shape)]
    return ([x.new_empty(x.shape)] if write_bf16 else []) + _fake_quantize(x, scale, False) + summed


quantize_op = custom_ops.define(
    "quantize_rowwise(Tensor x, Tensor? scale, bool gated) -> Tensor[]",
    lambda x, scale, gated: eager.run(_plan_quantize, (x, scale), gated),
    _fake_quantize,
)
_quantize_view_op = custom_ops.define(
    "quantize_view_rowwise(Tensor x, Tensor? scale) -> Tensor[]",
    _quantize_view,
    lambda x, scale: _fake_quantize(x, scale, False),
)
norm_op = custom_ops.define(
    "norm_quantize_rowwise(Tensor x, Tensor? residual, Tensor weight, Tensor? scale, float eps, float offset,"
    " bool write_bf16) -> Tensor[]",
    norm_quantize_rowwise,
    _fake_norm,
)
