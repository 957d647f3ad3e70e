"""The rotation in plain torch, in fp32."""

import torch
from torch import Tensor


def rotation_reference(x: Tensor, positions: Tensor, table: Tensor, neox: bool) -> Tensor:
    """Each pair of a head's first elements is a complex number, which turns by its angle."""
    rotary, result = table.shape[1], x.float().clone()
    real, imaginary = (
        (slice(rotary // 2), slice(rotary // 2, rotary)) if neox else (slice(0, rotary, 2), slice(1, rotary, 2))
    )
    turn = torch.complex(*table[positions, None].float().chunk(2, -1))
    turned = torch.complex(result[..., real], result[..., imaginary]) * turn
    result[..., real], result[..., imaginary] = turned.real, turned.imag
    return result
