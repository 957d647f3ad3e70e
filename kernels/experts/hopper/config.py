"""The Hopper expert layer's config, what follows from it, and which configs are legal."""

from dataclasses import dataclass

from tilebook.kernels.config import Config
from tilebook.kernels.gemm.hopper.config import MAX_SMEM_BYTES
from tilebook.kernels.sizes import SCALE_BLOCK

MAX_SPLIT_K = 16
BLOCK_MS = SHORT, TALL = 16, 128
"""No size between them is faster than both."""

# The registers of a thread at the launch, and of math and loading threads after trading them. Short tiles trade none,
# and leave room on the SM for the kernels in front and behind.
_REGISTERS = {SHORT: (96, 0, 0), TALL: (168, 216, 72)}
_JOB_BYTES = 4 * 64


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

    def __str__(self) -> str:
        options = ("k", self.split_k, 1), ("x", self.span, 1), ("ahead", self.ahead_kb, 0)
        named = (f"{tag}{value}" for tag, value, plain in options if value > plain)
        return " ".join([f"{self.block_m} rows d{self.up_depth}/{self.down_depth}", *named])

    @property
    def registers(self) -> tuple[int, int, int]:
        return _REGISTERS[self.block_m]

    @property
    def may_split(self) -> bool:
        """One warp adds the parts up, row by row, which takes too long for a tall tile."""
        return self.block_m == SHORT

    # cuda/layout.cuh lays these bytes out.

    @property
    def stages(self) -> int:
        return (MAX_SMEM_BYTES - self._fixed_bytes) // self._stage_bytes

    @property
    def smem_bytes(self) -> int:
        return self._fixed_bytes + self.stages * self._stage_bytes

    @property
    def _fixed_bytes(self) -> int:
        return self.block_m * 2 * SCALE_BLOCK + _JOB_BYTES

    @property
    def _stage_bytes(self) -> int:
        return (2 * SCALE_BLOCK + self.block_m) * SCALE_BLOCK + 4 * self.block_m + 16 + 24

    def fault(self) -> str | None:
        """Why the kernel cannot run this config, or None. No config is illegal for a shape or a cap."""
        if self.block_m not in _REGISTERS:
            return f"block_m must be {SHORT} or {TALL}"
        if not 1 <= self.split_k <= (MAX_SPLIT_K if self.may_split else 1):
            return f"split_k must be from 1 to {MAX_SPLIT_K}, and 1 with a block_m of {TALL}"
        if not (1 <= self.span <= 64 and 0 <= self.ahead_kb <= 4096):
            return "span must be from 1 to 64, and ahead_kb from 0 to 4096"
        if not (1 <= self.up_depth <= 6 and 1 <= self.down_depth <= 6):
            return "up_depth and down_depth must be from 1 to 6"
        return None
