"""The norms as users call them, one function for each op. Each takes its config from the book in hand.

A norm runs along the last dimension of `x`, which is bf16, fp16 or fp32, and computes in fp32. Weight and bias have
x's type or fp32. `mean_out` and `rstd_out`, fp32 in the shape `x.shape[:-1]`, receive the statistics of each row.
"""

from typing import cast

from torch import Tensor

from tilebook.client import picker
from tilebook.kernels.norm.config import NormConfig
from tilebook.kernels.norm.forms import FORMS
from tilebook.kernels.norm.launch import launch
from tilebook.kernels.norm.operands import Operands, check_operands
from tilebook.kernels.quantize import launch as quantizer
from tilebook.kernels.quantize.config import QuantizeConfig
from tilebook.kernels.tensors import DTYPE_NAMES
from tilebook.tuner.keys import MAX_M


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
    return _run(check_operands(FORMS["layernorm"], x, None, weight, bias, eps, mean_out, rstd_out)).out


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
    done = _run(check_operands(FORMS["add_layernorm"], x, residual, weight, bias, eps, mean_out, rstd_out))
    return done.out, cast("Tensor", done.summed)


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
    done = _run(check_operands(FORMS["layernorm_quantize"], x, None, weight, bias, eps, mean_out, rstd_out))
    return done.out, cast("Tensor", done.scales)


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
    done = _run(check_operands(FORMS["add_layernorm_quantize"], x, residual, weight, bias, eps, mean_out, rstd_out))
    return done.out, cast("Tensor", done.scales), cast("Tensor", done.summed)


def rms_norm(x: Tensor, weight: Tensor | None = None, eps: float = 1e-6, *, rstd_out: Tensor | None = None) -> Tensor:
    """`x * rstd * weight`, where `rstd` is `1 / sqrt(mean(x * x) + eps)`."""
    return _run(check_operands(FORMS["rmsnorm"], x, None, weight, None, eps, None, rstd_out)).out


def add_rms_norm(
    x: Tensor, residual: Tensor, weight: Tensor | None = None, eps: float = 1e-6, *, rstd_out: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """`rms_norm` of `x + residual`, and that sum, which is the next residual."""
    done = _run(check_operands(FORMS["add_rmsnorm"], x, residual, weight, None, eps, None, rstd_out))
    return done.out, cast("Tensor", done.summed)


def rms_norm_quantize(
    x: Tensor, weight: Tensor | None = None, eps: float = 1e-6, *, rstd_out: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """`rms_norm` as fp8 values and scales, in the form that `quantize` gives."""
    done = _run(check_operands(FORMS["rmsnorm_quantize"], x, None, weight, None, eps, None, rstd_out))
    return done.out, cast("Tensor", done.scales)


def add_rms_norm_quantize(
    x: Tensor, residual: Tensor, weight: Tensor | None = None, eps: float = 1e-6, *, rstd_out: Tensor | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    """`rms_norm` of `x + residual` as fp8 values and scales, and that sum."""
    done = _run(check_operands(FORMS["add_rmsnorm_quantize"], x, residual, weight, None, eps, None, rstd_out))
    return done.out, cast("Tensor", done.scales), cast("Tensor", done.summed)


def silu_mul_quantize(x: Tensor) -> tuple[Tensor, Tensor]:
    """`silu(gate) * up` in the form that `quantize` gives, where `x`, [m, 2n] or [groups, m, 2n], is gate beside up."""
    values, scales = quantizer.empty_quantized(x, gated=True)
    n = values.shape[-1]
    if m := min(values.numel() // n, MAX_M):
        config = picker.pick("silu_mul_quantize", m, n, dtype=DTYPE_NAMES[x.dtype], device=x.device, chained=True)
        quantizer.launch(cast("QuantizeConfig", config), x, values, scales, pdl=True)
    return values, scales


def _run(operands: Operands) -> Operands:
    x, m, n = operands.x[:3]
    if m > 0:
        config = picker.pick(
            operands.form.op, min(m, MAX_M), n, dtype=DTYPE_NAMES[x.dtype], device=x.device, chained=True
        )
        launch(cast("NormConfig", config), operands, pdl=True)
    return operands
