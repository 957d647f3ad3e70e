"""Random expert layers in every format. Inputs of about 1 give outputs of about 1, and neighbouring scales differ."""

import math

import torch
from torch import Tensor

from tilebook.kernels.experts.activation import SILU, Activation
from tilebook.kernels.experts.weights import Weights
from tilebook.kernels.formats import BF16, FP8_BLOCK, MXFP4, WeightFormat
from tilebook.kernels.rows.quantize_config import FP8_MAX
from tilebook.kernels.tensors import VECTOR_BYTES

_FP8_DEVIATION = FP8_MAX / 4  # of a block of normal weights once it is quantised
_E2M1_DEVIATION, _INT4_DEVIATION = 2.9, 4.6  # of random bits


def random_weights(
    format: WeightFormat,
    experts: int,
    hidden: int,
    width: int,
    *,
    activation: Activation = SILU,
    biased: bool = False,
    device: str = "cuda",
) -> Weights:
    """As a checkpoint has them, so those of 4 bits have yet to be repacked."""
    parts = 1 + activation.gated
    biases = [
        torch.randn(experts, n, device=device).bfloat16() / 2 if biased else None for n in (parts * width, hidden)
    ]
    gate_up, gate_up_scales = _random_stack(format, experts * parts, width, hidden, device)
    down, down_scales = _random_stack(format, experts, hidden, width, device)
    gate_up = gate_up.view(experts, -1, gate_up.shape[2])
    if gate_up_scales is not None:
        gate_up_scales = gate_up_scales.view(experts, -1, gate_up_scales.shape[2])
    return Weights(gate_up, gate_up_scales, down, down_scales, biases[0], biases[1], activation)


def random_layer(experts: int, hidden: int, width: int, device: str = "cuda") -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The four tensors that `fp8_experts` takes, with a scale for each block."""
    gate_up, gate_up_scales, down, down_scales = random_weights(FP8_BLOCK, experts, hidden, width, device=device)[:4]
    assert gate_up_scales is not None and down_scales is not None
    return gate_up, gate_up_scales, down, down_scales


def _random_stack(format: WeightFormat, count: int, n: int, k: int, device: str) -> tuple[Tensor, Tensor | None]:
    """Each matrix is another window on one run of random numbers, which costs no more than a copy."""
    length = n * k + 2 * count * VECTOR_BYTES
    if format.bits == 4:
        run = torch.randint(256, (length // 2,), dtype=torch.uint8, device=device)
        deviation = _E2M1_DEVIATION if format == MXFP4 else _INT4_DEVIATION
    elif format == BF16:
        run, deviation = torch.randn(length, device=device).div_(k**0.5).bfloat16(), 1.0
    else:
        run, deviation = torch.randn(length, device=device).mul_(_FP8_DEVIATION), _FP8_DEVIATION
        run = run.clamp_(-FP8_MAX, FP8_MAX).to(torch.float8_e4m3fn)
    words = run.view(torch.int64)
    windows = words.unfold(0, n * k * format.bits // 64, VECTOR_BYTES // words.itemsize)[:count]
    values = windows.contiguous().view(run.dtype).view(count, n, -1)
    if format == BF16:
        return values, None
    shape, size = (count, *format.scales_shape(n, k)), 1 / (deviation * k**0.5)
    if format == MXFP4:
        exponent = 127 + round(math.log2(size))
        return values, torch.randint(exponent - 2, exponent + 2, shape, dtype=torch.uint8, device=device)
    dtype = torch.bfloat16 if format.bits == 4 else torch.float32
    return values, torch.rand(shape, dtype=dtype, device=device).add_(0.5).mul_(size)
