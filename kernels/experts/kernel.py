"""Moves rows between tokens and experts.

A slot is one of a token's top-k choices. `slot_rows` holds the row of the GEMMs' buffers that each slot got, or -1 if
its expert is not here. An expert's rows are in the order of their tokens, so no result depends on timing.
"""

import triton
import triton.language as tl
from triton.language.extra.cuda import gdc_launch_dependents, gdc_wait

from tilebook.kernels.quantize.kernel import to_fp8
from tilebook.kernels.sizes import GROUP_ALIGNMENT

ALIGNMENT = tl.constexpr(GROUP_ALIGNMENT)
SLOTS = tl.constexpr(8)  # taken at once: the top-k of most models
FILL = tl.constexpr(1024)


@triton.jit
def _slots(token: tl.tensor, first: tl.tensor, tokens: tl.tensor, top_k: tl.tensor) -> tl.tuple:
    choice = first + tl.arange(0, SLOTS)[None, :]
    return token[:, None] * top_k + choice, (token < tokens)[:, None] & (choice < top_k)


@triton.jit
def _chosen(ids: tl.tensor, token: tl.tensor, tokens: tl.tensor, top_k: tl.tensor) -> tl.tensor:
    """1 for each token that chose this program's expert. One that chose it twice still takes one row."""
    chosen = tl.zeros(token.shape, tl.int32)
    for first in range(0, top_k, SLOTS):
        slot, inside = _slots(token, first, tokens, top_k)
        chosen |= tl.max((tl.load(ids + slot, inside, -1) == tl.program_id(0)).to(tl.int32), 1)
    return chosen


@triton.jit
def _padded_rows(counts: tl.tensor, experts: tl.tensor) -> tl.tensor:
    """The rows that the first so many experts take in the contiguous layout."""
    blocks = tl.zeros((256,), tl.int32)
    for first in range(0, experts, 256):
        at = first + tl.arange(0, 256)
        blocks += tl.cdiv(tl.load(counts + at, at < experts, 0), ALIGNMENT)
    return tl.sum(blocks) * ALIGNMENT


@triton.jit
def _label_rows(counts: tl.tensor, row_groups: tl.tensor, m: tl.tensor) -> tl.tensor:
    """Fills in this expert's part of `row_groups` and a share of its unused end. Returns the expert's first row."""
    expert, experts = tl.program_id(0), tl.num_programs(0)
    start, count = _padded_rows(counts, expert), tl.load(counts + expert)
    padded = tl.cdiv(count, ALIGNMENT) * ALIGNMENT
    for first in range(0, padded, FILL):
        at = first + tl.arange(0, FILL)
        tl.store(row_groups + start + at, tl.where(at < count, expert, -1), at < padded)
    for first in range(_padded_rows(counts, experts) + expert * FILL, m, experts * FILL):
        at = first + tl.arange(0, FILL)
        tl.store(row_groups + at, -1, at < m)
    return start


@triton.jit
def tilebook_count_tokens(
    ids: tl.tensor, counts: tl.tensor, tokens: tl.tensor, top_k: tl.tensor, TOKENS: tl.constexpr, PDL: tl.constexpr
) -> None:
    """A program for each expert."""
    if PDL:
        gdc_launch_dependents()
        gdc_wait()
    chosen = tl.zeros((TOKENS,), tl.int32)
    for first in range(0, tokens, TOKENS):
        chosen += _chosen(ids, first + tl.arange(0, TOKENS), tokens, top_k)
    tl.store(counts + tl.program_id(0), tl.sum(chosen))


@triton.jit
def tilebook_place_tokens(
    ids: tl.tensor,
    counts: tl.tensor,
    slot_rows: tl.tensor,
    row_groups: tl.tensor,
    tokens: tl.tensor,
    top_k: tl.tensor,
    m: tl.tensor,
    CONTIGUOUS: tl.constexpr,
    TOKENS: tl.constexpr,
    PDL: tl.constexpr,
) -> None:
    """A program for each expert. The contiguous layout reads `counts`, and the masked one writes them."""
    if PDL:
        gdc_launch_dependents()
        gdc_wait()
    expert = tl.program_id(0)
    if CONTIGUOUS:  # noqa: SIM108 (only a statement keeps the other branch from being compiled)
        start = _label_rows(counts, row_groups, m)
    else:
        start = expert * m
    end = start
    for first_token in range(0, tokens, TOKENS):
        token = first_token + tl.arange(0, TOKENS)
        chosen = _chosen(ids, token, tokens, top_k)
        row = end + tl.cumsum(chosen, 0) - 1
        end += tl.sum(chosen)
        for first in range(0, top_k, SLOTS):
            slot, inside = _slots(token, first, tokens, top_k)
            choice = tl.load(ids + slot, inside, -1)
            absent = (choice < 0) | (choice >= tl.num_programs(0))
            owner = tl.where(absent, 0, choice)  # the first program also marks the slots of absent experts
            tl.store(slot_rows + slot, tl.where(absent, -1, row[:, None]), inside & (owner == expert))
    if not CONTIGUOUS:
        tl.store(counts + expert, end - start)


