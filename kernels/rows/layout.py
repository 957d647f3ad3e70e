"""Reads a tensor of any leading dimensions as m rows of n elements."""

from typing import NamedTuple

import torch

from tilebook.kernels.errors import InputError
from tilebook.kernels.rows.config import check_width
from tilebook.kernels.tensors import VECTOR_BYTES

FLOATS = (torch.bfloat16, torch.float16, torch.float32)

_MAX_ROWS = 1 << 30  # rows are numbered in 32 bits; their addresses take 64


class Rows(NamedTuple):
    """Rows lie `stride` elements apart, and `gap` more after every `run` of them, like the heads in a fused qkv."""

    tensor: torch.Tensor
    m: int
    n: int
    stride: int
    run: int = 1
    gap: int = 0

    @property
    def aligned(self) -> bool:
        """Whether every row is whole vectors of 16 bytes."""
        sizes = (self.n | self.stride | self.gap) * self.tensor.itemsize
        return (self.tensor.data_ptr() | sizes) % VECTOR_BYTES == 0

    def steps(self, vector: int) -> tuple[int, int, int]:
        return self.stride // vector, self.run, self.gap // vector


def rows_of(name: str, tensor: torch.Tensor) -> Rows:
    """Copies the tensor if its rows are not dense, or its leading dimensions need more than two strides."""
    if tensor.dim() == 0:
        raise InputError(name, "must have at least one dimension")
    n = tensor.shape[-1]
    check_width(name, n)
    m = tensor.numel() // n
    if m > _MAX_ROWS:
        raise InputError(name, f"must have at most {_MAX_ROWS:,} rows, not {m:,}")
    if tensor.is_contiguous():
        return Rows(tensor, m, n, n)
    if n > 1 and tensor.stride(-1) != 1:
        return Rows(tensor.contiguous(), m, n, n)
    match _levels(tensor):
        case [(_, stride)]:
            return Rows(tensor, m, n, stride)
        case [(_, outer), (run, stride)]:
            return Rows(tensor, m, n, stride, run, outer - run * stride)
    return Rows(tensor.contiguous(), m, n, n)


def _levels(tensor: torch.Tensor) -> list[tuple[int, int]]:
    """The sizes and strides of the leading dimensions, with those merged that one stride can walk."""
    levels: list[tuple[int, int]] = []
    for size, stride in zip(tensor.shape[:-1], tensor.stride(), strict=False):
        if size == 1:
            continue
        merged = levels.pop()[0] if levels and levels[-1][1] == size * stride else 1
        levels.append((merged * size, stride))
    return levels
