"""A norm and a gate that each write fp8, bf16 or both. Strides count vectors of 8, which tells Triton their alignment.

Both read their weights before they wait for the kernel in front, since in a server those have left L2.
"""

import triton
import triton.language as tl
from triton.language.extra.cuda import gdc_launch_dependents, gdc_wait

from tilebook.kernels.rows.fused_builds import ACTIVATIONS
from tilebook.kernels.rows.quantize_kernel import to_fp8

SILU = tl.constexpr(ACTIVATIONS.index("silu"))
SIGMOID = tl.constexpr(ACTIVATIONS.index("sigmoid"))
GELU = tl.constexpr(ACTIVATIONS.index("gelu"))


@triton.jit
def tilebook_fused_norm(
    x: tl.tensor,
    residual: tl.tensor,
    weight: tl.tensor,
    summed: tl.tensor,
    out: tl.tensor,
    values: tl.tensor,
    scales: tl.tensor,
    k_blocks: tl.tensor,
    has_residual: tl.tensor,
    has_out: tl.tensor,
    has_values: tl.tensor,
    x_stride: tl.tensor,
    residual_stride: tl.tensor,
    scales_k_stride: tl.tensor,
    offset: tl.tensor,
    eps: tl.tensor,
    BLOCK: tl.constexpr,
    PDL: tl.constexpr,
) -> None:
    """RMSNorm of one row, times `weight + offset`."""
    if PDL:
        gdc_launch_dependents()
    row, k_block = tl.program_id(0).to(tl.int64), tl.arange(0, BLOCK // 128)
    columns = k_block[:, None] * 128 + tl.arange(0, 128)[None, :]
    inside, at = columns < k_blocks * 128, row * k_blocks * 128 + columns
    gamma = tl.load(weight + columns, inside, 0.0)
    if PDL:
        gdc_wait()
    raw = tl.load(x + row * x_stride * 8 + columns, inside, 0.0)
    if has_residual != 0:
        other = tl.load(residual + row * residual_stride * 8 + columns, inside, 0.0)
        raw = (raw.to(tl.float32) + other.to(tl.float32)).to(tl.bfloat16)
        tl.store(summed + at, raw, inside)
    held = raw.to(tl.float32)
    rstd = tl.rsqrt(tl.sum(tl.sum(held * held, 1), 0) / (k_blocks * 128) + eps)
    result = held * rstd * (gamma.to(tl.float32) + offset)
    if has_out != 0:
        tl.store(out + at, result, inside)
    if has_values != 0:
        quantized, scale = to_fp8(result)
        # With 16 to a store, Triton would deal the row out afresh through shared memory.
        tl.store(tl.max_contiguous(values + at, (1, 8)), quantized, inside)
        tl.store(scales + k_block * scales_k_stride + row, scale, k_block < k_blocks)


@triton.jit
def _activate(gate: tl.tensor, ACTIVATION: tl.constexpr) -> tl.tensor:
    if ACTIVATION == SILU:
        result = gate * tl.sigmoid(gate)
    elif ACTIVATION == SIGMOID:
        result = tl.sigmoid(gate)
    elif ACTIVATION == GELU:
        result = 0.5 * gate * (1.0 + tl.erf(gate * 0.7071067811865476))
    else:  # (1 + tanh(u)) / 2 is sigmoid(2u), and the constant is 2 * sqrt(2 / pi)
        result = gate * tl.sigmoid(1.5957691216057308 * (gate + 0.044715 * gate * gate * gate))
    return result


@triton.jit
def tilebook_gate(
    x: tl.tensor,
    gate: tl.tensor,
    weight: tl.tensor,
    out: tl.tensor,
    values: tl.tensor,
    scales: tl.tensor,
    blocks: tl.tensor,
    k_blocks: tl.tensor,
    has_out: tl.tensor,
    x_stride: tl.tensor,
    gate_stride: tl.tensor,
    scales_k_stride: tl.tensor,
    eps: tl.tensor,
    ACTIVATION: tl.constexpr,
    NORM: tl.constexpr,
    BLOCKS: tl.constexpr,
    PDL: tl.constexpr,
) -> None:
    """`x * activation(gate)`. With `NORM`, each block of x is a head that goes through RMSNorm first."""
    if PDL:
        gdc_launch_dependents()
    block = tl.program_id(0) * BLOCKS + tl.arange(0, BLOCKS)
    row, k_block, inside = block // k_blocks, block % k_blocks, block < blocks
    columns = tl.broadcast_to(tl.arange(0, 128)[None, :], (BLOCKS, 128))
    if NORM:
        gamma = tl.load(weight + columns)
    if PDL:
        gdc_wait()
    held = tl.load(x + (row * x_stride * 8 + k_block * 128)[:, None] + columns, inside[:, None], 0.0)
    gate_values = tl.load(gate + (row * gate_stride * 8 + k_block * 128)[:, None] + columns, inside[:, None], 0.0)
    result = held.to(tl.float32)
    if NORM:
        result *= tl.rsqrt(tl.sum(result * result, 1, keep_dims=True) / 128 + eps) * gamma.to(tl.float32)
    result *= _activate(gate_values.to(tl.float32), ACTIVATION)
    at = block.to(tl.int64)[:, None] * 128 + columns
    if has_out != 0:
        tl.store(out + at, result, inside[:, None])
    quantized, scale = to_fp8(result)
    tl.store(values + at, quantized, inside[:, None])
    tl.store(scales + k_block * scales_k_stride + row, scale, inside)
