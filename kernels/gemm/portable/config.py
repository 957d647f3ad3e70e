"""The Triton GEMM's config, its legality and its build."""

import functools
from dataclasses import dataclass
from typing import ClassVar

from tilebook.kernels.config import Config
from tilebook.kernels.formats import BF16, FP8_BLOCK, FP8_PER_CHANNEL, WeightFormat
from tilebook.kernels.gemm.kinds import Kind
from tilebook.kernels.gpus import Gpu
from tilebook.kernels.runtime.triton_build import TritonBuild
from tilebook.kernels.sizes import GROUP_ALIGNMENT, SCALE_BLOCK

PADDING_ROWS = 8
"""Each program zeroes few rows, so that even one group's padding is spread over many SMs."""

_SIDES = (16, 32, 64, 128, 256)

_FP8 = "*fp8e4nv:16", "*fp32", "*fp8e4nv:16", "*fp32", "*bf16:16"  # A, B, their scales and the output
_EITHER = "*bf16", "*fp32"  # a tensor that may have either type is passed as both
_KERNELS = {
    FP8_BLOCK: ("tilebook_gemm", (*_FP8, "*i32", *["i32"] * 4, *["i64:16"] * 4, *["i64"] * 5, *["i32"] * 3)),
    FP8_PER_CHANNEL: (
        "tilebook_gemm_rowwise",
        (*_FP8, *_EITHER, "i32", "i32", "i32:16", "i32", *["i64:16"] * 2, *["i64"] * 3),
    ),
    BF16: ("tilebook_gemm_bf16", ("*bf16:16", "*bf16:16", *_EITHER, *_EITHER, *["i32"] * 5, *["i64"] * 3)),
}


@dataclass(frozen=True)
class TritonConfig(Config):
    DERIVED: ClassVar[frozenset[str]] = frozenset({"smem_bytes", "multicast"})

    block_m: int
    block_n: int
    stages: int
    warps: int
    swap: bool = False
    """Multiplies B by A's transpose, so that a tile of few rows still reaches the widest tensor-core instruction."""

    def __str__(self) -> str:
        return f"{self.block_m}x{self.block_n} s{self.stages} w{self.warps}{' swap' * self.swap}"

    @property
    def smem_bytes(self) -> int:
        """An upper bound: the stages of operands and scales, or the output tile while it changes layout."""
        stage = (self.block_m + self.block_n) * (SCALE_BLOCK + 4)
        return max(self.stages * stage, 2 * self.block_m * self.block_n) + 1024

    @property
    def accumulator_registers(self) -> int:
        """A thread's share of the tile's sum and of one k block's."""
        return 2 * self.block_m * self.block_n // (32 * self.warps)

    def resident(self, gpu: Gpu) -> int:
        """About how many programs fit on an SM. Pointers and operands take some 64 registers beside the sums."""
        by_registers = 65_536 // (32 * self.warps * (self.accumulator_registers + 64))
        return max(1, min(gpu.smem_bytes // self.smem_bytes, by_registers))

    def fault(self, kind: Kind, gpu: Gpu) -> str | None:
        """Why the GPU cannot run this config, or None."""
        if self.block_m not in _SIDES or self.block_n not in _SIDES:
            return "block_m and block_n must be powers of two from 16 to 256"
        if not 1 <= self.stages <= 12 or self.warps not in (2, 4, 8, 16):
            return "stages must be from 1 to 12, and warps 2, 4, 8 or 16"
        if kind is Kind.CONTIGUOUS and self.block_m > GROUP_ALIGNMENT:
            return f"block_m must divide {GROUP_ALIGNMENT}, or a tile would span two groups"
        if self.smem_bytes > gpu.smem_bytes:
            return f"it needs {self.smem_bytes:,} bytes of shared memory, and {gpu.name} has {gpu.smem_bytes:,}"
        if self.accumulator_registers > (64 if self.warps == 16 else 128):
            return "its accumulators do not fit in registers"
        return None


@functools.cache
def triton_build(kind: Kind, config: TritonConfig, gpu: Gpu, format: WeightFormat = FP8_BLOCK) -> TritonBuild:
    name, types = _KERNELS[format]
    return TritonBuild(
        f"tilebook.kernels.gemm.portable.{'kernel' if format.blockwise else 'dense_kernels'}:{name}",
        types,
        (
            *([("KIND", int(kind))] if format.blockwise else []),
            ("BLOCK_M", config.block_m),
            ("BLOCK_N", config.block_n),
            ("STAGES", config.stages),
            ("SWAP", config.swap),
            ("PDL", gpu.has_pdl),
        ),
        gpu.arch,
        config.warps,
        config.stages,
    )


def zero_padding_build(gpu: Gpu) -> TritonBuild:
    """Of the kernel that follows a contiguous GEMM in `tilebook.deep_gemm`."""
    return TritonBuild(
        kernel="tilebook.kernels.gemm.portable.padding_kernel:tilebook_zero_padding",
        types=("*bf16:16", "*i32", "i32", "i32", "i64"),
        constants=(("BLOCK_M", PADDING_ROWS), ("BLOCK_N", 512), ("PDL", gpu.has_pdl)),
        arch=gpu.arch,
        warps=4,
    )
