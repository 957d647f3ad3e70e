"""The gated GEMM's configs and its one build. It loads neither torch nor CUDA."""

from dataclasses import dataclass, replace

from tilebook.kernels.gemm.hopper import build as gemm
from tilebook.kernels.gemm.hopper.config import HopperConfig
from tilebook.kernels.gemm.kinds import Kind

_ALONE = HopperConfig(128, 256, 4, unroll=4)
CONFIGS = _ALONE, replace(_ALONE, multicast_operand="b")
"""A block of the output takes 128 columns of `gate_proj` and as many of `up_proj`, which only this tile holds."""


@dataclass(frozen=True)
class GatedBuild(gemm.HopperBuild):
    MAIN = gemm.FOLDER / "gated.cu"
    FUNCTION = "tilebook_gemm_gated"
    GATED = True

    def _header(self) -> str:
        return f"{super()._header()}\n{gemm.FP8_LIMITS}"


BUILD = GatedBuild(Kind.DENSE, _ALONE)
