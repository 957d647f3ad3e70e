"""The sizes of one call of an expert layer, and their limits."""

from typing import NamedTuple

from tilebook.kernels.experts.activation import SILU, Activation
from tilebook.kernels.formats import FP8_PER_CHANNEL, WeightFormat
from tilebook.kernels.sizes import SCALE_BLOCK

MAX_EXPERTS = 4096
"""On one GPU. Their counts are kept in shared memory."""
MAX_SIDE = 1 << 18
MAX_BLOCKS = 1 << 30
"""Of 128 values, in the rows of all slots. They are numbered in 32 bits."""
UNIT = 32
"""The side of the squares of 4-bit weights that a warp reads at a time."""
NEEDS_HOPPER = (
    "only a Hopper GPU with NVRTC runs experts that are not fp8, or that have biases, another activation than SwiGLU "
    f"or sizes that are no multiple of {SCALE_BLOCK}"
)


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


def size_multiple(format: WeightFormat) -> int:
    """Either side of a layer is the k of one of its GEMMs. The last block of fp8 weights need not be whole."""
    return (FP8_PER_CHANNEL if format.bits == 8 else format).k_multiple


def unsupported_size_reason(hidden: int, width: int, format: WeightFormat) -> str | None:
    for name, size in ("width", width), ("hidden size", hidden):
        if size % size_multiple(format) or not 0 < size <= MAX_SIDE:
            return f"its {name} of {size} is not a multiple of {size_multiple(format)} up to {MAX_SIDE:,}"
    return None


def is_plain(hidden: int, width: int, activation: Activation = SILU, biased: bool = False) -> bool:
    """Whether a layer is SwiGLU on whole blocks and no more. In fp8, that has kernels of its own."""
    return activation == SILU and not (biased or hidden % SCALE_BLOCK or width % SCALE_BLOCK)
