"""Zeroes the rows of a contiguous GEMM's output that are marked as padding, and touches no others."""

import triton
import triton.language as tl
from triton.language.extra.cuda import gdc_launch_dependents, gdc_wait


@triton.jit
def tilebook_zero_padding(
    out: tl.tensor,
    row_groups: tl.tensor,
    m: tl.tensor,
    n_vectors: tl.tensor,
    row_vectors: tl.tensor,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    PDL: tl.constexpr,
) -> None:
    """Sizes in vectors count 8 elements, so that Triton sees that it can write 16 bytes at a time."""
    if PDL:
        gdc_wait()
        gdc_launch_dependents()
    rows, n = tl.program_id(0) * BLOCK_M + tl.arange(0, BLOCK_M), n_vectors * 8
    groups = tl.load(row_groups + rows, rows < m, 0)
    if tl.min(groups) < 0:
        starts = out + rows.to(tl.int64) * row_vectors * 8
        zeros = tl.zeros((BLOCK_M, BLOCK_N), tl.bfloat16)
        for first in range(0, n, BLOCK_N):
            columns = first + tl.arange(0, BLOCK_N)
            tl.store(starts[:, None] + columns[None, :], zeros, (groups < 0)[:, None] & (columns < n)[None, :])
