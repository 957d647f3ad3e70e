"""Quantises activations to fp8, with a scale for each 128 values of a row."""

import triton
import triton.language as tl
from triton.language.extra.cuda import gdc_launch_dependents, gdc_wait

from tilebook.kernels.rows import quantize_config as config

FP8_MAX = tl.constexpr(config.FP8_MAX)
MIN_AMAX = tl.constexpr(config.MIN_AMAX)


@triton.jit
def to_fp8(x_fp32: tl.tensor) -> tl.tuple:
    """The fp8 values and the scales of fp32 blocks of the shape [blocks, 128]."""
    scale = tl.maximum(tl.max(tl.abs(x_fp32), 1), MIN_AMAX) / FP8_MAX
    return (x_fp32 / scale[:, None]).to(tl.float8e4nv), scale


@triton.jit
def tilebook_quantize(
    x: tl.tensor,
    values: tl.tensor,
    scales: tl.tensor,
    blocks: tl.tensor,
    k_blocks: tl.tensor,
    m: tl.tensor,
    x_row_vectors: tl.tensor,
    scales_k_stride: tl.tensor,
    BLOCKS: tl.constexpr,
    GATED: tl.constexpr,
    PDL: tl.constexpr,
) -> None:
    """Blocks are numbered along rows, and rows through all matrices of m rows. A row's stride counts 16 bytes.

    A gated row is twice as long, and what is quantised is the SiLU of its first half times its second.
    """
    if PDL:
        gdc_launch_dependents()  # first of all, so that the GEMM behind fetches its weights meanwhile
    block = tl.program_id(0) * BLOCKS + tl.arange(0, BLOCKS)
    row, k_block, inside = block // k_blocks, block % k_blocks, block < blocks
    columns = tl.arange(0, 128)[None, :]
    x_row_stride = x_row_vectors * (128 // x.dtype.element_ty.primitive_bitwidth)
    source = x + (row * x_row_stride + k_block * 128)[:, None] + columns
    scale_at = scales + (row // m * k_blocks + k_block) * scales_k_stride + row % m
    if PDL:
        gdc_wait()
    x_fp32 = tl.load(source, inside[:, None], 0.0).to(tl.float32)
    if GATED:
        up = tl.load(source + k_blocks * 128, inside[:, None], 0.0).to(tl.float32)
        x_fp32 = x_fp32 / (1.0 + tl.exp(-x_fp32)) * up
    quantized, scale = to_fp8(x_fp32)
    tl.store(values + block.to(tl.int64)[:, None] * 128 + columns, quantized, inside[:, None])
    tl.store(scale_at, scale, inside)
