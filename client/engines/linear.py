"""A block-fp8 linear layer, as every engine has one."""

from collections.abc import Sequence

import torch

from tilebook.client.ops.gemm import fp8_gemm, quantize
from tilebook.kernels.sizes import SCALE_BLOCK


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


def size_fault(n: int, k: int) -> str | None:
    """Why the GEMMs cannot take a weight of these sizes, or None."""
    if k % SCALE_BLOCK:
        return f"k = {k} is not a multiple of {SCALE_BLOCK}"
    return f"n = {n} is not a multiple of 8" if n % 8 else None


def block_fault(block: Sequence[int] | None) -> str | None:
    """Why the GEMMs cannot take weights with a scale for each such block, or None."""
    if block is None or tuple(block) != (SCALE_BLOCK, SCALE_BLOCK):
        return f"its scales are not for blocks of {SCALE_BLOCK}x{SCALE_BLOCK}"
    return None
