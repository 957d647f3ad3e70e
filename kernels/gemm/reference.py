"""What the GEMMs must compute, in fp32, and how far from it they may be."""

from collections.abc import Iterator

import torch

from tilebook.kernels.gemm.kinds import Kind
from tilebook.kernels.gemm.operands import Operands
from tilebook.kernels.rows.quantize_reference import dequantize_activations, dequantize_weights

_ROWS_AT_ONCE = 8192  # bounds the fp32 copy of A


def gemm_reference(operands: Operands) -> tuple[torch.Tensor, torch.Tensor]:
    """The indices of the rows in use, counted through all of the output's groups, and their values."""
    a, a_scales = operands.a.flatten(0, -2), operands.a_scales.flatten(0, -2)
    b, b_scales = operands.b, operands.b_scales
    if operands.kind is Kind.DENSE:
        b, b_scales = b[None], b_scales[None]
    runs = list(_runs(operands))
    rows = torch.cat([torch.arange(0), *(torch.arange(start, end) for _, start, end in runs)]).to(a.device)
    values, done = torch.empty(len(rows), operands.n, device=a.device), 0
    for group, start, end in runs:
        weights = dequantize_weights(b[group], b_scales[group])
        for first in range(start, end, _ROWS_AT_ONCE):
            part = slice(first, min(end, first + _ROWS_AT_ONCE))
            activations = dequantize_activations(a[part], a_scales[part])
            torch.mm(activations, weights.T, out=values[done : done + len(activations)])
            done += len(activations)
    return rows, values


def gemm_tolerance(values: torch.Tensor) -> torch.Tensor:
    """The error that each element may have.

    Rounding to bf16 costs up to 1/256 of an element. The tensor cores sum a block of k in about 14 bits, which costs
    a share of the row's typical size, however small the element turns out.
    """
    typical = torch.linalg.vector_norm(values, dim=1, keepdim=True) / values.shape[1] ** 0.5
    return values.abs().div_(200).add_(typical / 100)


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
