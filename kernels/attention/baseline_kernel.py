"""Scales a square matrix of scores and masks it, as a pass of its own."""

import triton
import triton.language as tl
from triton.language.extra.cuda import gdc_wait


@triton.jit
def tilebook_mask(
    x: tl.tensor,
    out: tl.tensor,
    n_vectors: tl.tensor,
    scale: tl.tensor,
    BLOCK: tl.constexpr,
    VECTOR: tl.constexpr,
    PDL: tl.constexpr,
) -> None:
    row, columns, n = tl.program_id(0), tl.program_id(1) * BLOCK + tl.arange(0, BLOCK), n_vectors * VECTOR
    at = row.to(tl.int64) * n + columns
    if PDL:
        gdc_wait()
    scaled = tl.load(x + at, columns < n).to(tl.float32) * scale
    tl.store(out + at, tl.where(columns <= row, scaled, float("-inf")), columns < n)
