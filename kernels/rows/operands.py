"""The tensors of one step, checked so that no kernel can be launched on wrong ones."""

from typing import NamedTuple

import torch
from torch import Tensor

from tilebook.kernels.errors import InputError
from tilebook.kernels.rows.layout import FLOATS, Rows, rows_of
from tilebook.kernels.rows.quantize_launch import empty_quantized, empty_scales
from tilebook.kernels.rows.steps import BLOCK, ROWWISE, STATIC, Step
from tilebook.kernels.sizes import SCALE_BLOCK
from tilebook.kernels.tensors import check_device, check_tensor, check_vector_rows

_FP32_MAX = torch.finfo(torch.float32).max


class Operands(NamedTuple):
    """A tensor that the step does not have, or that the caller left out, is None."""

    step: Step
    x: Rows
    values: Tensor | None
    scales: Tensor | None
    """A static scale is no output, but the one that was given."""
    out: Tensor | None = None
    summed: Tensor | None = None
    other: Rows | None = None
    """The residual, or the input of a gate that is not packed."""
    weight: Tensor | None = None
    bias: Tensor | None = None
    eps: float = 0.0
    mean: Tensor | None = None
    rstd: Tensor | None = None

    @property
    def n(self) -> int:
        """The width of the result."""
        return self.x.n >> self.step.packed

    @property
    def outputs(self) -> list[Tensor]:
        scales = None if self.step.quantize == STATIC else self.scales
        return [each for each in (self.out, self.values, scales, self.summed) if each is not None]


def check_operands(
    step: Step,
    x: Tensor,
    other: Tensor | None = None,
    weight: Tensor | None = None,
    scale: Tensor | None = None,
    eps: float = 0.0,
    bias: Tensor | None = None,
    mean: Tensor | None = None,
    rstd: Tensor | None = None,
) -> Operands:
    """Allocates the outputs, all but the statistics, and copies inputs whose strides the kernel cannot walk."""
    if step.kernel == "quantize":  # its rows have no limit of width, and each of its groups has scales of its own
        quantized, n = empty_quantized(x, step.packed), x.shape[-1]
        return Operands(step, Rows(x, x.numel() // n, n, x.stride(-2)), *quantized)
    device = check_device("x", x)
    check_tensor("x", x, device, (torch.bfloat16,) if step.kernel == "gate" else FLOATS)
    rows, others = _rows_of(step, "x", x), None
    if rows.n % (multiple := step.width_multiple << step.packed):
        raise InputError("x", f"its width must be a multiple of {multiple} for {step.name}, not {rows.n}")
    if step.add or (step.gate and not step.packed):
        name = "residual" if step.add else "gate"
        other = _needed(step, name, other)
        check_tensor(name, other, device, (x.dtype,), x.shape)
        others = _rows_of(step, name, other)
    if not (isinstance(eps, int | float) and 0 <= eps <= _FP32_MAX):
        raise InputError("eps", f"must be a finite number, 0 or more, not {eps!r}")
    weight, bias = _check_affine(step, rows, weight, bias)
    for name, statistic in ("mean_out", mean), ("rstd_out", rstd):
        if statistic is not None:
            check_tensor(name, statistic, device, (torch.float32,), x.shape[:-1])
            if not statistic.is_contiguous():
                raise InputError(name, f"must be contiguous, but its strides are {list(statistic.stride())}")

    leading, n, scales = x.shape[:-1], rows.n >> step.packed, None
    if step.quantize == BLOCK:
        scales = empty_scales((rows.m, n // SCALE_BLOCK), device).view(*leading, n // SCALE_BLOCK)
    elif step.quantize == ROWWISE:
        scales = x.new_empty((*leading, 1), dtype=torch.float32)
    elif step.quantize == STATIC:
        check_tensor("scale", scales := _needed(step, "scale", scale), device, (torch.float32,))
        if scales.numel() != 1:
            raise InputError("scale", f"must be one value, not {list(scales.shape)}")
    values = x.new_empty((*leading, n), dtype=torch.float8_e4m3fn) if step.quantize else None
    out, summed = (x.new_empty((*leading, n)) if wanted else None for wanted in (step.writes_float, step.add))
    return Operands(step, rows, values, scales, out, summed, others, weight, bias, float(eps), mean, rstd)


def _needed(step: Step, name: str, tensor: Tensor | None) -> Tensor:
    if tensor is None:
        raise InputError(name, f"{step.name} needs it")
    return tensor


def _rows_of(step: Step, name: str, tensor: Tensor) -> Rows:
    """Only the norm has a build for rows that are not aligned."""
    rows = rows_of(name, tensor)
    if step.kernel != "norm" and (not rows.aligned or (step.kernel == "gate" and rows.gap)):
        layout = f"its shape is {list(tensor.shape)} with the strides {list(tensor.stride())}"
        raise InputError(name, f"its rows must start on 16 bytes, and a gate's lie evenly apart, but {layout}")
    return rows


def _check_affine(step: Step, x: Rows, weight: Tensor | None, bias: Tensor | None) -> list[Tensor | None]:
    device, dtype = x.tensor.device, x.tensor.dtype
    if step.offset or (step.norm and step.gate):
        weight = _needed(step, "weight", weight)
    if step.gate and weight is not None:
        check_tensor("weight", weight, device, (dtype,), (SCALE_BLOCK,))
        check_vector_rows("weight", weight)
        return [weight, None]
    dtypes = tuple(dict.fromkeys((dtype, torch.float32)))
    for name, vector in ("weight", weight), ("bias", bias):
        if vector is not None:
            check_tensor(name, vector, device, dtypes, (x.n,))
            dtypes = (vector.dtype,)
    return [None if vector is None else vector.contiguous() for vector in (weight, bias)]
