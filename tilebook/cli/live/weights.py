"""Seeded weights that stand in for a checkpoint.

vLLM's own dummy weights are so small that every token picks the same experts.
"""

import zlib

import torch

# A power of two, which any layout of scales holds exactly.
_SCALE = 2**-6
# A token's own embedding then outweighs what attention mixes in, so the tokens of a batch are routed independently.
_EMBEDDING = 8.0
# A token's experts are averaged. Without this, wrong ones would hardly show in its log-probabilities.
_EXPERT_GAIN = 1.5
_SEEDED = (torch.float32, torch.bfloat16, torch.float16, torch.float8_e4m3fn)


def seed_weights(model: torch.nn.Module) -> None:
    """A weight depends on its name and shape alone. Packed integers keep vLLM's dummy values."""
    for name, parameter in model.named_parameters():
        weight = parameter.data
        if weight.dtype not in _SEEDED or weight.is_meta or not weight.numel():
            continue
        if "scale" in name:
            weight.fill_(_SCALE)
        elif weight.dim() <= 1 or "bias" in name:
            weight.fill_(0 if "bias" in name else 1)
        else:
            generator = torch.Generator(weight.device).manual_seed(zlib.crc32(name.encode()))
            noise = torch.randn(weight.shape, generator=generator, device=weight.device, dtype=torch.bfloat16)
            weight.copy_(noise.mul_(_deviation(name, weight)))


def _deviation(name: str, weight: torch.Tensor) -> float:
    """A matrix keeps the size of its input, whatever its shape."""
    if "embed" in name:
        return _EMBEDDING
    gain = (_EXPERT_GAIN if weight.dim() == 3 else 1) / (_SCALE if weight.itemsize == 1 else 1)
    return float(gain * weight.shape[-1] ** -0.5)
