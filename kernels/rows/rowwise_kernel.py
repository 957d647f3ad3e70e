"""Writes fp8 under one scale a row. With `static`, `scales` is one given scale, and else the kernel fills it."""

import triton
import triton.language as tl
from triton.language.extra.cuda import gdc_launch_dependents, gdc_wait

from tilebook.kernels.rows.kernel import row_starts
from tilebook.kernels.rows.quantize_kernel import FP8_MAX, MIN_AMAX


@triton.jit
def scale_for(amax: tl.tensor) -> tl.tensor:
    return tl.maximum(amax, MIN_AMAX) / FP8_MAX


@triton.jit
def scaled_to_fp8(x_fp32: tl.tensor, scale: tl.tensor) -> tl.tensor:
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
        scale = scale_for(tl.max(sizes))
        tl.store(scales + row, scale)
        for first in range(BLOCK, n, BLOCK):
            later = first + columns
            tl.store(target + later, scaled_to_fp8(_read(source, later, n, GATED), scale), later < n)
    tl.store(target + columns, scaled_to_fp8(held, scale), columns < n)
