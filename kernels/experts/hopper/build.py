"""The builds of the expert layer's three kernels. Only the main one depends on the config, and only on its block_m."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from tilebook.kernels.experts.hopper.config import HopperExpertsConfig
from tilebook.kernels.gemm.hopper import build as gemm
from tilebook.kernels.gemm.hopper.config import MAX_SMEM_BYTES
from tilebook.kernels.runtime.cuda_build import CudaBuild

FOLDER = Path(__file__).with_name("cuda")
_LAYER = "9q 9i 4x"  # the struct of cuda/layer.cuh

QUANTIZED_BLOCKS = 128
"""The blocks of 128 values in a quantising CTA: four loads for each thread."""
FETCHING_CTAS = 64
"""Those that send weights ahead to L2. One SM asks for far less than DRAM can give."""
GATE_TOKENS = 32
"""The most tokens for which the layer multiplies by a router's weights itself."""
PER_LANE = (4, 8, 16, 32)
"""The counts of experts that a routing lane can be built to hold."""


class _Build(CudaBuild):
    FOLDERS = (gemm.FOLDER,)

    def _lines(self, constants: Mapping[str, int]) -> list[str]:
        return [
            "#pragma once",
            '#include "ptx.cuh"',
            gemm.FP8_LIMITS,
            *(f"constexpr int {name} = {int(value)};" for name, value in constants.items()),
        ]


@dataclass(frozen=True)
class GateBuild(_Build):
    MAIN = FOLDER / "gate.cu"
    FUNCTION = "tilebook_gate_experts"
    EXPERTS = 4  # in a CTA: one SM reads only so fast

    @property
    def parameters(self) -> tuple[str, ...]:
        return ("3Q q 4i",)

    @property
    def threads(self) -> int:
        return 256

    @property
    def smem_bytes(self) -> int:
        return 0

    def _header(self) -> str:
        return "\n".join(self._lines({"THREADS": self.threads, "EXPERTS": self.EXPERTS}))


@dataclass(frozen=True)
class PrepareBuild(_Build):
    MAIN = FOLDER / "prepare.cu"
    FUNCTION = "tilebook_prepare_experts"

    per_lane: int = 0
    """0 if it is given the ids, and else one of `PER_LANE`."""

    @property
    def parameters(self) -> tuple[str, ...]:
        return (f"9Q 3q 6i {_LAYER}" + " 7i f" * (self.per_lane > 0),)

    @property
    def threads(self) -> int:
        return 512

    @property
    def smem_bytes(self) -> int:
        return MAX_SMEM_BYTES

    def _header(self) -> str:
        constants = {"THREADS": self.threads, "QUANTIZED_BLOCKS": QUANTIZED_BLOCKS, "PER_LANE": self.per_lane}
        constants |= {"FETCHING_CTAS": FETCHING_CTAS}
        return "\n".join([*self._lines(constants), f"#define ROUTES {int(self.per_lane > 0)}"])


@dataclass(frozen=True)
class MainBuild(_Build):
    MAIN = FOLDER / "experts.cu"
    FUNCTION = "tilebook_experts"

    block_m: int

    @property
    def parameters(self) -> tuple[str, ...]:
        return (f"128s 128s 3Q {_LAYER} 9i 20x",)  # padded to 64 bytes

    @property
    def threads(self) -> int:
        return 384

    @property
    def smem_bytes(self) -> int:
        return HopperExpertsConfig(self.block_m).smem_bytes

    def _header(self) -> str:
        config = HopperExpertsConfig(self.block_m)
        constants = {"BLOCK_M": config.block_m, "STAGES": config.stages, "MAY_SPLIT": config.may_split}
        constants |= zip(("REGISTERS", "MATH_REGISTERS", "LOAD_REGISTERS"), config.registers, strict=True)
        return "\n".join([*self._lines(constants), *map(gemm._wgmma, (8, 16, 32, 48, 64, 128))])


@dataclass(frozen=True)
class PerChannelBuild(MainBuild):
    """Configs are timed with block scales, so a change to this one leaves their revision."""

    MAIN = FOLDER / "per_channel.cu"


@dataclass(frozen=True)
class CombineBuild(_Build):
    MAIN = FOLDER / "combine.cu"
    FUNCTION = "tilebook_combine_experts"

    @property
    def parameters(self) -> tuple[str, ...]:
        return (f"3Q q 2i {_LAYER}",)

    @property
    def threads(self) -> int:
        return 128

    @property
    def smem_bytes(self) -> int:
        return 0

    def _header(self) -> str:
        return "\n".join(self._lines({"THREADS": self.threads}))
