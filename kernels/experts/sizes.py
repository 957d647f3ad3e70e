"""The sizes of one call of an expert layer, and their limits."""

from typing import NamedTuple

from tilebook.kernels.errors import InputError
from tilebook.kernels.sizes import SCALE_BLOCK

MAX_EXPERTS = 4096
"""On one GPU. Their counts are kept in shared memory."""
MAX_SIDE = 1 << 18
MAX_BLOCKS = 1 << 30
"""Of 128 values, in the rows of all slots. They are numbered in 32 bits."""


class Sizes(NamedTuple):
    tokens: int
    top_k: int
    experts: int
    """Those on this GPU."""
    hidden: int
    width: int

    def most_tiles(self, block_m: int) -> int:
        """Under any routing, if no tile has rows of two experts."""
        slots = self.tokens * self.top_k
        return min(slots, (slots + self.experts * (block_m - 1)) // block_m)


def check_side(name: str, size: int) -> None:
    if not 0 < size <= MAX_SIDE or size % SCALE_BLOCK:
        raise InputError(name, f"must be a positive multiple of {SCALE_BLOCK} up to {MAX_SIDE:,}, not {size:,}")
