"""An expert layer's two GEMMs. A job is 128 columns of one of the tiles that `slots` has listed.

They read and write rows where their tokens and slots lie, so nothing is scattered and nothing is padded.
With `PER_CHANNEL` each row of weights has one scale, and `scales_k_stride` leads from a gate row's to its up row's.
"""

import triton
import triton.language as tl
from triton.language.extra.cuda import gdc_launch_dependents, gdc_wait

from tilebook.kernels.gemm.portable.kernel import _multiply
from tilebook.kernels.rows.quantize_kernel import to_fp8


@triton.jit
def _tile(tiles: tl.tensor, row_slots: tl.tensor, index: tl.tensor, BLOCK_M: tl.constexpr) -> tl.tuple:
    """Its expert, the slots of its rows, and which of those are in use."""
    tile = tiles + 1 + 3 * index.to(tl.int64)
    row = tl.load(tile + 1) + tl.arange(0, BLOCK_M)
    used = row < tl.load(tile + 2)
    return tl.load(tile).to(tl.int64), tl.load(row_slots + row, used, 0).to(tl.int64), used


@triton.jit
def tilebook_gate_up(
    tiles: tl.tensor,
    row_slots: tl.tensor,
    a: tl.tensor,
    a_scales: tl.tensor,
    b: tl.tensor,
    b_scales: tl.tensor,
    out: tl.tensor,
    out_scales: tl.tensor,
    n_blocks: tl.tensor,
    k_blocks: tl.tensor,
    b_expert_stride: tl.tensor,
    b_row_stride: tl.tensor,
    scales_expert_stride: tl.tensor,
    scales_row_stride: tl.tensor,
    scales_k_stride: tl.tensor,
    top_k: tl.tensor,
    BLOCK_M: tl.constexpr,
    STAGES: tl.constexpr,
    SWAP: tl.constexpr,
    PER_CHANNEL: tl.constexpr,
    PDL: tl.constexpr,
) -> None:
    """Quantises `silu(gate) * up` for each slot. `n_blocks` counts the gate's blocks, and the up's follow them."""
    if PDL:
        gdc_wait()
        gdc_launch_dependents()
    along, steps = tl.arange(0, 128), (1, 0 if PER_CHANNEL else scales_k_stride)
    for job in range(tl.program_id(0), tl.load(tiles) * n_blocks, tl.num_programs(0)):
        expert, slot, used = _tile(tiles, row_slots, job // n_blocks, BLOCK_M)
        block = job % n_blocks
        b_rows = b + expert * b_expert_stride + (block * 128 + along) * b_row_stride
        scale_row = block * 128 + along if PER_CHANNEL else block
        b_scale = b_scales + expert * scales_expert_stride + scale_row * scales_row_stride
        a_block = slot // top_k * k_blocks
        a_rows, a_scale = a + a_block * 128, a_scales + a_block
        gate = _multiply(a_rows, b_rows, a_scale, b_scale, steps, used, k_blocks, STAGES, SWAP)
        b_rows += n_blocks * 128 * b_row_stride
        b_scale += scales_k_stride if PER_CHANNEL else n_blocks * scales_row_stride
        up = _multiply(a_rows, b_rows, a_scale, b_scale, steps, used, k_blocks, STAGES, SWAP)
        quantized, scale = to_fp8(gate / (1.0 + tl.exp(-gate)) * up)
        out_block = slot * n_blocks + block
        tl.store(out + (out_block * 128)[:, None] + along[None, :], quantized, used[:, None])
        tl.store(out_scales + out_block, scale, used)


@triton.jit
def tilebook_down(
    tiles: tl.tensor,
    row_slots: tl.tensor,
    a: tl.tensor,
    a_scales: tl.tensor,
    b: tl.tensor,
    b_scales: tl.tensor,
    out: tl.tensor,
    n_blocks: tl.tensor,
    k_blocks: tl.tensor,
    b_expert_stride: tl.tensor,
    b_row_stride: tl.tensor,
    scales_expert_stride: tl.tensor,
    scales_row_stride: tl.tensor,
    scales_k_stride: tl.tensor,
    BLOCK_M: tl.constexpr,
    STAGES: tl.constexpr,
    SWAP: tl.constexpr,
    PER_CHANNEL: tl.constexpr,
    PDL: tl.constexpr,
) -> None:
    if PDL:
        gdc_wait()
        gdc_launch_dependents()
    along, steps = tl.arange(0, 128), (1, 0 if PER_CHANNEL else scales_k_stride)
    for job in range(tl.program_id(0), tl.load(tiles) * n_blocks, tl.num_programs(0)):
        expert, slot, used = _tile(tiles, row_slots, job // n_blocks, BLOCK_M)
        block = job % n_blocks
        b_rows = b + expert * b_expert_stride + (block * 128 + along) * b_row_stride
        scale_row = block * 128 + along if PER_CHANNEL else block
        b_scale = b_scales + expert * scales_expert_stride + scale_row * scales_row_stride
        a_rows, a_scale = a + slot * k_blocks * 128, a_scales + slot * k_blocks
        total = _multiply(a_rows, b_rows, a_scale, b_scale, steps, used, k_blocks, STAGES, SWAP)
        out_block = slot * n_blocks + block
        tl.store(out + (out_block * 128)[:, None] + along[None, :], total.to(tl.bfloat16), used[:, None])
