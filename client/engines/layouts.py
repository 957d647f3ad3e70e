"""Which tensors our kernels take as they lie. It serves traced tensors too, and puts no guard on their token count."""

import functools

import torch
from torch import Tensor

from tilebook.kernels.rows.config import MAX_WIDTH
from tilebook.kernels.rows.steps import Step
from tilebook.kernels.vectors import vector_length

_VECTOR = vector_length("bf16")


def is_aligned(tensor: Tensor) -> bool:
    """bf16, whose rows are dense and start on whole vectors."""
    *outer, inner = tensor.stride()
    steps = all(isinstance(step, int) and step % _VECTOR == 0 for step in (*outer, tensor.storage_offset()))
    return tensor.dtype == torch.bfloat16 and steps and isinstance(inner, int) and inner == 1


def fits_rows(step: Step, x: Tensor, other: Tensor | None = None) -> bool:
    """Whether x is an aligned matrix of a width that the step takes, and `other` is absent or another like it."""
    if x.dim() != 2 or not isinstance(n := x.shape[1], int) or not is_aligned(x) or x.stride(0) < n:
        return False
    if n % _multiple(step) or n > MAX_WIDTH:
        return False
    return other is None or (fits_rows(step, other) and is_same_shape(x, other))


def is_same_shape(x: Tensor, other: Tensor) -> bool:
    """Traced token counts may be two names for one number, and a dimension that is broadcast has a plain 1."""
    return _plain_sizes(x) == _plain_sizes(other)


def _plain_sizes(x: Tensor) -> list[int | None]:
    return [size if isinstance(size, int) else None for size in x.shape]


@functools.cache
def _multiple(step: Step) -> int:
    return max(step.width_multiple, _VECTOR) << step.packed
