"""The norms in plain torch, in fp32."""

import torch


def norm_reference(
    centered: bool, x: torch.Tensor, weight: torch.Tensor | None, bias: torch.Tensor | None, eps: float
) -> torch.Tensor:
    wide = x.float()
    if centered:
        wide = wide - wide[..., :1]  # or the mean of a row far from zero would be rounded coarsely
        wide -= wide.mean(-1, keepdim=True)
    result = wide * wide.square().mean(-1, keepdim=True).add_(eps).rsqrt_()
    if weight is not None:
        result *= weight
    if bias is not None:
        result += bias
    return result
