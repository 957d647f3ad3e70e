"""The tensors of one call of a norm, checked so that the kernel cannot be launched on wrong ones."""

from typing import NamedTuple

import torch

from tilebook.kernels.errors import InputError
from tilebook.kernels.rows.layout import FLOATS, Rows, rows_of
from tilebook.kernels.rows.norm_forms import Form
from tilebook.kernels.rows.quantize_launch import empty_scales
from tilebook.kernels.sizes import SCALE_BLOCK
from tilebook.kernels.tensors import check_device, check_tensor

_FP32_MAX = torch.finfo(torch.float32).max


class Operands(NamedTuple):
    """A tensor that the op does not have, or that the caller left out, is None."""

    form: Form
    x: Rows
    residual: Rows | None
    weight: torch.Tensor | None
    bias: torch.Tensor | None
    eps: float
    out: torch.Tensor
    summed: torch.Tensor | None
    scales: torch.Tensor | None
    mean: torch.Tensor | None
    rstd: torch.Tensor | None


def check_operands(
    form: Form,
    x: torch.Tensor,
    residual: torch.Tensor | None,
    weight: torch.Tensor | None,
    bias: torch.Tensor | None,
    eps: float,
    mean: torch.Tensor | None = None,
    rstd: torch.Tensor | None = None,
) -> Operands:
    """Allocates the outputs, all but the statistics, and copies inputs whose strides the kernel cannot walk."""
    device = check_device("x", x)
    check_tensor("x", x, device, FLOATS)
    rows = rows_of("x", x)
    if form.quantize and rows.n % SCALE_BLOCK:
        raise InputError("x", f"its width must be a multiple of {SCALE_BLOCK} to be quantised, not {rows.n}")
    if not (isinstance(eps, int | float) and 0 <= eps <= _FP32_MAX):
        raise InputError("eps", f"must be a finite number, 0 or more, not {eps!r}")
    weight_dtypes = tuple(dict.fromkeys((x.dtype, torch.float32)))
    if weight is not None:
        check_tensor("weight", weight, device, weight_dtypes, (rows.n,))
        weight, weight_dtypes = weight.contiguous(), (weight.dtype,)
    if bias is not None:
        check_tensor("bias", bias, device, weight_dtypes, (rows.n,))
        bias = bias.contiguous()
    _check_statistic("mean_out", mean, device, x.shape[:-1])
    _check_statistic("rstd_out", rstd, device, x.shape[:-1])

    residual_rows = summed = scales = None
    if form.add:
        if residual is None:
            raise InputError("residual", f"{form.op} needs it")
        check_tensor("residual", residual, device, (x.dtype,), x.shape)
        residual_rows, summed = rows_of("residual", residual), x.new_empty(x.shape)
    if form.quantize:
        k_blocks = rows.n // SCALE_BLOCK
        scales = empty_scales((rows.m, k_blocks), device).view(*x.shape[:-1], k_blocks)
    out = x.new_empty(x.shape, dtype=torch.float8_e4m3fn if form.quantize else x.dtype)
    return Operands(form, rows, residual_rows, weight, bias, float(eps), out, summed, scales, mean, rstd)


def _check_statistic(name: str, tensor: torch.Tensor | None, device: torch.device, shape: torch.Size) -> None:
    if tensor is not None:
        check_tensor(name, tensor, device, (torch.float32,), shape)
        if not tensor.is_contiguous():
            raise InputError(name, f"must be contiguous, but its strides are {list(tensor.stride())}")
