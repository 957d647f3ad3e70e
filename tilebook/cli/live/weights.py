"""Seeded weights that stand in for a checkpoint.

vLLM's own dummy weights are so small that every token picks the same experts.
"""

import re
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
_PACKED_NAME, _SCALES_NAME = re.compile(r"(qweight|weight_packed|weight)$"), re.compile(r"(scales|weight_scale)$")
_E2M1_DEVIATION, _INT4_DEVIATION = 3.0, 4.3  # of the codes 1 to 15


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
    """A weight depends on its name and shape alone. Tables of integers, such as a hashed router's, stay as they are."""
    weights = {name: each.data for name, each in model.named_parameters() if not each.is_meta and each.numel()}
    packed = {
        _PACKED_NAME.sub("", name): weight
        for name, weight in weights.items()
        if _PACKED_NAME.search(name) and weight.dtype in (torch.uint8, torch.int32)
    }
    for name, weight in weights.items():
        generator = torch.Generator(weight.device).manual_seed(zlib.crc32(name.encode()))
        if packed.get(_PACKED_NAME.sub("", name)) is weight:
            # Without the code 0, which is -8 in int4, the mean is zero. Else all tokens would drift the same way.
            low = weight.view(torch.uint8).random_(1, 16, generator=generator)
            low.add_(torch.empty_like(low).random_(1, 16, generator=generator), alpha=16)
        elif "scale" in name:
            _seed_scales(name, weight, packed.get(_SCALES_NAME.sub("", name)), generator)
        elif name.endswith(("qzeros", "zero_point")):
            weight.view(torch.uint8).fill_(0x88)
        elif weight.dtype not in _SEEDED:
            continue
        elif "bias" in name:
            weight.zero_()
        else:
            noise = torch.randn(weight.shape, generator=generator, device=weight.device, dtype=torch.bfloat16)
            if weight.dim() > 1:
                scale = _SCALE if weight.itemsize == 1 else 1
                weight.copy_(noise.mul_(_deviation(name, weight, weight.shape[-1]) / scale))
            else:
                weight.copy_(noise * _NORM_DEVIATION + (0 if name in around_zero else 1))


def _seed_scales(name: str, scales: torch.Tensor, packed: torch.Tensor | None, generator: torch.Generator) -> None:
    """Those of 4-bit weights differ from group to group, so that a kernel which reads the wrong one shows."""
    values = torch.full(scales.shape, _SCALE, device=scales.device)
    is_e8m0 = scales.dtype in (torch.uint8, torch.float8_e8m0fnu)
    if packed is not None:
        k = 2 * packed.itemsize * packed.shape[-2 if name.endswith("scales") else -1]  # GPTQ has k first
        mean = _deviation(name, packed, k) / (_E2M1_DEVIATION if is_e8m0 else _INT4_DEVIATION)
        values.uniform_(0.5 * mean, 1.5 * mean, generator=generator)
    if is_e8m0:
        scales.view(torch.uint8).copy_(values.log2_().round_().add_(127))
    else:
        scales.copy_(values)


def _deviation(name: str, weight: torch.Tensor, k: int) -> float:
    """A matrix keeps the size of its input, whatever its shape."""
    if "embed" in name:
        return _EMBEDDING
    return float((_EXPERT_GAIN if weight.dim() == 3 else 1) * k**-0.5)
