"""The three forms of the GEMM, and the sizes that they take."""

from enum import IntEnum

from tilebook.kernels.errors import InputError
from tilebook.kernels.formats import BF16, FP8_BLOCK, WeightFormat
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


def check_weight_sizes(n: int, k: int, format: WeightFormat = FP8_BLOCK, gated: bool = False) -> None:
    if k < format.k_multiple or k % format.k_multiple:
        reason = "the width of a scale's block" if format.blockwise else "so that rows start on 16 bytes"
        raise InputError("k", f"must be a positive multiple of {format.k_multiple}, {reason}, not {k}")
    if n < 1 or n % n_multiple(format, gated):
        reason = "so that both halves are whole blocks" if gated else "so that output rows start on 16 bytes"
        rule = "positive" if format == BF16 else f"a positive multiple of {n_multiple(format, gated)}, {reason}"
        raise InputError("n", f"must be {rule}, not {n}")


def n_multiple(format: WeightFormat, gated: bool = False) -> int:
    return 2 * SCALE_BLOCK if gated else 1 if format == BF16 else 8
