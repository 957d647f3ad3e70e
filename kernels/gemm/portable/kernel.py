"""The three block-scaled fp8 GEMMs in portable Triton."""

import triton
import triton.language as tl
from triton.language.extra.cuda import gdc_launch_dependents, gdc_wait

from tilebook.kernels.gemm.kinds import Kind

CONTIGUOUS = tl.constexpr(int(Kind.CONTIGUOUS))
MASKED = tl.constexpr(int(Kind.MASKED))

# The tile swizzle covers this many rows before n advances, so that tiles that run together share operands in L2.
SWIZZLE_ROWS = tl.constexpr(1024)


@triton.jit
def locate(index: tl.tensor, count_m: tl.tensor, count_n: tl.tensor, SWIZZLE: tl.constexpr) -> tl.tensor:
    top = index // (SWIZZLE * count_n) * SWIZZLE
    height = tl.minimum(SWIZZLE, count_m - top)
    in_swizzle = index - top * count_n
    return top + in_swizzle % height, in_swizzle // height


@triton.jit
def _largest(counts: tl.tensor, length: tl.tensor) -> tl.tensor:
    largest = tl.zeros((256,), tl.int32)
    for first in range(0, length, 256):
        at = first + tl.arange(0, 256)
        largest = tl.maximum(largest, tl.load(counts + at, at < length, 0))
    return tl.max(largest)


@triton.jit
def _multiply(
    a_rows: tl.tensor,
    b_rows: tl.tensor,
    a_scales: tl.tensor,
    b_scales: tl.tensor,
    scale_steps: tl.tensor,
    used: tl.tensor,
    k_blocks: tl.tensor,
    STAGES: tl.constexpr,
    SWAP: tl.constexpr,
) -> tl.tensor:
    """One tile, from pointers to the start of each of its rows of A and B and to their first scales."""
    along_k = tl.arange(0, 128)[None, :]
    a_block, b_block = a_rows[:, None] + along_k, b_rows[:, None] + along_k
    if SWAP:
        total = tl.zeros((b_rows.shape[0], a_rows.shape[0]), tl.float32)
    else:
        total = tl.zeros((a_rows.shape[0], b_rows.shape[0]), tl.float32)
    for _ in tl.range(k_blocks, num_stages=STAGES):  # said here, the stages also cover the loads of scales
        a, b = tl.load(a_block, used[:, None], 0.0), tl.load(b_block)
        a_scale, b_scale = tl.load(a_scales, used, 0.0), tl.load(b_scales)
        if len(b_scale.shape) == 0:  # the tile lies within one block of weights
            scale = (a_scale * b_scale)[None, :] if SWAP else (a_scale * b_scale)[:, None]
        else:
            scale = b_scale[:, None] * a_scale[None, :] if SWAP else a_scale[:, None] * b_scale[None, :]
        total += (tl.dot(b, tl.trans(a)) if SWAP else tl.dot(a, tl.trans(b))) * scale
        a_block += 128
        b_block += 128
        a_scales += scale_steps[0]
        b_scales += scale_steps[1]
    return tl.trans(total) if SWAP else total


@triton.jit
def tilebook_gemm(
    a: tl.tensor,
    a_scales: tl.tensor,
    b: tl.tensor,
    b_scales: tl.tensor,
    out: tl.tensor,
    routing: tl.tensor,
    m: tl.tensor,
    n_vectors: tl.tensor,
    k_blocks: tl.tensor,
    groups: tl.tensor,
    a_group_stride: tl.tensor,
    a_row_stride: tl.tensor,
    b_group_stride: tl.tensor,
    b_row_stride: tl.tensor,
    out_group_vectors: tl.tensor,
    out_row_vectors: tl.tensor,
    a_scales_group_stride: tl.tensor,
    a_scales_row_stride: tl.tensor,
    a_scales_k_stride: tl.tensor,
    b_scales_group_stride: tl.tensor,
    b_scales_row_stride: tl.tensor,
    b_scales_k_stride: tl.tensor,
    KIND: tl.constexpr,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    STAGES: tl.constexpr,
    SWAP: tl.constexpr,
    PDL: tl.constexpr,
) -> None:
    """Each program takes every (number of programs)-th tile. Sizes in vectors count 8 elements, so that Triton sees
    that the output's rows can be written 16 bytes at a time."""
    if PDL:
        gdc_wait()
        gdc_launch_dependents()
    n = n_vectors * 8
    height = tl.minimum(_largest(routing, groups), m) if KIND == MASKED else m
    count_m, count_n = tl.cdiv(height, BLOCK_M), tl.cdiv(n, BLOCK_N)
    tiles = count_m * count_n * (groups if KIND == MASKED else 1)
    for tile in range(tl.program_id(0), tiles, tl.num_programs(0)):
        group, plane, end = 0, 0, m
        if KIND == MASKED:
            # The first rows of all groups come first: they are the ones in use, and spread evenly over the programs.
            i, group, j = tile // (groups * count_n), tile // count_n % groups, tile % count_n
            plane, end = group, tl.minimum(tl.load(routing + group), m)
        else:
            i, j = locate(tile, count_m, count_n, SWIZZLE_ROWS // BLOCK_M)
        if KIND == CONTIGUOUS:
            group = tl.load(routing + i * BLOCK_M)
            end = tl.where((group >= 0) & (group < groups), m, 0)

        if i * BLOCK_M < end:
            rows, columns = i * BLOCK_M + tl.arange(0, BLOCK_M), j * BLOCK_N + tl.arange(0, BLOCK_N)
            used = rows < end
            if KIND == CONTIGUOUS:
                used = tl.load(routing + rows, used, -1) == group
            b_rows = tl.minimum(columns, n - 1)  # past n, any row will do: it is not stored
            b_scale_rows = j * BLOCK_N // 128 if BLOCK_N <= 128 else b_rows // 128
            total = _multiply(
                a + plane * a_group_stride + rows * a_row_stride,
                b + group * b_group_stride + b_rows * b_row_stride,
                a_scales + plane * a_scales_group_stride + rows * a_scales_row_stride,
                b_scales + group * b_scales_group_stride + b_scale_rows * b_scales_row_stride,
                (a_scales_k_stride, b_scales_k_stride),
                used,
                k_blocks,
                STAGES,
                SWAP,
            )
            out_rows = out + (plane * out_group_vectors + rows * out_row_vectors) * 8
            inside = used[:, None] & (columns < n)[None, :]
            tl.store(out_rows[:, None] + columns[None, :], total.to(tl.bfloat16), inside)
