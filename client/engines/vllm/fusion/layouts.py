"""Which tensors our kernels take as they lie. It serves traced tensors too, and puts no guard on their token count."""

import torch
from torch import Tensor

from tilebook.kernels.sizes import SCALE_BLOCK
from tilebook.kernels.vectors import vector_length

_VECTOR = vector_length("bf16")


def is_aligned(tensor: Tensor) -> bool:
    """bf16, whose rows are dense and start on whole vectors."""
    *outer, inner = tensor.stride()
    steps = all(isinstance(step, int) and step % _VECTOR == 0 for step in (*outer, tensor.storage_offset()))
    return tensor.dtype == torch.bfloat16 and steps and isinstance(inner, int) and inner == 1


def fits_rows(x: Tensor, other: Tensor | None = None) -> bool:
    """Whether x is an aligned matrix of whole blocks, and `other` is absent or another like it."""
    if x.dim() != 2 or not isinstance(n := x.shape[1], int) or n % SCALE_BLOCK or not is_aligned(x) or x.stride(0) < n:
        return False
    if other is None:
        return True
    # Traced token counts may be two names for one number, and a row that is broadcast has a plain 1.
    return fits_rows(other) and all(
        type(a) is type(b) and (not isinstance(a, int) or a == b) for a, b in zip(x.shape, other.shape, strict=True)
    )
