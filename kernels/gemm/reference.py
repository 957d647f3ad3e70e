"""What the GEMMs must compute, in fp32, and how far from it they may be."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from tilebook.kernels.formats import BF16
from tilebook.kernels.gemm.kinds import Kind
from tilebook.kernels.gemm.operands import Operands
from tilebook.kernels.rows.quantize_reference import dequantize_activations, dequantize_weights, silu_mul_reference
from tilebook.kernels.sizes import SCALE_BLOCK

_ROWS_AT_ONCE = 8192  # bounds the fp32 copy of A


class Reference(NamedTuple):
    values: Tensor
    tolerance: Tensor
    """The error that each value may have."""
    rows: Tensor | None
    """The indices of the rows in use, counted through all of the output's groups, or None if that is all of them."""


def gemm_reference(operands: Operands) -> Reference:
    values, rows = _sums(operands)
    if operands.gated:
        # Half a step of fp8 and a share of the block's range, plus each sum's error, which the other half multiplies.
        tolerance = values.abs().unflatten(1, (2, -1)).sum(1).mul_(_rms(values) / 100)
        values = silu_mul_reference(values)
        blocks = values.abs().unflatten(1, (-1, SCALE_BLOCK))
        return Reference(values, tolerance.add_((blocks / 15 + blocks.amax(2, keepdim=True) / 100).flatten(1)), rows)
    # Rounding to bf16 costs up to 1/256 of a value. The tensor cores' sums cost a share of a typical value, however
    # small this one turns out. Those of fp8 keep only about 14 bits.
    rounding = 1 / 200 if operands.out.dtype == torch.bfloat16 else 1e-4
    tolerance = values.abs().mul_(rounding)
    if operands.format == BF16:  # its rows may be too short to show what is typical
        tolerance += torch.linalg.vector_norm(operands.a.float(), dim=1, keepdim=True) * _rms(operands.b).T / 2000
    else:
        tolerance += _rms(values) / 100
    if operands.format.rowwise:
        for scales in operands.scale_columns[0], operands.scale_columns[1].T:
            values *= scales
            tolerance *= scales.abs()
    if operands.bias is not None:
        values += operands.bias
        tolerance += operands.bias.abs() * rounding
    return Reference(values, tolerance, rows)


def output_of(operands: Operands) -> Tensor:
    """The matrix that `gemm_reference` describes."""
    out, scales = operands.out, operands.out_scales
    return out.flatten(0, -2) if scales is None else dequantize_activations(out, scales)


def _rms(rows: Tensor) -> Tensor:
    rms: Tensor = torch.linalg.vector_norm(rows, dim=1, keepdim=True, dtype=torch.float32) / rows.shape[1] ** 0.5
    return rms


def _sums(operands: Operands) -> tuple[Tensor, Tensor | None]:
    """With block scales applied, and no others."""
    a, b, blockwise = operands.a.flatten(0, -2), operands.b, operands.format.blockwise
    runs = list(_runs(operands))
    rows = torch.cat([torch.arange(0), *(torch.arange(start, end) for _, start, end in runs)]).to(a.device)
    values, done = torch.empty(len(rows), operands.n, device=a.device), 0
    for group, start, end in runs:
        plane = ... if operands.kind is Kind.DENSE else group
        weights = dequantize_weights(b[plane], operands.b_scales[plane]) if blockwise else b.float()
        for first in range(start, end, _ROWS_AT_ONCE):
            part = slice(first, min(end, first + _ROWS_AT_ONCE))
            x = (
                dequantize_activations(a[part], operands.a_scales.flatten(0, -2)[part])
                if blockwise
                else a[part].float()
            )
            torch.mm(x, weights.T, out=values[done : done + len(x)])
            done += len(x)
    return values, None if len(rows) == len(a) else rows


def _runs(operands: Operands) -> Iterator[tuple[int, int, int]]:
    """(group, first row, end) of each run of rows that share their weights."""
    m, routing = operands.m, operands.routing
    if routing is None:
        yield 0, 0, m
    elif operands.kind is Kind.MASKED:
        for group, count in enumerate(routing.tolist()):
            if count > 0:
                yield group, group * m, group * m + min(count, m)
    else:
        groups, lengths = routing.unique_consecutive(return_counts=True)
        start = 0
        for group, length in zip(groups.tolist(), lengths.tolist(), strict=True):
            if 0 <= group < operands.groups:
                yield group, start, start + length
            start += length
