"""out = a @ b, all three row-major in fp16."""

import triton
import triton.language as tl
from triton.language.extra.cuda import gdc_launch_dependents, gdc_wait

# The tile swizzle covers this many rows before n advances, so that tiles that run together share operands in L2.
SWIZZLE_ROWS = tl.constexpr(1024)


@triton.jit
def tilebook_matmul(
    a: tl.tensor,
    b: tl.tensor,
    out: tl.tensor,
    m: tl.tensor,
    n_vectors: tl.tensor,
    k_vectors: tl.tensor,
    a_row_vectors: tl.tensor,
    b_row_vectors: tl.tensor,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
    TENSOR_CORES: tl.constexpr,
    VECTOR: tl.constexpr,
    PDL: tl.constexpr,
) -> None:
    n, k = n_vectors * VECTOR, k_vectors * VECTOR
    a_stride, b_stride = a_row_vectors.to(tl.int64) * VECTOR, b_row_vectors.to(tl.int64) * VECTOR
    swizzle: tl.constexpr = SWIZZLE_ROWS // BLOCK_M
    tile, count_n = tl.program_id(0), tl.cdiv(n, BLOCK_N)
    top = tile // (swizzle * count_n) * swizzle
    height, in_swizzle = tl.minimum(swizzle, tl.cdiv(m, BLOCK_M) - top), tile - top * count_n
    rows = ((top + in_swizzle % height) * BLOCK_M + tl.arange(0, BLOCK_M))[:, None]
    columns = (in_swizzle // height * BLOCK_N + tl.arange(0, BLOCK_N))[None, :]

    along_k = tl.arange(0, BLOCK_K)
    a_block = a + tl.minimum(rows, m - 1) * a_stride + along_k[None, :]  # past m, any row will do: it is not stored
    b_block = b + along_k[:, None] * b_stride + columns
    total = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    if PDL:
        gdc_wait()
        gdc_launch_dependents()
    for step in range(tl.cdiv(k, BLOCK_K)):
        inside = along_k < k - step * BLOCK_K
        left = tl.load(a_block, inside[None, :], 0.0)
        right = tl.load(b_block, inside[:, None] & (columns < n), 0.0)
        if TENSOR_CORES:
            total = tl.dot(left, right, total)
        else:
            total = tl.dot(left.to(tl.float32), right.to(tl.float32), total, input_precision="ieee")
        a_block += BLOCK_K
        b_block += BLOCK_K * b_stride
    tl.store(out + rows.to(tl.int64) * n + columns, total.to(tl.float16), (rows < m) & (columns < n))
