"""The row-wise fp8 GEMM in portable Triton."""

import triton
import triton.language as tl
from triton.language.extra.cuda import gdc_launch_dependents, gdc_wait

from tilebook.kernels.gemm.portable.kernel import SWIZZLE_ROWS, locate


@triton.jit
def _multiply(
    a_rows: tl.tensor,
    b_rows: tl.tensor,
    row_scales: tl.tensor,
    used: tl.tensor,
    k: tl.tensor,
    STAGES: tl.constexpr,
    SWAP: tl.constexpr,
) -> tl.tensor:
    """Scaling each 128 of k costs no more than adding it. Triton would fold a bare sum into the tensor cores' own,
    which keeps only about 14 bits."""
    along_k = tl.arange(0, 128)[None, :]
    a_block, b_block = a_rows[:, None] + along_k, b_rows[:, None] + along_k
    if SWAP:
        total, scale = tl.zeros((b_rows.shape[0], a_rows.shape[0]), tl.float32), row_scales[None, :]
    else:
        total, scale = tl.zeros((a_rows.shape[0], b_rows.shape[0]), tl.float32), row_scales[:, None]
    for first in tl.range(0, k, 128, num_stages=STAGES):
        within = along_k < k - first
        a, b = tl.load(a_block + first, used[:, None] & within, 0.0), tl.load(b_block + first, within, 0.0)
        total += (tl.dot(b, tl.trans(a)) if SWAP else tl.dot(a, tl.trans(b))) * scale
    return tl.trans(total) if SWAP else total


@triton.jit
def tilebook_gemm_rowwise(
    a: tl.tensor,
    a_scales: tl.tensor,
    b: tl.tensor,
    b_scales: tl.tensor,
    out: tl.tensor,
    bf16_bias: tl.tensor,
    fp32_bias: tl.tensor,
    m: tl.tensor,
    n_vectors: tl.tensor,
    k: tl.tensor,
    bias_bytes: tl.tensor,
    a_stride: tl.tensor,
    b_stride: tl.tensor,
    out_vectors: tl.tensor,
    a_scales_stride: tl.tensor,
    b_scales_stride: tl.tensor,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    STAGES: tl.constexpr,
    SWAP: tl.constexpr,
    PDL: tl.constexpr,
) -> None:
    """Tiles are walked, and vectors counted, as in the block GEMM. A scale for a whole operand has a stride of 0."""
    if PDL:
        gdc_wait()
        gdc_launch_dependents()
    n = n_vectors * 8
    count_m, count_n = tl.cdiv(m, BLOCK_M), tl.cdiv(n, BLOCK_N)
    for tile in range(tl.program_id(0), count_m * count_n, tl.num_programs(0)):
        i, j = locate(tile, count_m, count_n, SWIZZLE_ROWS // BLOCK_M)
        rows, columns = i * BLOCK_M + tl.arange(0, BLOCK_M), j * BLOCK_N + tl.arange(0, BLOCK_N)
        used, b_rows = rows < m, tl.minimum(columns, n - 1)
        row_scales = tl.load(a_scales + rows * a_scales_stride, used, 0.0)
        total = _multiply(a + rows * a_stride, b + b_rows * b_stride, row_scales, used, k, STAGES, SWAP)
        total *= tl.load(b_scales + b_rows * b_scales_stride)[None, :]
        if bias_bytes == 2:
            total += tl.load(bf16_bias + b_rows).to(tl.float32)[None, :]
        if bias_bytes == 4:
            total += tl.load(fp32_bias + b_rows)[None, :]
        inside = used[:, None] & (columns < n)[None, :]
        tl.store(out + (rows * out_vectors * 8)[:, None] + columns[None, :], total.to(tl.bfloat16), inside)
