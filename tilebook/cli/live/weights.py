"""Seeded weights that stand in for a checkpoint.

vLLM's own dummy weights are so small that every token picks the same experts.
"""

import zlib
from collections.abc import Container

import torch

# A power of two, which any layout of scales holds exactly.
_SCALE = 2**-6
# A token's own embedding then outweighs what attention mixes in, so the tokens of a batch are routed independently.
_EMBEDDING = 8.0
# A token's experts are averaged. Without this, wrong ones would hardly show in its log-probabilities.
_EXPERT_GAIN = 1.5
_NORM_DEVIATION = 0.1  # so that a norm which runs with the weight of another shows too
_SEEDED = (torch.float32, torch.bfloat16, torch.float16, torch.float8_e4m3fn)


def zero_centred(model: torch.nn.Module) -> set[str]:
    """The weights of the norms that multiply by 1 + weight. In a model that was just built, they are zeros."""
    return {
        name
        for prefix, module in model.named_modules()
        if "RMSNorm" in type(module).__name__
        for name, weight in module.named_parameters(prefix, recurse=False)
        if not weight.is_meta and not weight.any()
    }


def seed_weights(model: torch.nn.Module, around_zero: Container[str] = ()) -> None:
    """A weight depends on its name and shape alone. Packed integers keep vLLM's dummy values."""
    for name, parameter in model.named_parameters():
        weight = parameter.data
        if weight.dtype not in _SEEDED or weight.is_meta or not weight.numel():
            continue
        if "scale" in name:
            weight.fill_(_SCALE)
        elif "bias" in name:
            weight.zero_()
        else:
            generator = torch.Generator(weight.device).manual_seed(zlib.crc32(name.encode()))
            noise = torch.randn(weight.shape, generator=generator, device=weight.device, dtype=torch.bfloat16)
            if weight.dim() > 1:
                weight.copy_(noise.mul_(_deviation(name, weight)))
            else:
                weight.copy_(noise * _NORM_DEVIATION + (0 if name in around_zero else 1))


def _deviation(name: str, weight: torch.Tensor) -> float:
    """A matrix keeps the size of its input, whatever its shape."""
    if "embed" in name:
        return _EMBEDDING
    gain = (_EXPERT_GAIN if weight.dim() == 3 else 1) / (_SCALE if weight.itemsize == 1 else 1)
    return float(gain * weight.shape[-1] ** -0.5)
