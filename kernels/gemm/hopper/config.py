"""The Hopper GEMM's config, what follows from it, and which configs are legal."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

from tilebook.kernels.config import Config
from tilebook.kernels.gemm.kinds import Kind
from tilebook.kernels.sizes import GROUP_ALIGNMENT, SCALE_BLOCK, ceil_div, round_up

MAX_STAGES = 16
_SMEM_PER_SM = 233_472
_SMEM_RESERVED_PER_CTA = 1024
MAX_SMEM_BYTES = _SMEM_PER_SM - _SMEM_RESERVED_PER_CTA

# By (warpgroups, resident CTAs): the registers that math and loading threads have after trading them.
_TRADED_REGISTERS = {(2, 1): (232, 40), (3, 1): (160, 32), (1, 2): (216, 40), (2, 2): (104, 32)}


@dataclass(frozen=True)
class HopperConfig(Config):
    DERIVED: ClassVar[frozenset[str]] = frozenset({"smem_bytes", "multicast"})

    block_m: int
    block_n: int
    stages: int
    multicast_operand: str = "none"
    """`a` or `b`: a pair of CTAs on neighbouring tiles fetches that operand once for both."""
    swap: bool = False
    """Puts the weights on wgmma's 64-row side, so that a tile can have as few as 8 rows."""
    split_k: int = 1
    """The CTAs of a cluster that share one tile's k range."""
    resident: int = 1
    """The CTAs that fit on an SM. Spare room lets the next kernel start, and fetch its weights, beside this one."""
    unroll: int = 1
    """The k blocks per step. Above 1, one is scaled while the next multiplies, if a second accumulator fits."""

    def __str__(self) -> str:
        options = [
            "swap" if self.swap else "",
            f"mc-{self.multicast_operand}" if self.multicast > 1 else "",
            *(f"{tag}{n}" for tag, n in (("k", self.split_k), ("r", self.resident), ("u", self.unroll)) if n > 1),
        ]
        return " ".join([f"{self.block_m}x{self.block_n} s{self.stages}", *filter(None, options)])

    def described(self) -> dict[str, Any]:
        """The fields as an answer shows them. Every call gives the same dict, so leave it as it is."""
        return self._described

    @cached_property
    def _described(self) -> dict[str, Any]:
        return self.fields() | {"multicast": self.multicast, "smem_bytes": self.smem_bytes}

    @cached_property
    def compiled(self) -> "HopperConfig":
        """The config that stands for all with this one's cubin. What they differ in are arguments of the kernel."""
        plain = replace(self, stages=2, multicast_operand="none", split_k=min(self.split_k, 2))
        # Registers that suffice for more CTAs on an SM also do for fewer.
        roomier = (replace(plain, resident=resident) for resident in range(3, self.resident, -1))
        alike = (each for each in roomier if (each.registers, each.overlaps) == ((0, 0), self.overlaps))
        return next(alike, plain)

    # How a tile is divided; cuda/layout.cuh explains X, Y and subtiles.

    @property
    def tile_x(self) -> int:
        return self.block_n if self.swap else self.block_m

    @property
    def tile_y(self) -> int:
        return self.block_m if self.swap else self.block_n

    @property
    def warpgroups(self) -> int:
        return 2 if self.tile_x == 256 else self.tile_x // 64

    @property
    def x_subtiles(self) -> int:
        return self.tile_x // 64 // self.warpgroups

    @property
    def y_subtiles(self) -> int:
        """A wide tile is multiplied in halves, because its partial sums would not fit beside its totals."""
        return 2 if self.tile_y > 192 else 1

    @property
    def subtile_y(self) -> int:
        return self.tile_y // self.y_subtiles

    @property
    def late_store(self) -> bool:
        """Whether a tile is written under the first multiplies of the next. That pays for the two largest alone."""
        return self.block_m * self.block_n == 128 * 256 and self.split_k == 1

    @property
    def multicast(self) -> int:
        return 1 if self.multicast_operand == "none" else 2

    @cached_property
    def cluster(self) -> int:
        return self.multicast * self.split_k

    def span(self, kind: Kind) -> tuple[int, int]:
        """The rows and columns of output that one cluster takes at a time."""
        rows = GROUP_ALIGNMENT if kind is Kind.CONTIGUOUS else self.block_m
        return rows << (self.multicast_operand == "b"), self.block_n << (self.multicast_operand == "a")

    # Shared memory

    @property
    def store_columns(self) -> int:
        """The width of the boxes that TMA stores: a swizzled box is 128 bytes wide at most."""
        return math.gcd(self.subtile_y, 64)

    @property
    def staged_subtiles(self) -> int:
        """All of a warp's subtiles have their own room on the way out, unless the stages need it."""
        subtiles = self.x_subtiles * self.y_subtiles
        return subtiles if self._pipeline_bytes + self._output_bytes(subtiles) <= self._smem_budget else 1

    @property
    def output_bytes(self) -> int:
        return self._output_bytes(self.staged_subtiles)

    @cached_property
    def smem_bytes(self) -> int:
        return self._pipeline_bytes + self.output_bytes

    def deepest(self) -> "HopperConfig":
        """The same config with as many stages as fit."""
        room = self._smem_budget - self._output_bytes(1) - replace(self, stages=0)._pipeline_bytes
        return replace(self, stages=min(MAX_STAGES, room // self._stage_bytes))

    @property
    def _smem_budget(self) -> int:
        return _SMEM_PER_SM // self.resident - _SMEM_RESERVED_PER_CTA

    @property
    def _stage_bytes(self) -> int:
        return (self.block_m + self.block_n) * SCALE_BLOCK + round_up(4 * self.block_m, 128) + 16

    @property
    def _pipeline_bytes(self) -> int:
        return self.stages * self._stage_bytes + 24

    def _output_bytes(self, staged_subtiles: int) -> int:
        if self.split_k > 1:  # the fp32 sums that the other CTAs send for each warp whose rows this one owns
            warps = 4 * self.warpgroups
            return ceil_div(warps, self.split_k) * (self.split_k - 1) * 4 * self.block_m * self.block_n // warps
        return 0 if self.swap else 2 * 64 * self.subtile_y * self.warpgroups * staged_subtiles

    # Registers

    @cached_property
    def overlaps(self) -> bool:
        """Whether it has a second accumulator."""
        return self.unroll > 1 and self._registers(partials=2) is not None

    @property
    def registers(self) -> tuple[int, int] | None:
        """What math and loading threads trade their registers to: zeros if they need not, None if nothing is enough."""
        return self._registers(1 + self.overlaps)

    def _registers(self, partials: int) -> tuple[int, int] | None:
        partial = self.subtile_y // 2 + (
            self.subtile_y // 4 if self.swap else 0
        )  # a swapped one has a scale per column
        accumulators = self.block_m * self.block_n // (128 * self.warpgroups) + partials * partial
        # An SM has four files of 512 registers a lane. Addresses, counters and scales take up to 36.
        even_share = min(512 // ceil_div((4 * self.warpgroups + 2) * self.resident, 4), 255) // 8 * 8
        if accumulators + 36 <= even_share:
            return 0, 0
        traded = _TRADED_REGISTERS.get((self.warpgroups, self.resident))
        return traded if traded and accumulators + 32 <= traded[0] else None

    @property
    def threads(self) -> int:
        return 128 * self.warpgroups + (64 if self.registers == (0, 0) else 128)

    # Legality

    def fault(self, kind: Kind, num_sms: int) -> str | None:
        """Why the kernel cannot run this config, or None. No config is illegal for a shape."""
        if self._own_fault:
            return self._own_fault
        if self.cluster > num_sms:
            return f"a cluster of {self.cluster} CTAs exceeds the cap of {num_sms} SMs"
        if kind is Kind.CONTIGUOUS:
            if GROUP_ALIGNMENT % self.block_m:
                return f"block_m must divide {GROUP_ALIGNMENT}, or a tile would span two groups"
            if self.multicast_operand == "b" and self.block_m != GROUP_ALIGNMENT:
                return "a pair that shares B must take equally many steps down its blocks of rows"
        return None

    @cached_property
    def _own_fault(self) -> str | None:
        if self.multicast_operand not in ("none", "a", "b"):
            return "multicast_operand must be none, a or b"
        if not (2 <= self.stages <= MAX_STAGES and 1 <= self.split_k <= 8):
            return f"stages must be from 2 to {MAX_STAGES}, and split_k from 1 to 8, the largest portable cluster"
        if self.resident not in (1, 2, 3) or self.unroll not in (1, 2, 4, 8):
            return "resident must be 1, 2 or 3, and unroll 1, 2, 4 or 8"
        if self.tile_x not in (64, 128, 192, 256):
            return "block_m, or with swap block_n, must be 64, 128, 192 or 256"
        if not 8 <= self.tile_y <= (64 if self.swap else 256) or self.tile_y % (8 * self.y_subtiles):
            return "block_n must be a multiple of 8 (16 if it is halved) up to 256, or with swap block_m up to 64"
        if self.multicast > 1 and (self.swap or self.split_k > 1):
            return "multicast goes with neither swap nor split_k"
        if self.multicast_operand == "b" and self.block_n % 16:
            return "each half of a shared B must be whole 8-row swizzle patterns"
        if self.smem_bytes > self._smem_budget:
            return f"it needs {self.smem_bytes:,} bytes of shared memory, and has {self._smem_budget:,}"
        if self.registers is None:
            return "its accumulators do not fit in registers"
        return None


_GATED = HopperConfig(128, 256, 4, unroll=4)
GATED_CONFIGS = _GATED, replace(_GATED, multicast_operand="b")
"""A block of the output takes 128 columns of `gate_proj` and as many of `up_proj`, which only this tile holds."""
