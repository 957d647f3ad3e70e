"""The norms in plain torch, in fp32."""

import torch


def norm_reference(
    centered: bool, x: torch.Tensor, weight: torch.Tensor | None, bias: torch.Tensor | None, eps: float
) -> torch.Tensor:
    x = x.float()
    if centered:
        x = x - x[..., :1]  # or the mean of a row far from zero would be rounded coarsely
        x -= x.mean(-1, keepdim=True)
    result = x * x.square().mean(-1, keepdim=True).add_(eps).rsqrt_()
    if weight is not None:
        result *= weight
    if bias is not None:
        result += bias
    return result
