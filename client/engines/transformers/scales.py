"""Checks the scales that come from outside, and makes new ones that the checkpoint's format can hold."""

import torch
from torch import Tensor

from tilebook.client.engines.transformers.takeover import FP8
from tilebook.kernels.errors import InputError
from tilebook.kernels.formats import FP8_BLOCK
from tilebook.kernels.rows.quantize_reference import quantize_by_row, quantize_weights
from tilebook.kernels.sizes import SCALE_BLOCK

UE8M0 = torch.float8_e8m0fnu
INPUT_SCALES = "activation_scale", "input_scale"

_TYPES = torch.float64, torch.float32, torch.bfloat16, torch.float16, UE8M0, torch.uint8


def checked_scales(key: str, scales: Tensor, *, ue8m0: bool = False) -> Tensor:
    """In fp32. Bytes are ue8m0 exponents, as transformers reads them."""
    if scales.dtype not in _TYPES:
        raise InputError(key, f"scales must be floats of 16 bits or more, or ue8m0, not {scales.dtype}")
    scales = (scales.view(UE8M0) if scales.dtype == torch.uint8 else scales).float()
    of_inputs = key.endswith(INPUT_SCALES)
    # A block of zeros may have a scale of 0, but inputs are divided by theirs.
    if not (valid := scales.isfinite() & (scales > 0 if of_inputs else scales >= 0)).all():
        raise InputError(key, f"scales must be finite and positive, not {scales[~valid][0].item()}")
    if ue8m0 and not of_inputs and (scales.frexp().mantissa > 0.5).any():
        raise InputError(key, "scales must be powers of two, since the model's `scale_fmt` is ue8m0")
    return scales


def holds_values_of(dtype: torch.dtype, weight: Tensor) -> bool:
    """As a weight does that was cast from that type. A trained one has far more bits, so its first row tells."""
    parts = weight[(0,) * (weight.dim() - 1)], weight
    return all(torch.equal(part.to(dtype).to(part.dtype), part) for part in parts) and bool(weight.any())


def is_unscaled(weight: Tensor) -> bool:
    """Whether these are e4m3 values without their scales. Quantising brings the largest near 448."""
    return holds_values_of(FP8, weight) and bool(weight.abs().max() >= 128)


def quantize_rows(weight: Tensor, shape: torch.Size, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    """The rows are divided evenly among scales of this shape, which `dtype` holds exactly."""
    rows = weight.reshape(shape.numel(), -1)
    values, scales = quantize_by_row(rows, _round_up(quantize_by_row(rows)[1], dtype))
    return values.view(weight.shape), scales.view(shape)


def quantize_blocks(weight: Tensor, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    """With scales that `dtype` holds exactly."""
    if weight.dim() == 3:  # one expert at a time, because all of them in fp32 may not fit
        parts = [quantize_blocks(expert, dtype) for expert in weight]
        stack = torch.stack([values.view(torch.uint8) for values, _ in parts])  # autocast cannot stack fp8
        return stack.view(FP8), torch.stack([scales for _, scales in parts])
    values, scales = quantize_weights(weight.float())
    # To dequantise, transformers takes 192 rows with two scales for blocks of 96. Equal scales are right either way.
    ragged = len(weight) % SCALE_BLOCK and len(weight) % len(scales) == 0 and len(scales) > 1
    if not ragged and dtype == torch.float32:
        return values, scales
    scales = _round_up(scales.amax(0).repeat(len(scales), 1) if ragged else scales, dtype)
    return (weight.float() / FP8_BLOCK.dequantize(torch.ones_like(weight), scales)).to(FP8), scales


def _round_up(scales: Tensor, dtype: torch.dtype) -> Tensor:
    if dtype.itemsize >= 4:
        return scales
    limits = torch.finfo(dtype)
    return (scales.clamp(min=limits.tiny) * (1 + limits.eps / 2)).to(dtype).float()