@triton.jit
def _own_blocks(rows: tl.tensor, k_blocks: tl.tensor, BLOCKS: tl.constexpr) -> tl.tuple:
    """The row and the place in it of each of this program's blocks of 128 values, and whether that row exists."""
    block = tl.program_id(0) * BLOCKS + tl.arange(0, BLOCKS)
    return block // k_blocks, block % k_blocks, block // k_blocks < rows


@triton.jit
def _elements(row: tl.tensor, k_block: tl.tensor, row_blocks: tl.tensor) -> tl.tensor:
    return ((row.to(tl.int64) * row_blocks + k_block) * 128)[:, None] + tl.arange(0, 128)[None, :]


@triton.jit
def _scale_at(row: tl.tensor, k_block: tl.tensor, k_blocks: tl.tensor, m: tl.tensor, k_stride: tl.tensor) -> tl.tensor:
    """Rows are numbered through all matrices of m rows, and each matrix's scales are column-major."""
    return (row // m * k_blocks + k_block) * k_stride + row % m


@triton.jit
def tilebook_scatter_tokens(
    x: tl.tensor,
    slot_rows: tl.tensor,
    values: tl.tensor,
    scales: tl.tensor,
    tokens: tl.tensor,
    top_k: tl.tensor,
    k_blocks: tl.tensor,
    m: tl.tensor,
    x_row_vectors: tl.tensor,
    scales_k_stride: tl.tensor,
    BLOCKS: tl.constexpr,
    PDL: tl.constexpr,
) -> None:
    """Quantises each token once, and writes it to the row of each of its slots."""
    if PDL:
        # In this order, all earlier kernels have ended when the GEMM starts: its routing and its weights are final.
        gdc_wait()
        gdc_launch_dependents()
    token, k_block, inside = _own_blocks(tokens, k_blocks, BLOCKS)
    source = x + ((token * x_row_vectors + k_block * 16) * 8)[:, None] + tl.arange(0, 128)[None, :]
    narrow, scale = to_fp8(tl.load(source, inside[:, None], 0.0).to(tl.float32))
    for choice in range(top_k):
        row = tl.load(slot_rows + token * top_k + choice, inside, -1)
        tl.store(values + _elements(row, k_block, k_blocks), narrow, (row >= 0)[:, None])
        tl.store(scales + _scale_at(row, k_block, k_blocks, m, scales_k_stride), scale, row >= 0)


@triton.jit
def tilebook_activate_rows(
    gate_up: tl.tensor,
    slot_rows: tl.tensor,
    values: tl.tensor,
    scales: tl.tensor,
    slots: tl.tensor,
    k_blocks: tl.tensor,
    m: tl.tensor,
    scales_k_stride: tl.tensor,
    BLOCKS: tl.constexpr,
    PDL: tl.constexpr,
) -> None:
    """Quantises `silu(gate) * up`. It goes by slots, and so never visits a row that is not in use."""
    if PDL:
        gdc_launch_dependents()
        gdc_wait()
    slot, k_block, inside = _own_blocks(slots, k_blocks, BLOCKS)
    row = tl.load(slot_rows + slot, inside, -1)
    used = (row >= 0)[:, None]
    gate = tl.load(gate_up + _elements(row, k_block, 2 * k_blocks), used, 0.0).to(tl.float32)
    up = tl.load(gate_up + _elements(row, k_blocks + k_block, 2 * k_blocks), used, 0.0).to(tl.float32)
    narrow, scale = to_fp8(gate / (1.0 + tl.exp(-gate)) * up)
    tl.store(values + _elements(row, k_block, k_blocks), narrow, used)
    tl.store(scales + _scale_at(row, k_block, k_blocks, m, scales_k_stride), scale, row >= 0)


@triton.jit
def tilebook_combine_rows(
    rows: tl.tensor,
    slot_rows: tl.tensor,
    weights: tl.tensor,
    out: tl.tensor,
    tokens: tl.tensor,
    top_k: tl.tensor,
    k_blocks: tl.tensor,
    BLOCKS: tl.constexpr,
    PDL: tl.constexpr,
) -> None:
    """Sums each token's weighted rows in fp32, in the order of its slots."""
    if PDL:
        gdc_launch_dependents()
        gdc_wait()
    token, k_block, inside = _own_blocks(tokens, k_blocks, BLOCKS)
    total, choices = tl.zeros((BLOCKS, 128), tl.float32), tl.where(inside, top_k, 0)
    for first in range(0, top_k, SLOTS):
        for step in tl.static_range(SLOTS):  # unrolled, so that these loads are in flight together
            slot = token * top_k + first + step
            row = tl.load(slot_rows + slot, first + step < choices, -1)
            weight = tl.load(weights + slot, row >= 0, 0.0).to(tl.float32)
            value = tl.load(rows + _elements(row, k_block, k_blocks), (row >= 0)[:, None], 0.0)
            total += value.to(tl.float32) * weight[:, None]
    tl.store(out + _elements(token, k_block, k_blocks), total.to(tl.bfloat16), inside[:, None])
