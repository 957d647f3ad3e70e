"""The block sizes that the fp8 format fixes, and arithmetic on whole blocks."""

SCALE_BLOCK = 128
"""One scale covers 1x128 activations or 128x128 weights."""


GROUP_ALIGNMENT = 128
"""In a contiguous grouped GEMM, every group starts on a multiple of this many rows."""


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def round_up(a: int, multiple: int) -> int:
    return ceil_div(a, multiple) * multiple
