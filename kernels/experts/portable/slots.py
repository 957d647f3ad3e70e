"""The kernels around an expert layer's GEMMs: they quantise its tokens, place its slots, and sum their rows.

A slot is one of a token's top-k choices. `slot_experts` holds its expert on this GPU, or -1. `row_slots` lists the
slots that have one, expert by expert. `tiles` holds a count, and then each tile's expert, first row and end row.
"""

import triton
import triton.language as tl
from triton.language.extra.cuda import gdc_launch_dependents, gdc_wait

from tilebook.kernels.rows.quantize_kernel import to_fp8

PASS = tl.constexpr(1024)  # the slots that a program looks at in one step
CHOICES = tl.constexpr(8)  # summed at once: the top-k of most models


@triton.jit
def _own_blocks(program: tl.tensor, tokens: tl.tensor, k_blocks: tl.tensor, BLOCKS: tl.constexpr) -> tl.tuple:
    """The token and the place in it of each of a program's blocks of 128 values, and whether that token exists."""
    block = program * BLOCKS + tl.arange(0, BLOCKS)
    return block // k_blocks, block % k_blocks, block // k_blocks < tokens


@triton.jit
def _elements(row: tl.tensor, k_block: tl.tensor, row_vectors: tl.tensor) -> tl.tensor:
    """A stride counts 8 elements, so that Triton sees that rows are aligned."""
    return ((row.to(tl.int64) * row_vectors + k_block * 16) * 8)[:, None] + tl.arange(0, 128)[None, :]


@triton.jit
def tilebook_count_slots(
    x: tl.tensor,
    ids: tl.tensor,
    expert_map: tl.tensor,
    slot_experts: tl.tensor,
    counts: tl.tensor,
    values: tl.tensor,
    scales: tl.tensor,
    tokens: tl.tensor,
    top_k: tl.tensor,
    experts: tl.tensor,
    map_length: tl.tensor,
    k_blocks: tl.tensor,
    x_row_vectors: tl.tensor,
    BLOCKS: tl.constexpr,
    PDL: tl.constexpr,
) -> None:
    """A program for each expert counts its slots, and the others quantise each token once."""
    if PDL:
        gdc_wait()
        gdc_launch_dependents()
    program, slots = tl.program_id(0), tokens * top_k
    if program < experts:
        own = tl.zeros((PASS,), tl.int32)
        for first in range(0, slots, PASS):
            slot = first + tl.arange(0, PASS)
            named = tl.load(ids + slot, slot < slots, -1)
            if map_length > 0:
                named = tl.load(expert_map + named, (named >= 0) & (named < map_length), -1).to(named.dtype)
            expert = tl.where((named >= 0) & (named < experts), named, -1).to(tl.int32)
            tl.store(slot_experts + slot, expert, slot < tl.where(program == 0, slots, 0))
            own += (expert == program).to(tl.int32)
        tl.store(counts + program, tl.sum(own))
    else:
        token, k_block, inside = _own_blocks(program - experts, tokens, k_blocks, BLOCKS)
        x_bf16 = tl.load(x + _elements(token, k_block, x_row_vectors), inside[:, None], 0.0)
        quantized, scale = to_fp8(x_bf16.to(tl.float32))
        tl.store(values + _elements(token, k_block, k_blocks * 16), quantized, inside[:, None])
        tl.store(scales + token * k_blocks + k_block, scale, inside)


@triton.jit
def tilebook_place_slots(
    slot_experts: tl.tensor,
    counts: tl.tensor,
    row_slots: tl.tensor,
    tiles: tl.tensor,
    slots: tl.tensor,
    block_m: tl.tensor,
    PDL: tl.constexpr,
) -> None:
    """A program for each expert lists its tiles and its slots."""
    if PDL:
        gdc_wait()
        gdc_launch_dependents()
    expert, along = tl.program_id(0), tl.arange(0, PASS)
    start, first_tile = 0, 0
    for first in range(0, expert, PASS):
        earlier = tl.load(counts + first + along, first + along < expert, 0)
        start += tl.sum(earlier)
        first_tile += tl.sum(tl.cdiv(earlier, block_m))
    rows = tl.load(counts + expert)
    own_tiles = tl.cdiv(rows, block_m)
    if expert == tl.num_programs(0) - 1:
        tl.store(tiles, first_tile + own_tiles)
    for first in range(0, own_tiles, PASS):
        at = first + along
        tile = tiles + 1 + 3 * (first_tile + at).to(tl.int64)
        tl.store(tile, expert, at < own_tiles)
        tl.store(tile + 1, start + at * block_m, at < own_tiles)
        tl.store(tile + 2, start + rows, at < own_tiles)
    for first in range(0, tl.where(rows > 0, slots, 0), PASS):
        own = (tl.load(slot_experts + first + along, first + along < slots, -1) == expert).to(tl.int32)
        tl.store(row_slots + start + tl.cumsum(own, 0) - 1, first + along, own > 0)
        start += tl.sum(own)


@triton.jit
def tilebook_sum_slots(
    rows: tl.tensor,
    slot_experts: tl.tensor,
    weights: tl.tensor,
    out: tl.tensor,
    tokens: tl.tensor,
    top_k: tl.tensor,
    k_blocks: tl.tensor,
    out_row_vectors: tl.tensor,
    BLOCKS: tl.constexpr,
    PDL: tl.constexpr,
) -> None:
    """Sums each token's weighted rows in fp32, in the order of its slots."""
    if PDL:
        gdc_wait()
        gdc_launch_dependents()
    token, k_block, inside = _own_blocks(tl.program_id(0), tokens, k_blocks, BLOCKS)
    total, choices = tl.zeros((BLOCKS, 128), tl.float32), tl.where(inside, top_k, 0)
    for first in range(0, top_k, CHOICES):
        for step in tl.static_range(CHOICES):  # unrolled, so that these loads are in flight together
            slot = token * top_k + first + step
            here = tl.load(slot_experts + slot, first + step < choices, -1) >= 0
            weight = tl.load(weights + slot, here, 0.0).to(tl.float32)
            value = tl.load(rows + _elements(slot, k_block, k_blocks * 16), here[:, None], 0.0)
            total += value.to(tl.float32) * weight[:, None]
    tl.store(out + _elements(token, k_block, out_row_vectors), total.to(tl.bfloat16), inside[:, None])
