"""What the row-wise GEMM and its quantisers must compute, in plain torch."""

import torch
from torch import Tensor

from tilebook.kernels.gemm.reference import gemm_tolerance
from tilebook.kernels.gemm.rowwise_operands import Operands
from tilebook.kernels.rows.quantize_config import FP8_MAX, MIN_AMAX

_ROWS_AT_ONCE = 8192  # bounds the fp32 copy of A


def gemm_reference(operands: Operands) -> tuple[Tensor, Tensor]:
    """The values in fp32, and the error that each may have."""
    a_scales, b_scales = operands.scale_columns
    values, weights = torch.empty(operands.out.shape, device=operands.a.device), operands.b.float().T
    for a, part in zip(operands.a.split(_ROWS_AT_ONCE), values.split(_ROWS_AT_ONCE), strict=True):
        torch.mm(a.float(), weights, out=part)
    # The tensor cores' error is a share of the unscaled sums, so a column with a small scale gets a small tolerance.
    tolerance = gemm_tolerance(values).mul_(a_scales.abs()).mul_(b_scales.abs().T)
    values.mul_(a_scales).mul_(b_scales.T)
    if operands.bias is not None:
        values.add_(operands.bias)
        tolerance.add_(operands.bias.abs() / 200)
    return values, tolerance


def quantize_reference(x: Tensor, scale: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """fp8 values, and a scale for each row as [..., 1] unless one is given. It serves for weights too."""
    if scale is None:
        scale = x.float().abs().amax(-1, keepdim=True).clamp(min=MIN_AMAX) / FP8_MAX
    return (x.float() / scale).clamp_(-FP8_MAX, FP8_MAX).to(torch.float8_e4m3fn), scale
