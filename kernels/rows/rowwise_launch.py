"""Checks the operands of the row-wise quantisers, allocates their outputs, and launches them."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from tilebook.kernels.errors import InputError
from tilebook.kernels.gpus import Gpu
from tilebook.kernels.rows.layout import FLOATS, Rows, rows_of
from tilebook.kernels.rows.rowwise_config import MAX_NORM_WIDTH, RowQuantizeConfig, norm_build, quantize_build
from tilebook.kernels.runtime import triton_launch
from tilebook.kernels.sizes import K_MULTIPLE, ceil_div
from tilebook.kernels.tensors import DTYPE_NAMES, check_device, check_tensor, check_vector_rows, gpu_of
from tilebook.kernels.vectors import vector_length


class Operands(NamedTuple):
    x: Rows
    values: Tensor
    scales: Tensor
    static: bool
    """Whether `scales` is one given scale, and no output."""

    @property
    def outputs(self) -> list[Tensor]:
        return [self.values] if self.static else [self.values, self.scales]


def check_operands(x: Tensor, scale: Tensor | None = None, gated: bool = False) -> Operands:
    """Gated rows hold a gate and its input side by side, so the values are half as wide."""
    device = check_device("x", x)
    check_tensor("x", x, device, FLOATS)
    multiple = K_MULTIPLE << gated
    if x.dim() == 0 or x.shape[-1] == 0 or x.shape[-1] % multiple:
        raise InputError("x", f"must be [..., k], k a positive multiple of {multiple}, not {list(x.shape)}")
    rows = rows_of("x", x)
    if not rows.aligned:
        raise InputError("x", f"its rows must start on 16 bytes, but its address or its strides {x.stride()} do not")
    if scale is not None:
        check_tensor("scale", scale, device, (torch.float32,))
        if scale.numel() != 1:
            raise InputError("scale", f"must be one value, not {list(scale.shape)}")
    values = x.new_empty((*x.shape[:-1], rows.n >> gated), dtype=torch.float8_e4m3fn)
    scales = x.new_empty((*x.shape[:-1], 1), dtype=torch.float32) if scale is None else scale
    return Operands(rows, values, scales, scale is not None)


def launch(config: RowQuantizeConfig, operands: Operands, pdl: bool) -> None:
    x, values, scales, static = operands
    if fault := config.fault():
        raise InputError("config", f"{config}: {fault}")
    n, dtype = values.shape[-1], DTYPE_NAMES[x.tensor.dtype]
    triton_launch.run(
        quantize_build(config, dtype, _fp8_gpu(values), n < x.n),
        (x.m, ceil_div(n, config.block) if static else 1, 1),
        values.device,
        pdl,
        *(x.tensor, values, scales, n, int(static), *x.steps(vector_length(dtype))),
    )


def plan_norm(
    x: Tensor,
    residual: Tensor | None,
    weight: Tensor,
    scale: Tensor | None,
    eps: float,
    offset: float,
    write_bf16: bool,
) -> tuple[list[Tensor], Callable[[], None]]:
    """The outputs are those that there are of: the bf16 result, its fp8 values, their scales, and the sum."""
    operands = check_operands(x, scale)
    if x.dim() != 2 or x.shape[1] > MAX_NORM_WIDTH:
        raise InputError("x", f"must be [m, n], n at most {MAX_NORM_WIDTH:,}, not {list(x.shape)}")
    m, n = x.shape
    given = {"x": x, "weight": weight} | ({} if residual is None else {"residual": residual})
    for name, tensor in given.items():
        check_tensor(name, tensor, x.device, (torch.bfloat16,), (n,) if name == "weight" else (m, n))
        check_vector_rows(name, tensor)
    out, summed = x.new_empty(m, n) if write_bf16 else None, None if residual is None else x.new_empty(m, n)
    vectors = [0 if rows is None else rows.stride(0) // vector_length("bf16") for rows in (x, residual)]
    flags = int(operands.static), int(residual is not None), int(write_bf16)
    start = functools.partial(
        triton_launch.run,
        *(norm_build(n, _fp8_gpu(x)), (m, 1, 1), x.device, True),
        *(x, residual, weight, summed, out, operands.values, operands.scales),
        *(n // 8, *flags, *vectors, float(offset), float(eps)),
    )
    return [each for each in (out, *operands.outputs, summed) if each is not None], start


def _fp8_gpu(tensor: Tensor) -> Gpu:
    if not (gpu := gpu_of(tensor.device)).has_fp8:
        raise InputError("x", f"is on {gpu.name}, which has no fp8")
    return gpu
