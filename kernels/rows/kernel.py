"""Triton functions on a program's rows. With one row they give scalars, and with more, columns of values."""

import triton
import triton.language as tl


@triton.jit
def own_rows(m: tl.tensor, ROWS: tl.constexpr) -> tl.tensor:
    """Past the end, the last row repeats. It is then written twice with the same values, which saves a mask."""
    row = tl.program_id(0) * ROWS
    if ROWS > 1:
        row = tl.minimum(row + tl.arange(0, ROWS), m - 1)[:, None]
    return row


@triton.jit
def row_starts(
    first: tl.tensor, row: tl.tensor, stride: tl.tensor, run: tl.tensor, gap: tl.tensor, VECTOR: tl.constexpr
) -> tl.tensor:
    """Takes `Rows.steps`. They count vectors, so that Triton sees where each row is aligned."""
    vectors = row.to(tl.int64) * stride
    if gap != 0:  # most tensors have none, and are spared the division
        vectors += (row // run).to(tl.int64) * gap
    return first + vectors * VECTOR


@triton.jit
def first_columns(BLOCK: tl.constexpr, ROWS: tl.constexpr) -> tl.tensor:
    """In the shape of a whole piece. Triton would lay out a smaller shape differently, and pay to convert it."""
    columns = tl.arange(0, BLOCK)
    if ROWS > 1:
        columns = tl.broadcast_to(columns[None, :], (ROWS, BLOCK))
    return columns


@triton.jit
def row_sum(values: tl.tensor) -> tl.tensor:
    return tl.sum(values) if len(values.shape) == 1 else tl.sum(values, 1, keep_dims=True)


@triton.jit
def row_max(values: tl.tensor) -> tl.tensor:
    return tl.max(values) if len(values.shape) == 1 else tl.max(values, 1, keep_dims=True)


@triton.jit
def rms_rstd(squares: tl.tensor, inverse_n: tl.tensor, eps: tl.tensor) -> tl.tensor:
    """RMSNorm's statistic, of a row or of a head."""
    return tl.rsqrt(row_sum(squares) * inverse_n + eps)


@triton.jit
def rms_apply(x: tl.tensor, rstd: tl.tensor, gamma: tl.tensor) -> tl.tensor:
    return x * rstd * gamma.to(tl.float32)
