"""The fp16 matmul's config, its legality and its build."""

import functools
from dataclasses import dataclass

from tilebook.kernels.config import Config
from tilebook.kernels.gpus import Gpu
from tilebook.kernels.runtime.triton_build import TritonBuild
from tilebook.kernels.vectors import pointer_type, vector_length

_SIDES = (16, 32, 64, 128, 256)


@dataclass(frozen=True)
class MatmulConfig(Config):
    block_m: int
    block_n: int
    block_k: int
    stages: int
    warps: int

    def __str__(self) -> str:
        return f"{self.block_m}x{self.block_n}x{self.block_k} s{self.stages} w{self.warps}"

    @property
    def smem_bytes(self) -> int:
        """An upper bound: the stages of operands, or the output tile while it changes layout."""
        stage = (self.block_m + self.block_n) * self.block_k
        return 2 * max(self.stages * stage, self.block_m * self.block_n) + 1024

    def fault(self, gpu: Gpu) -> str | None:
        """Why the GPU cannot run this config, or None."""
        if not {self.block_m, self.block_n, self.block_k} <= set(_SIDES):
            return "block_m, block_n and block_k must be powers of two from 16 to 256"
        if not 2 <= self.stages <= 8 or self.warps not in (4, 8):
            return "stages must be from 2 to 8, and warps 4 or 8"
        if self.smem_bytes > gpu.smem_bytes:
            return f"it needs {self.smem_bytes:,} bytes of shared memory, and {gpu.name} has {gpu.smem_bytes:,}"
        if self.block_m * self.block_n > 128 * 32 * self.warps:
            return "its accumulators do not fit in registers"
        return None


@functools.cache
def matmul_build(config: MatmulConfig, aligned: bool, gpu: Gpu, tensor_cores: bool = True) -> TritonBuild:
    return TritonBuild(
        "tilebook.kernels.attention.matmul_kernel:tilebook_matmul",
        (*[pointer_type("fp16", aligned)] * 3, *["i32"] * 3, *["i64"] * 2),
        (
            ("BLOCK_M", config.block_m),
            ("BLOCK_N", config.block_n),
            ("BLOCK_K", config.block_k),
            ("TENSOR_CORES", tensor_cores),
            ("VECTOR", vector_length("fp16", aligned)),
            ("PDL", gpu.has_pdl),
        ),
        gpu.arch,
        config.warps,
        config.stages,
    )
