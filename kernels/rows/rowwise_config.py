"""The row-wise quantiser's config and build, and the build of the norm, which has nothing to tune."""

import functools
from dataclasses import dataclass

from tilebook.kernels.config import Config
from tilebook.kernels.gpus import Gpu
from tilebook.kernels.runtime.triton_build import TritonBuild
from tilebook.kernels.vectors import pointer_type

BLOCKS = tuple(256 << shift for shift in range(7))
MAX_NORM_WIDTH = BLOCKS[-1]

_MODULE = "tilebook.kernels.rows.rowwise_kernel"


@dataclass(frozen=True)
class RowQuantizeConfig(Config):
    block: int = 4096
    """The columns that a program holds. Under a static scale each has a program, and else the rest are read twice."""
    warps: int = 8

    def __str__(self) -> str:
        return f"{self.block} w{self.warps}"

    def fault(self) -> str | None:
        """Why this config cannot run, or None. No config is illegal for a shape."""
        if self.block not in BLOCKS or self.warps not in (1, 2, 4, 8, 16, 32):
            return f"block must be a power of two from {BLOCKS[0]} to {BLOCKS[-1]:,}, and warps one up to 32"
        return "its block does not fit in registers" if self.block > 1024 * self.warps else None


@functools.cache
def quantize_build(config: RowQuantizeConfig, dtype: str, gpu: Gpu, gated: bool) -> TritonBuild:
    return TritonBuild(
        f"{_MODULE}:tilebook_quantize_rowwise",
        (pointer_type(dtype, True), "*fp8e4nv:16", "*fp32", "i32:16", "i32", "i64", "i32", "i64"),
        (("BLOCK", config.block), ("GATED", gated), ("PDL", gpu.has_pdl)),
        gpu.arch,
        config.warps,
    )


@functools.cache
def norm_build(n: int, gpu: Gpu) -> TritonBuild:
    block = 1 << (n - 1).bit_length()
    return TritonBuild(
        f"{_MODULE}:tilebook_norm_rowwise",
        (*["*bf16:16"] * 5, "*fp8e4nv:16", "*fp32", *["i32"] * 4, "i64", "i64", "fp32", "fp32"),
        (("BLOCK", block), ("PDL", gpu.has_pdl)),
        gpu.arch,
        min(max(block // 512, 1), 16),
    )
