"""The Hopper expert layer's config, what follows from it, and which configs are legal."""

from dataclasses import dataclass
from typing import NamedTuple

from tilebook.kernels.config import Config
from tilebook.kernels.formats import FP8_BLOCK, WeightFormat
from tilebook.kernels.gemm.hopper.config import MAX_SMEM_BYTES
from tilebook.kernels.sizes import SCALE_BLOCK, round_up

MAX_SPLIT_K = 16
MAX_STAGES = 12
SHORT, MIDDLE, TALL = 16, 64, 128
BLOCK_MS = {8: (SHORT, TALL), 16: (SHORT, TALL), 4: (SHORT, MIDDLE, TALL)}
"""By the bits of a weight. Only 4-bit weights gain by the stages that a middle size leaves room for."""

_JOB_BYTES, _BARRIER_BYTES = 4 * 64, 24
_NEIGHBOUR_BYTES = 6 << 10  # what the kernel in front needs to stay on the SM


class Pipeline(NamedTuple):
    """What follows from a tile's most rows and the weights' format. cuda/layout.cuh lays these bytes out."""

    block_m: int
    format: WeightFormat = FP8_BLOCK

    @property
    def registers(self) -> tuple[int, int, int]:
        """A thread's at the launch, and those of math and loading threads after trading them.

        Short tiles trade none, and leave room on the SM for the kernels in front and behind.
        """
        return (96, 0, 0) if self.block_m == SHORT else (168, 216, 72)

    @property
    def stage_k(self) -> int:
        return 64 if self.format.bits == 16 else 128

    @property
    def stage_bytes(self) -> int:
        """Of its weights, its rows and the scales of 4-bit weights. A swizzle needs stages that start on 1,024."""
        weights = 2 * SCALE_BLOCK * (self.format.weight_bytes + self.format.group_scale_bytes)
        each_k = weights + self.block_m * self.format.activation_bytes
        return round_up(int(self.stage_k * each_k), 1024)

    @property
    def stages(self) -> int:
        room = MAX_SMEM_BYTES - _NEIGHBOUR_BYTES * (self.block_m == SHORT)
        return max(stages for stages in range(MAX_STAGES + 1) if self._bytes_with(stages) <= room)

    @property
    def smem_bytes(self) -> int:
        return self._bytes_with(self.stages)

    def _bytes_with(self, stages: int) -> int:
        staged_rows_and_scales = self.block_m * 2 * SCALE_BLOCK + stages * (4 * self.block_m + 16)
        rest = _JOB_BYTES + staged_rows_and_scales * (self.format.bits == 8)
        return stages * (self.stage_bytes + _BARRIER_BYTES) + rest


@dataclass(frozen=True)
class HopperExpertsConfig(Config):
    block_m: int
    """The most rows of a tile, in both GEMMs. A tile with fewer costs less."""
    split_k: int = 1
    """The jobs that share the k range of a tile of the first GEMM."""
    span: int = 1
    """The weight rows in a job of the second GEMM, in units of 256."""
    ahead_kb: int = 0
    """How much of each of the first eight experts' weights sets out for L2 while the slots are placed."""
    up_depth: int = 2
    """The most stages of the first GEMM's weights that a CTA has on their way at one time."""
    down_depth: int = 2
    """Those of the second's. With fewer, the first GEMM gets more of DRAM, and its rows are there sooner."""
    down_split: int = 1
    """The jobs that share the k range of the second GEMM. Each writes a row of its own for the last kernel to add."""

    def __str__(self) -> str:
        options = ("k", self.split_k, 1), ("j", self.down_split, 1), ("x", self.span, 1), ("ahead", self.ahead_kb, 0)
        named = (f"{tag}{value}" for tag, value, plain in options if value > plain)
        return " ".join([f"{self.block_m} rows d{self.up_depth}/{self.down_depth}", *named])

    @property
    def may_split(self) -> bool:
        """One warp adds the parts up, row by row, which takes too long for a tall tile."""
        return self.block_m == SHORT

    def fault(self, format: WeightFormat | None = None) -> str | None:
        """Why the kernel cannot run this config, or None. A format of None stands for a plain layer in block fp8.

        No config is illegal for a shape or a cap.
        """
        if self.block_m not in (block_ms := BLOCK_MS[(format or FP8_BLOCK).bits]):
            return f"block_m must be {' or '.join(map(str, block_ms))}"
        if not 1 <= self.down_split <= (MAX_SPLIT_K if format and self.may_split else 1):
            return f"down_split must be from 1 to {MAX_SPLIT_K}, and 1 for a plain layer or a block_m above {SHORT}"
        if not 1 <= self.split_k <= (MAX_SPLIT_K if self.may_split else 1):
            return f"split_k must be from 1 to {MAX_SPLIT_K}, and 1 with a block_m above {SHORT}"
        if not (1 <= self.span <= 64 and 0 <= self.ahead_kb <= 4096):
            return "span must be from 1 to 64, and ahead_kb from 0 to 4096"
        if not (1 <= self.up_depth <= MAX_STAGES and 1 <= self.down_depth <= MAX_STAGES):
            return f"up_depth and down_depth must be from 1 to {MAX_STAGES}"
        return None
