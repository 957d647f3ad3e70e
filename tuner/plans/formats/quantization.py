"""How a checkpoint has quantised a layer, and the formats that we know of but have no kernel for."""

from typing import NamedTuple

from tilebook.kernels.formats import WeightFormat

BF16 = WeightFormat("bf16", 16)
WEIGHT_ONLY = WeightFormat("fp8-weight-only", 8)
MXFP8 = WeightFormat("mxfp8", 8)
MXFP4 = WeightFormat("mxfp4", 4)
NVFP4 = WeightFormat("nvfp4", 4)


class Quantization(NamedTuple):
    format: WeightFormat
    static: bool = False
    """Whether the checkpoint fixes the scale of the inputs."""
    bounded: bool = False
    """Whether it gives the inputs' scales an upper bound."""
    padded_to: int = 1
    """vLLM pads a linear's outputs to a multiple of this."""
    unsupported_reason: str | None = None
    """Why we leave it, though we take others of its format."""
    known: bool = True
    """If not, it is some fp8 for which we know of no layer in vLLM."""
