"""Decode attention's config, the layers that it takes, and its build."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tilebook.kernels.config import Config
from tilebook.kernels.gemm.hopper import build as gemm
from tilebook.kernels.gemm.hopper.config import MAX_SMEM_BYTES
from tilebook.kernels.runtime.cuda_build import CudaBuild
from tilebook.kernels.sizes import SCALE_BLOCK, ceil_div

TILE = 16
"""The tokens that a warp takes at a time. A page holds whole tiles."""
HEAD_SIZES = 64, 128, 256
MAX_QUERIES = TILE
"""The new tokens of a sequence. They then lie in at most two tiles, which the kernel does not read early."""
MAX_GROUP = 128
MAX_SEQUENCES = 1024
MAX_LENGTH = 1 << 24
MAX_SUMS = 4096
"""The most elements of output that a warp holds in its registers."""
MAX_RESIDENT = 2
WARPS = 4

_MAX_ROWS, _MAX_STAGES = 32, 16


@dataclass(frozen=True)
class DecodeConfig(Config):
    """All of these are arguments of the kernel, and every legal config runs every layer."""

    resident: int = 1
    """The CTAs on an SM. Two hide each other's pauses between sequences, but make twice as many parts to merge."""
    buffer_kb: int = 64
    """A CTA's shared memory for tiles on their way. What it leaves is for the kernels in front and behind."""
    min_tiles: int = 4
    """The least that a CTA takes. Splitting a short context further costs more in merging than it saves."""

    def __str__(self) -> str:
        return f"r{self.resident} {self.buffer_kb}KB min{self.min_tiles}"

    def unsupported_reason(self) -> str | None:
        if 1 <= self.resident <= MAX_RESIDENT and 16 <= self.buffer_kb <= 224 and 1 <= self.min_tiles <= 1024:
            return None
        return f"resident must be from 1 to {MAX_RESIDENT}, buffer_kb from 16 to 224, and min_tiles from 1 to 1024"


class Heads(NamedTuple):
    """One GPU's share of a layer."""

    q_heads: int
    kv_heads: int
    size: int
    dtype: str = "bf16"
    """Of the queries and the cache."""
    queries: int = 1
    """The most new tokens of a sequence."""

    @property
    def group(self) -> int:
        return self.q_heads // self.kv_heads

    @property
    def passes(self) -> int:
        """The CTAs that read each tile, since one holds only so many rows. A row is one query head of one token."""
        return ceil_div(self.group * self.queries, min(_MAX_ROWS, MAX_SUMS // self.size))

    @property
    def rows(self) -> int:
        """Those of one CTA. Two heads of 64 stay together, since they share a scale of the fp8 output."""
        return 2 * ceil_div(self.group * self.queries, 2 * self.passes)

    @property
    def tile_bytes(self) -> int:
        return TILE * 2 * self.size * (1 if self.dtype == "fp8" else 2)

    @property
    def can_quantize(self) -> bool:
        return self.group * self.size % SCALE_BLOCK == 0

    def unsupported_reason(self) -> str | None:
        if self.size not in HEAD_SIZES:
            return f"its heads have {self.size} elements, not 64, 128 or 256"
        if self.dtype not in ("bf16", "fp8"):
            return f"its cache is {self.dtype}, not bf16 or fp8"
        if self.kv_heads < 1 or self.q_heads % self.kv_heads or not 1 <= self.group <= MAX_GROUP:
            return f"its {self.q_heads} query heads are not 1 to {MAX_GROUP} for each of {self.kv_heads} KV heads"
        if not 1 <= self.queries <= MAX_QUERIES:
            return f"a sequence has {self.queries} new tokens, not 1 to {MAX_QUERIES}"
        return None


@dataclass(frozen=True)
class DecodeBuild(CudaBuild):
    MAIN = Path(__file__).with_name("cuda") / "decode.cu"
    FOLDERS = (gemm.FOLDER,)
    FUNCTION = "tilebook_decode_attention"

    head: int
    fp8: bool
    group: int
    rows: int
    passes: int

    @property
    def parameters(self) -> tuple[str, ...]:
        return ("128s 12Q 6q 2Q 12i 2f 40x",)  # the struct Arguments of cuda/decode_layout.cuh, padded to 64 bytes

    @property
    def threads(self) -> int:
        return 32 * WARPS

    @property
    def smem_bytes(self) -> int:
        return MAX_SMEM_BYTES

    def _header(self) -> str:
        constants = {"TILE": TILE, "HEAD": self.head, "FP8": self.fp8, "WARPS": WARPS}
        constants |= {"GROUP": self.group, "ROWS": self.rows, "PASSES": self.passes}
        lines = (f"constexpr int {name} = {int(value)};" for name, value in constants.items())
        return "\n".join(["#pragma once", gemm.FP8_LIMITS, *lines])


def decode_build(heads: Heads) -> DecodeBuild:
    return DecodeBuild(heads.size, heads.dtype == "fp8", heads.group, heads.rows, heads.passes)


def lay_out(config: DecodeConfig, heads: Heads, sequences: int) -> tuple[int, int]:
    """Each warp's stages, and a CTA's shared memory as cuda/decode_layout.cuh lays it out.

    It asks for enough that no further CTA fits on its SM. They start while the kernel in front still holds some SMs,
    and would crowd onto the others, each of which reads only so fast.
    """
    fixed, stage = (
        4 * WARPS * (heads.rows * (heads.size + 4) + 32) + 16 * (sequences + 1),
        WARPS * (heads.tile_bytes + 8),
    )
    wanted = min(1024 * config.buffer_kb // (WARPS * heads.tile_bytes), _MAX_STAGES)
    stages = max(1, min(wanted, (_smem_for(config.resident) - fixed) // stage))
    return stages, max(fixed + stages * stage, _smem_for(config.resident + 1) + 128)


def _smem_for(resident: int) -> int:
    """The driver keeps 1 KB of the SM's for each CTA."""
    return (MAX_SMEM_BYTES + 1024) // resident - 1024
