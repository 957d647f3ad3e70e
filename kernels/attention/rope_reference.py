"""RoPE in plain torch, in fp32."""

import torch
from torch import Tensor


def rope_reference(x: Tensor, positions: Tensor, table: Tensor, neox: bool) -> Tensor:
    """Each pair of a head's first elements is a complex number, which is rotated by its angle."""
    rotary, result = table.shape[1], x.float().clone()
    real, imaginary = (
        (slice(rotary // 2), slice(rotary // 2, rotary)) if neox else (slice(0, rotary, 2), slice(1, rotary, 2))
    )
    phase = torch.complex(*table[positions, None].float().chunk(2, -1))
    rotated = torch.complex(result[..., real], result[..., imaginary]) * phase
    result[..., real], result[..., imaginary] = rotated.real, rotated.imag
    return result
