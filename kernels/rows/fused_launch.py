"""Checks the operands of the fused norm and the gated activation, allocates their outputs, and gives their launch."""

import functools
from collections.abc import Callable

import torch
from torch import Tensor

from tilebook.kernels.errors import InputError
from tilebook.kernels.rows.fused_builds import ACTIVATIONS, GATE_BLOCKS, MAX_WIDTH, gate_build, norm_build
from tilebook.kernels.rows.quantize_launch import empty_quantized
from tilebook.kernels.runtime import triton_launch
from tilebook.kernels.sizes import SCALE_BLOCK, ceil_div
from tilebook.kernels.tensors import check_device, check_tensor, check_vector_rows, gpu_of
from tilebook.kernels.vectors import vector_length

Planned = tuple[list[Tensor], Callable[[], None]]

_VECTOR = vector_length("bf16")


def plan_norm(
    x: Tensor, residual: Tensor | None, weight: Tensor, eps: float, offset: float, write_bf16: bool, quantize: bool
) -> Planned:
    """The outputs are those that there are of: the bf16 result, its fp8 values, their scales, and the sum."""
    m, n = _check_rows(x, "residual", residual)
    if n > MAX_WIDTH:
        raise InputError("x", f"its rows must have at most {MAX_WIDTH:,} elements, not {n:,}")
    _check("weight", weight, x, (n,))
    out, summed = x.new_empty(m, n) if write_bf16 else None, None if residual is None else x.new_empty(m, n)
    values, scales = empty_quantized(x) if quantize else (None, None)
    launch = functools.partial(
        triton_launch.run,
        *(norm_build(n, gpu_of(x.device)), (m, 1, 1), x.device, True),
        *(x, residual, weight, summed, out, values, scales),
        *(n // SCALE_BLOCK, int(residual is not None), int(write_bf16), int(quantize)),
        *(x.stride(0) // _VECTOR, 0 if residual is None else residual.stride(0) // _VECTOR),
        *(0 if scales is None else scales.stride(1), float(offset), float(eps)),
    )
    return [each for each in (out, values, scales, summed) if each is not None], launch


def plan_gate(x: Tensor, gate: Tensor, weight: Tensor | None, activation: str, eps: float, write_bf16: bool) -> Planned:
    """The outputs are the bf16 result if it is asked for, its fp8 values, and their scales."""
    m, n = _check_rows(x, "gate", gate)
    if activation not in ACTIVATIONS:
        raise InputError("activation", f"must be one of {', '.join(ACTIVATIONS)}, not {activation!r}")
    if weight is not None:
        _check("weight", weight, x, (SCALE_BLOCK,))
    out, (values, scales) = x.new_empty(m, n) if write_bf16 else None, empty_quantized(x)
    build, blocks = gate_build(activation, weight is not None, gpu_of(x.device)), m * n // SCALE_BLOCK
    launch = functools.partial(
        triton_launch.run,
        *(build, (ceil_div(blocks, GATE_BLOCKS), 1, 1), x.device, True),
        *(x, gate, weight, out, values, scales),
        *(blocks, n // SCALE_BLOCK, int(write_bf16)),
        *(x.stride(0) // _VECTOR, gate.stride(0) // _VECTOR, scales.stride(1), float(eps)),
    )
    return [each for each in (out, values, scales) if each is not None], launch


def _check_rows(x: Tensor, name: str, other: Tensor | None) -> tuple[int, int]:
    check_device("x", x)
    if x.dim() != 2 or x.shape[1] == 0 or x.shape[1] % SCALE_BLOCK:
        raise InputError("x", f"must be [m, n], n a multiple of {SCALE_BLOCK}, not {list(x.shape)}")
    _check("x", x, x, x.shape)
    if other is not None:
        _check(name, other, x, x.shape)
    return x.shape[0], x.shape[1]


def _check(name: str, tensor: Tensor, x: Tensor, shape: tuple[int, ...]) -> None:
    check_tensor(name, tensor, x.device, (torch.bfloat16,), shape)
    check_vector_rows(name, tensor)
