"""References with tolerances, for the workloads whose outputs are rounded once from fp32."""

import torch

from tilebook.kernels.rows.quantize_config import FP8_MAX, MIN_AMAX
from tilebook.kernels.rows.quantize_reference import dequantize_activations
from tilebook.kernels.sizes import SCALE_BLOCK
from tilebook.tuner.measure.workload import mismatch

# What sums in another order and approximate reciprocals may add, as a share of a value or of a typical one.
_FP32_SLACK = 2e-5
_FP8_HALF_STEP, _FP8_HALF_LEAST = 2**-4, 2**-10


class Expected:
    """An fp32 matrix that an output must match to one step of its type. `typical` covers sums that cancel."""

    def __init__(self, values: torch.Tensor, dtype: torch.dtype, typical: float = 1.0) -> None:
        info = torch.finfo(dtype)
        least = _FP32_SLACK * typical + info.smallest_normal * info.eps
        self._values, self._tolerance = values, values.abs().mul_(info.eps + _FP32_SLACK).add_(least)

    def fault(self, out: torch.Tensor) -> str | None:
        return mismatch(out, self._values, self._tolerance)


class ExpectedFp8:
    """An fp32 matrix that must come back, to half a step of fp8, from the right scales."""

    def __init__(self, values: torch.Tensor) -> None:
        blocks = values.abs().unflatten(-1, (-1, SCALE_BLOCK))
        self._values, self._scales = values, blocks.amax(-1).clamp_(min=MIN_AMAX) / FP8_MAX
        least = self._scales[..., None] * (_FP8_HALF_LEAST + _FP32_SLACK * FP8_MAX)
        self._tolerance = blocks.mul_(_FP8_HALF_STEP).add_(least).flatten(-2)

    def fault(self, out: torch.Tensor, scales: torch.Tensor) -> str | None:
        if fault := mismatch(scales, self._scales, 5 * _FP32_SLACK * self._scales):
            return f"of the scales, {fault}"
        return mismatch(dequantize_activations(out, scales), self._values, self._tolerance)


class ExpectedRowFp8:
    """The same with a scale for each row, or with a given one, at whose range the values saturate."""

    def __init__(self, values: torch.Tensor, scale: torch.Tensor | None) -> None:
        self._scales = values.abs().amax(1, keepdim=True).clamp_(min=MIN_AMAX) / FP8_MAX if scale is None else scale
        self._values = (values / self._scales).clamp_(-FP8_MAX, FP8_MAX)
        self._tolerance = self._values.abs().mul_(_FP8_HALF_STEP).add_(_FP8_HALF_LEAST + _FP32_SLACK * FP8_MAX)

    def fault(self, out: torch.Tensor, scales: torch.Tensor) -> str | None:
        expected = self._scales.reshape(-1, 1)
        if fault := mismatch(scales.reshape(-1, 1), expected, 5 * _FP32_SLACK * expected):
            return f"of the scales, {fault}"
        return mismatch(out.float(), self._values, self._tolerance)


def poison(*outputs: torch.Tensor | None) -> None:
    for out in outputs:
        if out is not None:
            out.fill_(float("nan"))
