"""Writes a config into the kernel's source, and compiles that."""

import functools
import math
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from tilebook.kernels.errors import InputError
from tilebook.kernels.formats import BF16, FP8_BLOCK, FP8_PER_CHANNEL, WeightFormat
from tilebook.kernels.gemm.hopper.config import MAX_SMEM_BYTES, MAX_STAGES, HopperConfig
from tilebook.kernels.gemm.kinds import Kind
from tilebook.kernels.rows.quantize_config import FP8_MAX, MIN_AMAX
from tilebook.kernels.runtime.cuda_build import CudaBuild
from tilebook.kernels.sizes import SCALE_BLOCK

FOLDER = Path(__file__).with_name("cuda")
FP8_LIMITS = f"constexpr float FP8_MAX = {FP8_MAX}f, MIN_AMAX = {MIN_AMAX}f;"  # for cuda/fp8.cuh

# The struct Arguments of cuda/layout.cuh: tensor maps, pointers and numbers. Each build pads it to 64 bytes.
_ARGUMENTS = "128s" * 4 + "4Q 5q 7i 5H 8B H B"


@dataclass(frozen=True)
class HopperBuild(CudaBuild):
    """Configs that share a cubin give equal builds."""

    MAIN = FOLDER / "gemm.cu"
    FUNCTION = "tilebook_gemm"
    FORMAT: ClassVar[WeightFormat] = FP8_BLOCK
    GATED: ClassVar[bool] = False

    kind: Kind
    config: HopperConfig

    def __post_init__(self) -> None:
        if fault := self.config.fault(self.kind, self.config.cluster):
            raise InputError("config", f"{self.config}: {fault}")
        object.__setattr__(self, "config", self.config.compiled)

    @property
    def parameters(self) -> tuple[str, ...]:
        return (f"{_ARGUMENTS} {'2B 5x' if self.FORMAT == BF16 else '7x'}",)

    @property
    def threads(self) -> int:
        return self.config.threads

    @property
    def smem_bytes(self) -> int:
        return MAX_SMEM_BYTES

    def _header(self) -> str:
        config = self.config
        math_registers, load_registers = config.registers or (0, 0)
        constants = {kind.name: kind for kind in Kind} | {
            "KIND": self.kind,
            "BLOCK_M": config.block_m,
            "BLOCK_N": config.block_n,
            "MAX_STAGES": MAX_STAGES,
            "SWAP": config.swap,
            "SPLIT": config.split_k > 1,
            "RESIDENT": config.resident,
            "UNROLL": config.unroll,
            "OVERLAP": config.overlaps,
            "LATE_STORE": config.late_store and self.FORMAT != BF16,
            "WARPGROUPS": config.warpgroups,
            "X_SUBTILES": config.x_subtiles,
            "Y_SUBTILES": config.y_subtiles,
            "SUBTILE_Y": config.subtile_y,
            "OFFSET_STEP": math.gcd(config.block_n, SCALE_BLOCK),
            "STORE_COLUMNS": config.store_columns,
            "THREADS": config.threads,
            "MATH_REGISTERS": math_registers,
            "LOAD_REGISTERS": load_registers,
        }
        lines = [f"constexpr int {name} = {int(value)};" for name, value in constants.items()]
        macros = {
            "FUNCTION": self.FUNCTION,
            "BLOCKWISE": int(self.FORMAT.blockwise),
            "ROWWISE": int(self.FORMAT.rowwise),
            "BF16": int(self.FORMAT == BF16),
            "GATED": int(self.GATED),
        }
        lines += [f"#define {name} {value}" for name, value in macros.items()]
        lines += [FP8_LIMITS] * self.GATED
        wgmma = _wgmma(config.subtile_y, self.FORMAT.activation_dtype)
        return "\n".join(["#pragma once", '#include "ptx.cuh"', *lines, wgmma])


class RowwiseBuild(HopperBuild):
    FUNCTION, FORMAT = "tilebook_gemm_rowwise", FP8_PER_CHANNEL


class Bf16Build(HopperBuild):
    FUNCTION, FORMAT = "tilebook_gemm_bf16", BF16


class GatedBuild(HopperBuild):
    FUNCTION, GATED = "tilebook_gemm_swiglu", True


def build_type(format: WeightFormat, gated: bool = False) -> type[HopperBuild]:
    return GatedBuild if gated else {each.FORMAT: each for each in (HopperBuild, RowwiseBuild, Bf16Build)}[format]


@functools.cache
def _wgmma(columns: int, dtype: str = "fp8") -> str:
    """The instruction for one subtile and 32 bytes of k. C++ cannot vary the operands of an asm statement."""
    types, untransposed = ("k32.f32.e4m3.e4m3", "") if dtype == "fp8" else ("k16.f32.bf16.bf16", ", 0, 0")
    count = columns // 2
    slots = ", ".join(f"%{i}" for i in range(count))
    operands = ", ".join(f'"+f"(d[{i}])' for i in range(count))
    return f"""
DEVICE void wgmma(float (&d)[{count}], u64 x, u64 y, int accumulate) {{
  asm volatile("{{ .reg .pred p; setp.ne.b32 p, %{count + 2}, 0;"
               "wgmma.mma_async.sync.aligned.m64n{columns}{types}"
               " {{{slots}}}, %{count}, %{count + 1}, p, 1, 1{untransposed}; }}"
               : {operands} : "l"(x), "l"(y), "r"(accumulate));
}}
"""
