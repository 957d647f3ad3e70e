"""Checks the softmax's operands, and launches it with one config."""

from typing import NamedTuple

import torch

from tilebook.kernels.attention.softmax_config import softmax_build
from tilebook.kernels.errors import InputError
from tilebook.kernels.rows.config import RowConfig
from tilebook.kernels.rows.layout import FLOATS, Rows, rows_of
from tilebook.kernels.runtime import triton_launch
from tilebook.kernels.sizes import ceil_div
from tilebook.kernels.tensors import DTYPE_NAMES, check_device, check_tensor, gpu_of
from tilebook.kernels.vectors import vector_length

_FP32_MAX = torch.finfo(torch.float32).max


class Operands(NamedTuple):
    x: Rows
    out: torch.Tensor
    scale: float
    queries: int
    """The rows of each causal matrix. A matrix of one row hides nothing, so 1 also stands for no mask."""


def check_operands(x: torch.Tensor, scale: float, causal: bool) -> Operands:
    """Allocates the output."""
    check_tensor("x", x, check_device("x", x), FLOATS)
    rows = rows_of("x", x)
    if not (isinstance(scale, int | float) and abs(scale) <= _FP32_MAX):
        raise InputError("scale", f"must be a finite number, not {scale!r}")
    if causal and (x.dim() < 2 or x.shape[-2] > rows.n):
        raise InputError("x", f"a causal mask needs [..., queries, keys] with queries <= keys, not {list(x.shape)}")
    return Operands(rows, x.new_empty(x.shape), float(scale), x.shape[-2] if causal else 1)


def launch(config: RowConfig, operands: Operands, pdl: bool) -> None:
    x, out, scale, queries = operands
    if reason := config.unsupported_reason(x.n):
        raise InputError("config", f"{config}: {reason}")
    dtype, aligned = DTYPE_NAMES[out.dtype], x.aligned
    vector = vector_length(dtype, aligned)
    triton_launch.run(
        softmax_build(config, config.pieces(x.n), dtype, aligned, gpu_of(out.device)),
        (ceil_div(x.m, config.rows), 1, 1),
        out.device,
        pdl,
        *(x.tensor, out, x.m, x.n // vector, queries, *x.steps(vector), scale),
    )
