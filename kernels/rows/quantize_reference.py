"""Quantisation in plain torch: the activations' reference, and all of it for weights, which are quantised once."""

from collections.abc import Callable

import torch

from tilebook.kernels.errors import InputError
from tilebook.kernels.formats import FP8_BLOCK
from tilebook.kernels.rows.quantize_config import FP8_MAX, MIN_AMAX
from tilebook.kernels.sizes import SCALE_BLOCK


def quantize_reference(x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """fp8 values and row-major scales, one for each 128 of the last dimension."""
    blocks = x.float().unflatten(-1, (-1, SCALE_BLOCK))
    scales = blocks.abs().amax(-1).clamp(min=MIN_AMAX) / FP8_MAX
    return (blocks / scales[..., None]).to(torch.float8_e4m3fn).flatten(-2), scales


def quantize_by_row(x: torch.Tensor, scale: torch.Tensor | None = None) -> tuple[torch.Tensor, torch.Tensor]:
    """fp8 values, and a scale for each row as [..., 1] unless one is given. It serves for weights too."""
    if scale is None:
        scale = x.float().abs().amax(-1, keepdim=True).clamp(min=MIN_AMAX) / FP8_MAX
    return (x.float() / scale).clamp_(-FP8_MAX, FP8_MAX).to(torch.float8_e4m3fn), scale


def silu_mul_reference(x: torch.Tensor) -> torch.Tensor:
    gate, up = x.chunk(2, -1)
    return torch.nn.functional.silu(gate.float()).mul_(up)


def quantize_weights(weights: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """fp8 weights of the same shape, [n, k] or [groups, n, k], and a scale for each block of 128x128."""
    if weights.dim() not in (2, 3) or weights.shape[-1] % SCALE_BLOCK:
        shape = list(weights.shape)
        raise InputError("weights", f"must be [n, k] or [groups, n, k], k a multiple of {SCALE_BLOCK}, not {shape}")
    if weights.dtype not in (torch.bfloat16, torch.float16, torch.float32):
        raise InputError("weights", f"must be bf16, fp16 or fp32, not {weights.dtype}")
    if weights.dim() == 3:  # one expert at a time, because all of them in fp32 may not fit
        values, scales = zip(*map(quantize_weights, weights), strict=True)
        return torch.stack(values), torch.stack(scales)
    n, k = weights.shape
    padded = torch.nn.functional.pad(weights.detach().float(), (0, 0, 0, -n % SCALE_BLOCK))
    blocks = padded.reshape(-1, SCALE_BLOCK, k // SCALE_BLOCK, SCALE_BLOCK)
    block_scales = blocks.abs().amax((1, 3)).clamp(min=MIN_AMAX) / FP8_MAX
    scaled = (blocks / block_scales[:, None, :, None]).reshape(-1, k)[:n]
    return scaled.to(torch.float8_e4m3fn), block_scales.contiguous()


def dequantize_activations(values: torch.Tensor, scales: torch.Tensor) -> torch.Tensor:
    blocks: torch.Tensor = values.float().unflatten(-1, (-1, SCALE_BLOCK))
    return blocks.mul_(scales[..., None]).flatten(-2)


dequantize_weights: Callable[[torch.Tensor, torch.Tensor], torch.Tensor] = FP8_BLOCK.dequantize
