"""The number formats of weights."""

from typing import NamedTuple

from tilebook.kernels.sizes import SCALE_BLOCK


class Format(NamedTuple):
    name: str
    bits: int
    block: tuple[int, int] | None = None
    """What each scale is for, of fp8 in blocks."""
    static: bool = False
    """Whether the checkpoint fixes the scale of the inputs."""
    bounded: bool = False
    """Whether it gives the inputs' scales an upper bound."""
    padded_to: int = 1
    """vLLM pads a linear's outputs to a multiple of this."""
    unsupported_reason: str | None = None
    """Why we leave it, though we take others of its name."""
    known: bool = True
    """If not, it is some fp8 for which we know of no layer in vLLM."""

    @property
    def rowwise(self) -> bool:
        return self.name in (PER_TENSOR.name, PER_CHANNEL.name)


def fp8_blocks(rows: int, columns: int) -> Format:
    return Format(f"fp8-block-{rows}x{columns}", 8, (rows, columns))


BF16 = Format("bf16", 16)
BLOCK = fp8_blocks(SCALE_BLOCK, SCALE_BLOCK)
PER_TENSOR = Format("fp8-per-tensor", 8)
PER_CHANNEL = Format("fp8-per-channel", 8)
WEIGHT_ONLY = Format("fp8-weight-only", 8)
MXFP8 = Format("mxfp8", 8)
MXFP4 = Format("mxfp4", 4)
NVFP4 = Format("nvfp4", 4)
