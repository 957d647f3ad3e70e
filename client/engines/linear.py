"""A block-fp8 linear layer, as every engine has one."""

import torch

from tilebook.client.ops.gemm import fp8_gemm
from tilebook.client.ops.quantize import quantize


def fp8_linear(
    x: torch.Tensor,
    weight: torch.Tensor,
    scales: torch.Tensor,
    bias: torch.Tensor | None = None,
    quantized: tuple[torch.Tensor, torch.Tensor] | None = None,
) -> torch.Tensor:
    """`x @ weight.T + bias` in x's type. Our quantiser runs in front, so the GEMM fetches its weights meanwhile.

    `quantized` is what that would give, if the kernel that made x has written it too.
    """
    values, value_scales = quantized or quantize(x.reshape(-1, x.shape[-1]).contiguous())
    out = fp8_gemm(values, value_scales, weight, scales, constant_weights=True).to(x.dtype)
    if bias is not None:
        out += bias
    return out.view(*x.shape[:-1], weight.shape[0])
