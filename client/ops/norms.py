"""The norms as users call them, one function for each op. Each takes its config from the book in hand.

A norm runs along the last dimension of `x`, which is bf16, fp16 or fp32, and computes in fp32. Weight and bias have
x's type or fp32. `mean_out` and `rstd_out`, fp32 in the shape `x.shape[:-1]`, receive the statistics of each row.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.compiler import is_compiling

from tilebook.client.ops.fused import step
from tilebook.client.runtime import custom_ops, eager, prepare
from tilebook.kernels.tensors import check_tensor


def layer_norm(
    x: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    *,
    mean_out: Tensor | None = None,
    rstd_out: Tensor | None = None,
) -> Tensor:
    """`(x - mean) * rstd * weight + bias`, where `rstd` is `1 / sqrt(variance + eps)`."""
    return _run("layernorm", x, None, weight, bias, eps, mean_out, rstd_out)[0]


def add_layer_norm(
    x: Tensor,
    residual: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    *,
    mean_out: Tensor | None = None,
    rstd_out: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """`layer_norm` of `x + residual`, and that sum, which is the next residual."""
    out, summed = _run("add_layernorm", x, residual, weight, bias, eps, mean_out, rstd_out)
    return out, summed


def layer_norm_quantize(
    x: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    *,
    mean_out: Tensor | None = None,
    rstd_out: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """`layer_norm` as fp8 values and scales, in the form that `quantize` gives."""
    values, scales = _run("layernorm_quantize", x, None, weight, bias, eps, mean_out, rstd_out)
    return values, scales


def add_layer_norm_quantize(
    x: Tensor,
    residual: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    *,
    mean_out: Tensor | None = None,
    rstd_out: Tensor | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """`layer_norm` of `x + residual` as fp8 values and scales, and that sum."""
    values, scales, summed = _run("add_layernorm_quantize", x, residual, weight, bias, eps, mean_out, rstd_out)
    return values, scales, summed


def rms_norm(x: Tensor, weight: Tensor | None = None, eps: float = 1e-6, *, rstd_out: Tensor | None = None) -> Tensor:
    """`x * rstd * weight`, where `rstd` is `1 / sqrt(mean(x * x) + eps)`."""
    return _run("rmsnorm", x, None, weight, None, eps, None, rstd_out)[0]


def add_rms_norm(
    x: Tensor, residual: Tensor, weight: Tensor | None = None, eps: float = 1e-6, *, rstd_out: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """`rms_norm` of `x + residual`, and that sum, which is the next residual."""
    out, summed = _run("add_rmsnorm", x, residual, weight, None, eps, None, rstd_out)
    return out, summed


def rms_norm_quantize(
    x: Tensor, weight: Tensor | None = None, eps: float = 1e-6, *, rstd_out: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """`rms_norm` as fp8 values and scales, in the form that `quantize` gives."""
    values, scales = _run("rmsnorm_quantize", x, None, weight, None, eps, None, rstd_out)
    return values, scales


def add_rms_norm_quantize(
    x: Tensor, residual: Tensor, weight: Tensor | None = None, eps: float = 1e-6, *, rstd_out: Tensor | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    """`rms_norm` of `x + residual` as fp8 values and scales, and that sum."""
    values, scales, summed = _run("add_rmsnorm_quantize", x, residual, weight, None, eps, None, rstd_out)
    return values, scales, summed


def silu_mul_quantize(x: Tensor) -> tuple[Tensor, Tensor]:
    """`silu(gate) * up` in the form that `quantize` gives, where `x`, [m, 2n] or [groups, m, 2n], is gate beside up."""
    values, scales = step("silu_mul_quantize", x)
    return values, scales


def _run(
    op: str,
    x: Tensor,
    residual: Tensor | None,
    weight: Tensor | None,
    bias: Tensor | None,
    eps: float,
    mean_out: Tensor | None,
    rstd_out: Tensor | None,
) -> Sequence[Tensor]:
    """The output, and then its scales and the sum if the op has them."""
    if not is_compiling():
        return eager.run(prepare.step, (x, residual, weight, None, bias, mean_out, rstd_out), op, eps)
    statistics = 2 if mean_out is not None else int(rstd_out is not None)
    outputs: list[Tensor] = custom_ops.step(x, op, residual, weight, None, eps, bias, statistics)
    for name, target, at in ("mean_out", mean_out, -2), ("rstd_out", rstd_out, -1):
        if target is not None:
            check_tensor(name, target, x.device, (torch.float32,), x.shape[:-1])
            target.copy_(outputs[at])
    return outputs[: len(outputs) - statistics]
