"""The three forms of the GEMM, and the sizes that they take."""

from enum import IntEnum

from tilebook.kernels.errors import InputError
from tilebook.kernels.sizes import SCALE_BLOCK


class Kind(IntEnum):
    DENSE = 0
    CONTIGUOUS = 1
    """The rows of all groups in one matrix, with a group for each row."""
    MASKED = 2
    """A matrix for each group, with a count of the rows in use."""

    @property
    def op(self) -> str:
        return ("gemm", "gemm_contiguous", "gemm_masked")[self]


def check_weight_sizes(n: int, k: int) -> None:
    if k < SCALE_BLOCK or k % SCALE_BLOCK:
        raise InputError("k", f"must be a positive multiple of {SCALE_BLOCK}, the width of a scale's block, not {k}")
    check_output_width(n)


def check_output_width(n: int) -> None:
    if n < 8 or n % 8:
        raise InputError("n", f"must be a positive multiple of 8, so that output rows start on 16 bytes, not {n}")
