"""The quantiser that gives a scale for each row or tensor."""

import torch
from torch import Tensor
from torch.compiler import is_compiling

from tilebook.client.ops.fused import step
from tilebook.client.ops.gemm import step_on_view
from tilebook.kernels.errors import InputError
from tilebook.kernels.tensors import check_device

_FP32 = torch.finfo(torch.float32)


def quantize_rowwise(x: Tensor, scale: Tensor | float | None = None) -> tuple[Tensor, Tensor]:
    """Quantises `x` [..., k] to e4m3, and returns the values and an fp32 scale for each row, [..., 1].

    With `scale`, one fp32 value, it returns that instead, and values beyond 448 times the scale saturate.
    """
    if scale is None:
        values, scales = step("quantize_rowwise", x)
        return values, scales
    if isinstance(scale, int | float):
        if not _FP32.tiny <= scale <= _FP32.max:
            raise InputError("scale", f"must be positive and within the range of fp32, not {scale}")
        scale = torch.full((), scale, dtype=torch.float32, device=x.device if is_compiling() else check_device("x", x))
    return step("quantize_static", x, scale=scale)[0], scale


def quantize_view_rowwise(x: Tensor, scale: Tensor | None) -> tuple[Tensor, Tensor]:
    """For modules: `quantize_rowwise` of rows with any strides, which a graph knows in full only as it runs."""
    outputs = step_on_view(x, "quantize_rowwise" if scale is None else "quantize_static", scale)
    return outputs[0], outputs[1] if scale is None else scale
