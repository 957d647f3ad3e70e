"""The checks that the matmul and the transpose make of a matrix."""

from collections.abc import Collection

import torch

from tilebook.kernels.errors import InputError
from tilebook.kernels.tensors import VECTOR_BYTES, check_tensor, plane_strides

_MAX_SIDE = 1 << 30  # rows and columns are numbered in 32 bits; their addresses take 64


def check_matrix(name: str, matrix: torch.Tensor, device: torch.device, dtypes: Collection[torch.dtype]) -> None:
    check_tensor(name, matrix, device, dtypes)
    if matrix.dim() != 2 or max(matrix.shape) > _MAX_SIDE:
        raise InputError(name, f"must be a matrix with sides of at most {_MAX_SIDE:,}, not {list(matrix.shape)}")
    if matrix.numel() and matrix.shape[1] > 1 and matrix.stride(1) != 1:
        raise InputError(name, f"its last dimension must have stride 1, not {matrix.stride(1)}")


def row_stride(matrix: torch.Tensor) -> int:
    return plane_strides(matrix)[1]


def all_aligned(*matrices: torch.Tensor) -> bool:
    """Whether every row is whole vectors of 16 bytes."""
    return not any(
        (each.data_ptr() | (each.shape[1] | row_stride(each)) * each.itemsize) % VECTOR_BYTES for each in matrices
    )
