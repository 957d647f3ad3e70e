"""What the row-wise quantisers must compute, in plain torch."""

import torch
from torch import Tensor

from tilebook.kernels.rows.quantize_config import FP8_MAX, MIN_AMAX


def quantize_reference(x: Tensor, scale: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """fp8 values, and a scale for each row as [..., 1] unless one is given. It serves for weights too."""
    if scale is None:
        scale = x.float().abs().amax(-1, keepdim=True).clamp(min=MIN_AMAX) / FP8_MAX
    return (x.float() / scale).clamp_(-FP8_MAX, FP8_MAX).to(torch.float8_e4m3fn), scale
