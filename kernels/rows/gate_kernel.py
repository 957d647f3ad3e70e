"""An MLP's activation, attention's output gate, and the gated norm of linear attention."""

import triton
import triton.language as tl
from triton.language.extra.cuda import gdc_launch_dependents, gdc_wait

from tilebook.kernels.rows.kernel import rms_apply, rms_rstd
from tilebook.kernels.rows.quantize_kernel import to_fp8


@triton.jit
def _activate(gate: tl.tensor, STEP: tl.constexpr) -> tl.tensor:
    if STEP.gate == "silu":
        result = gate * tl.sigmoid(gate)
    elif STEP.gate == "sigmoid":
        result = tl.sigmoid(gate)
    elif STEP.gate == "gelu":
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
    n_vectors: tl.tensor,
    x_first: tl.tensor,
    x_stride: tl.tensor,
    gate_stride: tl.tensor,
    scales_k_stride: tl.tensor,
    eps: tl.tensor,
    STEP: tl.constexpr,
    BLOCKS: tl.constexpr,
    PDL: tl.constexpr,
) -> None:
    """`x * activation(gate)`, by blocks of 128. Under a norm, each block of x is a head.

    Strides, and `x_first`, the column at which x starts, count vectors of 8. That tells Triton their alignment.
    """
    if PDL:
        gdc_launch_dependents()
    n, block = n_vectors * 8, tl.program_id(0) * BLOCKS + tl.arange(0, BLOCKS)
    k_blocks = tl.cdiv(n, 128)
    row, k_block = block // k_blocks, block % k_blocks
    in_block = tl.broadcast_to(tl.arange(0, 128)[None, :], (BLOCKS, 128))
    columns = k_block[:, None] * 128 + in_block
    inside = (block < blocks)[:, None] & (columns < n)
    if STEP.norm != "":
        gamma = tl.load(weight + in_block)  # before the wait, since in a server it has left L2
    if PDL:
        gdc_wait()
    held = tl.load(x + (row * x_stride + x_first)[:, None] * 8 + columns, inside, 0.0)
    opening = tl.load(gate + (row * gate_stride)[:, None] * 8 + columns, inside, 0.0)
    result = held.to(tl.float32)
    if STEP.norm != "":
        result = rms_apply(result, rms_rstd(result * result, 1 / 128, eps), gamma)
    result *= _activate(opening.to(tl.float32), STEP)
    at = row.to(tl.int64)[:, None] * n + columns
    if STEP.keep or STEP.quantize == "":
        tl.store(out + at, result, inside)
    if STEP.quantize != "":
        quantized, scale = to_fp8(result)
        tl.store(values + at, quantized, inside)
        tl.store(scales + k_block * scales_k_stride + row, scale, block < blocks)
