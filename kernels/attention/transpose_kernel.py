"""Transposes a tile at a time. Triton passes it through shared memory, so that both sides are read along rows."""

import triton
import triton.language as tl
from triton.language.extra.cuda import gdc_launch_dependents, gdc_wait


@triton.jit
def tilebook_transpose(
    x: tl.tensor,
    out: tl.tensor,
    m: tl.tensor,
    n_vectors: tl.tensor,
    x_row_vectors: tl.tensor,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    VECTOR: tl.constexpr,
    PDL: tl.constexpr,
) -> None:
    if PDL:
        gdc_launch_dependents()
    n, stride = n_vectors * VECTOR, x_row_vectors.to(tl.int64) * VECTOR
    tile, count_n = tl.program_id(0), tl.cdiv(n, BLOCK_N)
    rows = (tile // count_n * BLOCK_M + tl.arange(0, BLOCK_M))[:, None]
    columns = (tile % count_n * BLOCK_N + tl.arange(0, BLOCK_N))[None, :]
    if PDL:
        gdc_wait()
    values = tl.load(x + rows * stride + columns, (rows < m) & (columns < n))
    whole_m = m // VECTOR * VECTOR
    if m == whole_m:  # asked at run time, so that no build depends on m
        tl.store(out + columns.to(tl.int64) * whole_m + rows, values, (rows < whole_m) & (columns < n))
    else:
        tl.store(out + columns.to(tl.int64) * m + rows, values, (rows < m) & (columns < n))
