"""The build of the RoPE kernel."""

import functools
from typing import NamedTuple

from tilebook.kernels.gpus import Gpu
from tilebook.kernels.runtime.triton_build import TritonBuild
from tilebook.kernels.vectors import pointer_type

_WARPS = 4
_TILE = _WARPS * 32 * 8  # one load of 16 bytes for each thread


class Form(NamedTuple):
    head: int
    rotary: int
    """How many of a head's first elements are rotated."""
    neox: bool
    """An element's partner is half of `rotary` away. Otherwise it is its neighbour."""
    table: str = "bf16"
    """The type of the cosines and sines."""
    query: str = "bf16"
    """The type of the rotated queries."""
    cache: str = "bf16"
    by_token: bool = False
    """Each token brings its own cosines and sines, and has no position."""

    @property
    def block(self) -> int:
        return 1 << (self.head - 1).bit_length()

    @property
    def heads_in_tile(self) -> int:
        return _TILE // self.block

    def fault(self) -> str | None:
        """Why the kernel cannot run this, or None."""
        if self.head % 16 or not 0 < self.head <= _TILE:
            return f"a head of {self.head} is not a multiple of 16 up to {_TILE}"
        if self.rotary % 2 or not 0 < self.rotary <= self.head:
            return f"{self.rotary} of a head's {self.head} elements cannot be paired"
        if self.table not in ("bf16", "fp32"):
            return f"its table of angles is {self.table}, not bf16 or fp32"
        return None


@functools.cache
def rotation_build(form: Form, gpu: Gpu) -> TritonBuild:
    """Whether there are norms, and whether there is a cache, is decided at run time."""
    table, query, cache = (pointer_type(dtype, True) for dtype in (form.table, form.query, form.cache))
    pointers = *["*bf16:16"] * 5, "*i64", table, table, query, "*bf16:16", cache, "*i64", *["*fp32"] * 3
    return TritonBuild(
        "tilebook.kernels.attention.rope_kernel:tilebook_rotate",
        (*pointers, *["i32"] * 6, *["i64"] * 9, "fp32", "fp32"),
        (
            ("HEAD", form.head),
            ("ROTARY", form.rotary),
            ("NEOX", form.neox),
            ("BY_TOKEN", form.by_token),
            ("BLOCK", form.block),
            ("HEADS", form.heads_in_tile),
            ("PDL", gpu.has_pdl),
        ),
        gpu.arch,
        _WARPS,
    )
