"""The row-wise fp8 GEMM and the bf16 GEMM in portable Triton."""

import triton
import triton.language as tl
from triton.language.extra.cuda import gdc_launch_dependents, gdc_wait

from tilebook.kernels.gemm.portable.kernel import SWIZZLE_ROWS, locate

_INTERPRETED = tl.constexpr(triton.knobs.runtime.interpret)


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
def _add_bias(
    total: tl.tensor, bf16_bias: tl.tensor, fp32_bias: tl.tensor, bias_bytes: tl.tensor, columns: tl.tensor
) -> tl.tensor:
    if bias_bytes == 2:
        total += tl.load(bf16_bias + columns).to(tl.float32)[None, :]
    if bias_bytes == 4:
        total += tl.load(fp32_bias + columns)[None, :]
    return total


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
        total = _add_bias(total, bf16_bias, fp32_bias, bias_bytes, b_rows)
        inside = used[:, None] & (columns < n)[None, :]
        tl.store(out + (rows * out_vectors * 8)[:, None] + columns[None, :], total.to(tl.bfloat16), inside)


@triton.jit
def tilebook_gemm_bf16(
    a: tl.tensor,
    b: tl.tensor,
    bf16_out: tl.tensor,
    fp32_out: tl.tensor,
    bf16_bias: tl.tensor,
    fp32_bias: tl.tensor,
    m: tl.tensor,
    n: tl.tensor,
    k_vectors: tl.tensor,
    out_bytes: tl.tensor,
    bias_bytes: tl.tensor,
    a_vectors: tl.tensor,
    b_vectors: tl.tensor,
    out_stride: tl.tensor,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    STAGES: tl.constexpr,
    SWAP: tl.constexpr,
    PDL: tl.constexpr,
) -> None:
    """A k block is 64 values, so a config takes as much shared memory as it does in fp8."""
    if PDL:
        gdc_wait()
        gdc_launch_dependents()
    k, along_k = k_vectors * 8, tl.arange(0, 64)[None, :]
    count_m, count_n = tl.cdiv(m, BLOCK_M), tl.cdiv(n, BLOCK_N)
    for tile in range(tl.program_id(0), count_m * count_n, tl.num_programs(0)):
        i, j = locate(tile, count_m, count_n, SWIZZLE_ROWS // BLOCK_M)
        rows, columns = i * BLOCK_M + tl.arange(0, BLOCK_M), j * BLOCK_N + tl.arange(0, BLOCK_N)
        used, b_rows = (rows < m)[:, None], tl.minimum(columns, n - 1)
        a_block, b_block = (
            a + (rows * a_vectors * 8)[:, None] + along_k,
            b + (b_rows * b_vectors * 8)[:, None] + along_k,
        )
        total = tl.zeros((BLOCK_N, BLOCK_M) if SWAP else (BLOCK_M, BLOCK_N), tl.float32)
        for first in tl.range(0, k, 64, num_stages=STAGES):
            within = along_k < k - first
            x, w = tl.load(a_block + first, used & within, 0.0), tl.load(b_block + first, within, 0.0)
            if _INTERPRETED:  # the interpreter would multiply the bits of bf16 as integers
                x, w = x.to(tl.float32), w.to(tl.float32)
            total = tl.dot(w, tl.trans(x), total) if SWAP else tl.dot(x, tl.trans(w), total)
        result = _add_bias(tl.trans(total) if SWAP else total, bf16_bias, fp32_bias, bias_bytes, b_rows)
        at, inside = (rows * out_stride)[:, None] + columns[None, :], used & (columns < n)[None, :]
        if out_bytes == 2:
            tl.store(bf16_out + at, result.to(tl.bfloat16), inside)
        else:
            tl.store(fp32_out + at, result, inside)
