"""softmax(scale * x) along rows, in fp32. What the causal mask hides is not read, and is written as zeros."""

import triton
import triton.language as tl
from triton.language.extra.cuda import gdc_launch_dependents, gdc_wait

from tilebook.kernels.rows.kernel import first_columns, own_rows, row_max, row_starts, row_sum

HIDDEN = tl.constexpr(float("-inf"))


@triton.jit
def _scores(x: tl.tensor, columns: tl.tensor, visible: tl.tensor, scale: tl.tensor, VECTOR: tl.constexpr) -> tl.tensor:
    # The load's mask ends on a whole vector, or Triton would load element by element.
    values = tl.load(x + columns, columns < tl.cdiv(visible, VECTOR) * VECTOR, 0.0)
    return tl.where(columns < visible, values.to(tl.float32) * scale, HIDDEN)


@triton.jit
def _held(
    x: tl.tensor,
    out: tl.tensor,
    n: tl.tensor,
    visible: tl.tensor,
    scale: tl.tensor,
    BLOCK: tl.constexpr,
    PIECES: tl.constexpr,
    ROWS: tl.constexpr,
    VECTOR: tl.constexpr,
) -> None:
    columns = first_columns(BLOCK, ROWS)
    scores: tl.tuple = ()
    for i in tl.static_range(PIECES):
        scores += (_scores(x, columns + i * BLOCK, visible, scale, VECTOR),)
    tops = scores[0]
    for i in tl.static_range(1, PIECES):
        tops = tl.maximum(tops, scores[i])
    top = row_max(tops)
    powers: tl.tuple = ()
    for i in tl.static_range(PIECES):
        powers += (tl.exp(scores[i] - top),)
    sums = powers[0]
    for i in tl.static_range(1, PIECES):
        sums += powers[i]
    share = 1.0 / row_sum(sums)
    for i in tl.static_range(PIECES):
        tl.store(out + (columns + i * BLOCK), powers[i] * share, columns + i * BLOCK < n)


@triton.jit
def _looped(
    x: tl.tensor,
    out: tl.tensor,
    n: tl.tensor,
    visible: tl.tensor,
    scale: tl.tensor,
    BLOCK: tl.constexpr,
    VECTOR: tl.constexpr,
) -> None:
    """The first pass keeps a running maximum, and rescales its sums whenever that grows."""
    columns = tl.arange(0, BLOCK)
    top, sums = tl.full((), HIDDEN, tl.float32), tl.zeros((BLOCK,), tl.float32)
    for first in range(0, visible, BLOCK):
        scores = _scores(x, first + columns, visible, scale, VECTOR)
        higher = tl.maximum(top, tl.max(scores))
        base = tl.where(higher == HIDDEN, 0.0, higher)  # a row may start with -inf, and -inf less itself is NaN
        sums = sums * tl.exp(top - base) + tl.exp(scores - base)
        top = higher
    share = 1.0 / tl.sum(sums)
    for first in range(0, n, BLOCK):
        scores = _scores(x, first + columns, visible, scale, VECTOR)
        tl.store(out + (first + columns), tl.exp(scores - top) * share, first + columns < n)


@triton.jit
def tilebook_softmax(
    x: tl.tensor,
    out: tl.tensor,
    m: tl.tensor,
    n_vectors: tl.tensor,
    queries: tl.tensor,
    x_stride: tl.tensor,
    x_run: tl.tensor,
    x_gap: tl.tensor,
    scale: tl.tensor,
    BLOCK: tl.constexpr,
    PIECES: tl.constexpr,
    ROWS: tl.constexpr,
    LOOP: tl.constexpr,
    VECTOR: tl.constexpr,
    PDL: tl.constexpr,
) -> None:
    """Of each `queries` rows the last sees every column, and each before it one fewer. So 1 means no mask."""
    if PDL:
        gdc_launch_dependents()
    row, n = own_rows(m, ROWS), n_vectors * VECTOR
    x, out = row_starts(x, row, x_stride, x_run, x_gap, VECTOR), out + row.to(tl.int64) * n
    visible = n - queries + 1 + row % queries
    if PDL:
        gdc_wait()
    if LOOP:
        _looped(x, out, n, visible, scale, BLOCK, VECTOR)
    else:
        _held(x, out, n, visible, scale, BLOCK, PIECES, ROWS, VECTOR)
