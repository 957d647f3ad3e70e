"""The Triton expert layer's config, its legality and its builds. Only those of the two GEMMs depend on the config."""

import functools
from dataclasses import dataclass

from tilebook.kernels.config import Config
from tilebook.kernels.gemm.kinds import Kind
from tilebook.kernels.gemm.portable.config import TritonConfig
from tilebook.kernels.gpus import Gpu
from tilebook.kernels.runtime.triton_build import TritonBuild
from tilebook.kernels.sizes import SCALE_BLOCK

BLOCKS = 8
"""The blocks of 128 values in a program that quantises or sums: one load of 16 bytes for each thread."""


@dataclass(frozen=True)
class TritonExpertsConfig(Config):
    block_m: int
    """The rows of a tile, in both GEMMs."""
    stages: int
    warps: int

    def __str__(self) -> str:
        return f"{self.block_m} rows s{self.stages} w{self.warps}"

    @property
    def tile(self) -> TritonConfig:
        """It is as wide as a block of scales, so that the first GEMM can quantise what it has computed."""
        return TritonConfig(self.block_m, SCALE_BLOCK, self.stages, self.warps, swap=self.block_m < 64)

    def fault(self, gpu: Gpu) -> str | None:
        """Why the GPU cannot run this config, or None. No config is illegal for a shape or a cap."""
        if self.block_m not in (16, 32, 64, 128):
            return "block_m must be 16, 32, 64 or 128"
        return self.tile.fault(Kind.DENSE, gpu)


@functools.cache
def gemm_builds(config: TritonExpertsConfig, gpu: Gpu, per_channel: bool = False) -> tuple[TritonBuild, TritonBuild]:
    """The first GEMM's and the second's."""
    operands = "*i32 *i32 *fp8e4nv:16 *fp32 *fp8e4nv:16 *fp32"
    numbers = "i32 i32 i64:16 i64:16 i32 i32 i32"
    shape = config.warps, config.stages
    tile = {"BLOCK_M": config.block_m, "STAGES": config.stages, "SWAP": config.tile.swap, "PER_CHANNEL": per_channel}
    return (
        _build("gemms:tilebook_gate_up", f"{operands} *fp8e4nv:16 *fp32 {numbers} i32", gpu, *shape, **tile),
        _build("gemms:tilebook_down", f"{operands} *bf16:16 {numbers}", gpu, *shape, **tile),
    )


def count_build(id_type: str, gpu: Gpu) -> TritonBuild:
    types = f"*bf16:16 *{id_type} *i32 *i32 *i32 *fp8e4nv:16 *fp32 i32 i32 i32 i32 i32 i64"
    return _build("slots:tilebook_count_slots", types, gpu, BLOCKS=BLOCKS)


def place_build(gpu: Gpu) -> TritonBuild:
    return _build("slots:tilebook_place_slots", "*i32 *i32 *i32 *i32 i32 i32", gpu)


def sum_build(weight_type: str, gpu: Gpu) -> TritonBuild:
    types = f"*bf16:16 *i32 *{weight_type} *bf16:16 i32 i32 i32 i64"
    return _build("slots:tilebook_sum_slots", types, gpu, BLOCKS=BLOCKS)


@functools.cache
def small_builds(gpu: Gpu) -> tuple[TritonBuild, ...]:
    """All that a layer can launch around its GEMMs."""
    counts, sums = (count_build(ids, gpu) for ids in ("i32", "i64")), (sum_build(w, gpu) for w in ("bf16", "fp32"))
    return *counts, place_build(gpu), *sums


def _build(name: str, types: str, gpu: Gpu, warps: int = 4, stages: int = 1, **constants: int) -> TritonBuild:
    kernel, fixed = f"tilebook.kernels.experts.portable.{name}", (*constants.items(), ("PDL", gpu.has_pdl))
    return TritonBuild(kernel, tuple(types.split()), fixed, gpu.arch, warps, stages)
