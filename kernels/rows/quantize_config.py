"""The quantiser's config and build."""

import functools
from dataclasses import dataclass

from tilebook.kernels.config import Config
from tilebook.kernels.gpus import Gpu
from tilebook.kernels.runtime.triton_build import TRITON_TYPES, TritonBuild

FP8_MAX = 448.0
MIN_AMAX = 1e-4
"""Keeps the scale of a block of zeros above zero. DeepSeek's reference uses the same floor."""


@dataclass(frozen=True)
class QuantizeConfig(Config):
    blocks: int = 8
    """The blocks of 128 values that one program takes."""
    warps: int = 4

    def __str__(self) -> str:
        return f"{self.blocks} blocks w{self.warps}"

    def unsupported_reason(self) -> str | None:
        if self.blocks not in (1, 2, 4, 8, 16, 32, 64, 128) or self.warps not in (1, 2, 4, 8, 16):
            return "blocks must be a power of two up to 128, and warps one up to 16"
        if self.blocks > 16 * self.warps:
            return "its blocks do not fit in registers"
        return None


@functools.cache
def quantize_build(config: QuantizeConfig, dtype: str, gpu: Gpu, gated: bool = False) -> TritonBuild:
    return TritonBuild(
        "tilebook.kernels.rows.quantize_kernel:tilebook_quantize",
        (f"*{TRITON_TYPES[dtype]}:16", "*fp8e4nv:16", "*fp32", "i32", "i32", "i32", "i64", "i64"),
        (("BLOCKS", config.blocks), ("GATED", gated), ("PDL", gpu.has_pdl)),
        gpu.arch,
        config.warps,
    )
