"""Applies RMSNorm and RoPE to a token's queries and keys, and writes its keys and values to a paged cache.

Strides count vectors, which tells Triton their alignment: 8 elements for the inputs, and 16 for the cache.
"""

import triton
import triton.language as tl
from triton.language.extra.cuda import gdc_launch_dependents, gdc_wait

from tilebook.kernels.rows.kernel import rms_apply, rms_rstd


@triton.jit
def _swap_pairs(held: tl.tensor) -> tl.tensor:
    even, odd = tl.split(tl.reshape(held, (held.shape[0], held.shape[1] // 2, 2)))
    return tl.reshape(tl.join(odd, even), held.shape)


@triton.jit
def _read(row: tl.tensor, columns: tl.tensor, inside: tl.tensor, ROTARY: tl.constexpr, NEOX: tl.constexpr) -> tl.tuple:
    """The elements, and in each one's place its partner."""
    own = tl.load(row + columns, inside, 0.0)
    if NEOX:
        partner = tl.load(row + (columns + ROTARY // 2) % ROTARY, inside & (columns < ROTARY), 0.0)
    else:
        partner = _swap_pairs(own)
    return own, partner


@triton.jit
def _cast(held: tl.tensor, target: tl.tensor, scale: tl.tensor) -> tl.tensor:
    if target.dtype.element_ty == tl.float8e4nv:
        held = tl.clamp(held.to(tl.float32) / scale, -448.0, 448.0)
    return held.to(target.dtype.element_ty)


@triton.jit
def tilebook_rope(
    q: tl.tensor,
    k: tl.tensor,
    v: tl.tensor,
    q_weight: tl.tensor,
    k_weight: tl.tensor,
    positions: tl.tensor,
    table: tl.tensor,
    sines: tl.tensor,
    q_out: tl.tensor,
    k_out: tl.tensor,
    cache: tl.tensor,
    slots: tl.tensor,
    q_scale: tl.tensor,
    k_scale: tl.tensor,
    v_scale: tl.tensor,
    q_heads: tl.tensor,
    kv_heads: tl.tensor,
    has_norms: tl.tensor,
    table_rows: tl.tensor,
    slot_count: tl.tensor,
    page_size: tl.tensor,
    q_stride: tl.tensor,
    q_head_stride: tl.tensor,
    k_stride: tl.tensor,
    k_head_stride: tl.tensor,
    v_stride: tl.tensor,
    v_head_stride: tl.tensor,
    page_stride: tl.tensor,
    cache_head_stride: tl.tensor,
    slot_stride: tl.tensor,
    offset: tl.tensor,
    eps: tl.tensor,
    HEAD: tl.constexpr,
    ROTARY: tl.constexpr,
    NEOX: tl.constexpr,
    BY_TOKEN: tl.constexpr,
    BLOCK: tl.constexpr,
    HEADS: tl.constexpr,
    PDL: tl.constexpr,
) -> None:
    """A token has programs for its queries, and then some for its keys and values. Each takes `HEADS` heads."""
    if PDL:
        gdc_launch_dependents()
    q_tiles = tl.cdiv(q_heads, HEADS)
    tiles = q_tiles + tl.cdiv(kv_heads, HEADS)
    token, tile = (tl.program_id(0) // tiles).to(tl.int64), tl.program_id(0) % tiles
    is_query = tile < q_tiles
    if is_query:
        source, weight, heads, head_stride = q + token * q_stride * 8, q_weight, q_heads, q_head_stride
    else:
        source, weight, heads, head_stride = k + token * k_stride * 8, k_weight, kv_heads, k_head_stride
        tile -= q_tiles
    head = (tile * HEADS + tl.arange(0, HEADS))[:, None]
    columns = tl.broadcast_to(tl.arange(0, BLOCK)[None, :], (HEADS, BLOCK))
    inside, in_rotary = (head < heads) & (columns < HEAD), columns < ROTARY

    # These loads depend on each other and miss L2, so they run while the GEMM in front does.
    slot = tl.load(slots + token, token < tl.where(is_query, 0, slot_count), -1).to(tl.int32)  # which divides faster
    gamma, partner_gamma = _read(weight, columns, columns < HEAD * has_norms, ROTARY, NEOX)
    if not BY_TOKEN:
        position = tl.minimum(tl.maximum(tl.load(positions + token), 0), table_rows - 1)  # padding holds anything
        angle = table + position * ROTARY + (columns % (ROTARY // 2) if NEOX else columns // 2)
        cos, sin = tl.load(angle, in_rotary, 1.0), tl.load(angle + ROTARY // 2, in_rotary, 0.0)
    q_divisor, k_divisor, v_divisor = 1.0, 1.0, 1.0
    if q_out.dtype.element_ty == tl.float8e4nv:
        q_divisor = tl.load(q_scale)
    if cache.dtype.element_ty == tl.float8e4nv:
        k_divisor, v_divisor = tl.load(k_scale, slot >= 0, 1.0), tl.load(v_scale, slot >= 0, 1.0)
    if PDL:
        gdc_wait()

    if BY_TOKEN:  # these are computed in the same step
        cos = tl.load(table + token * ROTARY + columns, in_rotary, 1.0)
        sin = tl.load(sines + token * ROTARY + columns, in_rotary, 0.0)
    raw, raw_partner = _read(source + head * head_stride * 8, columns, inside, ROTARY, NEOX)
    cached = (head < tl.where(slot >= 0, heads, 0)) & (columns < HEAD)
    value = tl.load(v + (token * v_stride + head * v_head_stride) * 8 + columns, cached, 0.0)
    own, partner = raw.to(tl.float32), raw_partner.to(tl.float32)
    if has_norms != 0:
        rstd = rms_rstd(own * own, 1 / HEAD, eps)
        own = rms_apply(own, rstd, gamma.to(tl.float32) + offset)
        partner = rms_apply(partner, rstd, partner_gamma.to(tl.float32) + offset)
    leads = columns < ROTARY // 2 if NEOX else columns % 2 == 0
    rotated = own * cos.to(tl.float32) + tl.where(leads, -partner, partner) * sin.to(tl.float32)
    rotated = tl.where(in_rotary, rotated, own)

    at = (token * heads + head) * HEAD + columns
    if is_query:
        tl.store(q_out + at, _cast(rotated, q_out, q_divisor), inside)
    else:
        key = rotated.to(tl.bfloat16)
        tl.store(k_out + at, key, inside)
        if slot >= 0:
            vectors = slot // page_size * page_stride + slot % page_size * slot_stride + head * cache_head_stride
            entry = cache + vectors * 16 + columns
            tl.store(entry, _cast(key, cache, k_divisor), inside)
            tl.store(entry + HEAD, _cast(value, cache, v_divisor), inside)
