"""The quantisers as users call them."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.compiler import is_compiling

from tilebook.client.ops.fused import step
from tilebook.client.runtime import custom_ops, eager, prepare
from tilebook.kernels.errors import InputError
from tilebook.kernels.tensors import VECTOR_BYTES, check_device

_FP32 = torch.finfo(torch.float32)


def quantize(x: Tensor) -> tuple[Tensor, Tensor]:
    """Quantises activations, [m, k] or [groups, m, k], to fp8 with a scale for each 128 values of a row.

    Returns the values and their fp32 scales, [..., m, k / 128], in the layout that the GEMMs read fastest.
    """
    values, scales = step("quantize", x)
    return values, scales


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


def quantize_view(x: Tensor, name: str, scale: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """For modules: a quantiser's step on rows with any strides, which a compiled graph knows only when it runs."""
    outputs = (_view_op if is_compiling() else _step_on_view)(x, name, scale)
    return outputs[0], outputs[1] if scale is None else scale


def dense(x: Tensor) -> Tensor:
    """The tensor, or a copy if it is not contiguous and aligned."""
    if x.is_contiguous() and (is_compiling() or x.storage_offset() * x.itemsize % VECTOR_BYTES == 0):
        return x
    return x.clone(memory_format=torch.contiguous_format)


def _step_on_view(x: Tensor, name: str, scale: Tensor | None) -> Sequence[Tensor]:
    return eager.run(prepare.step, (dense(x), None, None, scale, None, None, None), name, 0.0)


_view_op = custom_ops.define(
    "step_on_view(Tensor x, str name, Tensor? scale) -> Tensor[]", _step_on_view, custom_ops.fake_step
)
