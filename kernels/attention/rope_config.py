"""What the RoPE kernel computes for a layer, its config and its build."""

import functools
from dataclasses import dataclass
from typing import NamedTuple

from tilebook.kernels.config import Config
from tilebook.kernels.gpus import Gpu
from tilebook.kernels.runtime.triton_build import TritonBuild
from tilebook.kernels.vectors import pointer_type

MAX_HEAD = 1024
_WARP_SPAN = 32 * 8  # one load of 16 bytes for each thread


class Rope(NamedTuple):
    """One GPU's share of an attention layer's RoPE, with the norms in front of it and the cache write behind it."""

    head: int
    q_heads: int
    kv_heads: int
    rotary: int
    """How many of a head's first elements are rotated."""
    neox: bool = True
    """An element's partner is half of `rotary` away. Otherwise it is its neighbour."""
    norm: bool = False
    """Each head of the queries and keys goes through RMSNorm first."""
    by_token: bool = False
    """Each token brings its own cosines and sines, and has no position."""
    fp32_table: bool = False
    fp8_query: bool = False
    fp8_cache: bool = False

    @property
    def block(self) -> int:
        return 1 << (self.head - 1).bit_length()

    def unsupported_reason(self) -> str | None:
        if self.head % 16 or not 0 < self.head <= MAX_HEAD:
            return f"a head of {self.head} is not a multiple of 16 up to {MAX_HEAD}"
        if self.rotary % 2 or not 0 < self.rotary <= self.head:
            return f"{self.rotary} of a head's {self.head} elements cannot be paired"
        return None


@dataclass(frozen=True)
class RopeConfig(Config):
    warps: int = 4
    loads: int = 1
    """How many vectors of 16 bytes a thread takes."""

    def __str__(self) -> str:
        return f"w{self.warps} x{self.loads}"

    def heads(self, rope: Rope) -> int:
        """Those of one program."""
        return max(self.warps * self.loads * _WARP_SPAN // rope.block, 1)

    def unsupported_reason(self) -> str | None:
        legal = self.warps in (1, 2, 4, 8) and self.loads in (1, 2, 4)
        return None if legal else "warps must be a power of two up to 8, and loads one up to 4"


@functools.cache
def rope_build(rope: Rope, config: RopeConfig, gpu: Gpu) -> TritonBuild:
    """The counts of heads, and whether there are norms or a cache, are decided at run time."""
    table = pointer_type("fp32" if rope.fp32_table else "bf16", True)
    query, cache = (pointer_type("fp8" if is_fp8 else "bf16", True) for is_fp8 in (rope.fp8_query, rope.fp8_cache))
    pointers = *["*bf16:16"] * 5, "*i64", table, table, query, "*bf16:16", cache, "*i64", *["*fp32"] * 3
    return TritonBuild(
        "tilebook.kernels.attention.rope_kernel:tilebook_rope",
        (*pointers, *["i32"] * 6, *["i64"] * 9, "fp32", "fp32"),
        (
            ("HEAD", rope.head),
            ("ROTARY", rope.rotary),
            ("NEOX", rope.neox),
            ("BY_TOKEN", rope.by_token),
            ("BLOCK", rope.block),
            ("HEADS", config.heads(rope)),
            ("PDL", gpu.has_pdl),
        ),
        gpu.arch,
        config.warps,
    )
