"""Kernels that write fp8 under one scale a row. With `static`, `scales` is one given scale, and else they fill it."""

import triton
import triton.language as tl
from triton.language.extra.cuda import gdc_launch_dependents, gdc_wait

from tilebook.kernels.rows.kernel import row_starts
from tilebook.kernels.rows.quantize_kernel import FP8_MAX, MIN_AMAX


@triton.jit
def _scale_for(sizes: tl.tensor) -> tl.tensor:
    return tl.maximum(tl.max(sizes), MIN_AMAX) / FP8_MAX


@triton.jit
def _to_fp8(x_fp32: tl.tensor, scale: tl.tensor) -> tl.tensor:
    """What lies beyond a static scale's range saturates."""
    return tl.clamp(x_fp32 / scale, -FP8_MAX, FP8_MAX, tl.PropagateNan.ALL).to(tl.float8e4nv)


@triton.jit
def _read(row: tl.tensor, columns: tl.tensor, n: tl.tensor, GATED: tl.constexpr) -> tl.tensor:
    x_fp32 = tl.load(row + columns, columns < n, 0.0).to(tl.float32)
    if GATED:
        x_fp32 *= tl.sigmoid(x_fp32) * tl.load(row + n + columns, columns < n, 0.0).to(tl.float32)
    return x_fp32


@triton.jit
def tilebook_quantize_rowwise(
    x: tl.tensor,
    values: tl.tensor,
    scales: tl.tensor,
    n: tl.tensor,
    static: tl.tensor,
    stride: tl.tensor,
    run: tl.tensor,
    gap: tl.tensor,
    BLOCK: tl.constexpr,
    GATED: tl.constexpr,
    PDL: tl.constexpr,
) -> None:
    """The grid is rows by blocks if `static`, and else rows. A gated row is twice as long, with the gate first."""
    if PDL:
        gdc_launch_dependents()  # first of all, so that the GEMM behind fetches its weights meanwhile
    row, columns = tl.program_id(0), tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    source = row_starts(x, row, stride, run, gap, 128 // x.dtype.element_ty.primitive_bitwidth)
    target = values + row.to(tl.int64) * n
    if PDL:
        gdc_wait()
    scale = tl.load(scales, static != 0, 0.0)
    held = _read(source, columns, n, GATED)
    if static == 0:
        sizes = tl.abs(held)
        for first in range(BLOCK, n, BLOCK):
            sizes = tl.maximum(sizes, tl.abs(_read(source, first + columns, n, GATED)))
        scale = _scale_for(sizes)
        tl.store(scales + row, scale)
        for first in range(BLOCK, n, BLOCK):
            later = first + columns
            tl.store(target + later, _to_fp8(_read(source, later, n, GATED), scale), later < n)
    tl.store(target + columns, _to_fp8(held, scale), columns < n)


@triton.jit
def tilebook_norm_rowwise(
    x: tl.tensor,
    residual: tl.tensor,
    weight: tl.tensor,
    summed: tl.tensor,
    out: tl.tensor,
    values: tl.tensor,
    scales: tl.tensor,
    n_vectors: tl.tensor,
    static: tl.tensor,
    has_residual: tl.tensor,
    has_out: tl.tensor,
    x_vectors: tl.tensor,
    residual_vectors: tl.tensor,
    offset: tl.tensor,
    eps: tl.tensor,
    BLOCK: tl.constexpr,
    PDL: tl.constexpr,
) -> None:
    """RMSNorm of one row, times `weight + offset`. It reads the weight and a static scale before it waits."""
    if PDL:
        gdc_launch_dependents()
    n = n_vectors * 8  # knowing of 16, Triton would shuffle the row through shared memory to store fp8 wider
    row, columns = tl.program_id(0).to(tl.int64), tl.arange(0, BLOCK)
    inside, at = columns < n, row * n + columns
    gamma, scale = tl.load(weight + columns, inside, 0.0), tl.load(scales, static != 0, 0.0)
    if PDL:
        gdc_wait()
    held = tl.load(x + row * x_vectors * 8 + columns, inside, 0.0).to(tl.float32)
    if has_residual != 0:
        held += tl.load(residual + row * residual_vectors * 8 + columns, inside, 0.0).to(tl.float32)
        held = held.to(tl.bfloat16).to(tl.float32)  # the norm is of the sum as it is stored
        tl.store(summed + at, held, inside)
    held *= tl.rsqrt(tl.sum(held * held) / n + eps) * (gamma.to(tl.float32) + offset)
    if has_out != 0:
        tl.store(out + at, held, inside)
    if static == 0:
        scale = _scale_for(tl.abs(held))
        tl.store(scales + row, scale)
    tl.store(values + at, _to_fp8(held, scale), inside)
