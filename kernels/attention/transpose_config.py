"""The transpose's config and build."""

import functools
from dataclasses import dataclass

from tilebook.kernels.config import Config
from tilebook.kernels.gpus import Gpu
from tilebook.kernels.runtime.triton_build import TritonBuild
from tilebook.kernels.vectors import pointer_type, vector_length


@dataclass(frozen=True)
class TransposeConfig(Config):
    block_m: int = 32
    block_n: int = 32
    warps: int = 4

    def __str__(self) -> str:
        return f"{self.block_m}x{self.block_n} w{self.warps}"

    def fault(self) -> str | None:
        """Why this config cannot run, or None. The largest tile takes 64 KiB of shared memory, which any GPU has."""
        if not {self.block_m, self.block_n} <= {16, 32, 64, 128} or self.warps not in (1, 2, 4, 8):
            return "block_m and block_n must be powers of two from 16 to 128, and warps one up to 8"
        if self.block_m * self.block_n > 64 * 32 * self.warps:
            return "its tile does not fit in registers"
        return None


@functools.cache
def transpose_build(config: TransposeConfig, dtype: str, aligned: bool, gpu: Gpu) -> TritonBuild:
    return TritonBuild(
        "tilebook.kernels.attention.transpose_kernel:tilebook_transpose",
        (*[pointer_type(dtype, aligned)] * 2, "i32", "i32", "i64"),
        (
            ("BLOCK_M", config.block_m),
            ("BLOCK_N", config.block_n),
            ("VECTOR", vector_length(dtype, aligned)),
            ("PDL", gpu.has_pdl),
        ),
        gpu.arch,
        config.warps,
    )
