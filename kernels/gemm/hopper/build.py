"""Writes a config into the kernel's source, and compiles that."""

import functools
import math
from dataclasses import dataclass
from pathlib import Path

from tilebook.kernels.errors import InputError
from tilebook.kernels.gemm.hopper.config import MAX_SMEM_BYTES, MAX_STAGES, HopperConfig
from tilebook.kernels.gemm.kinds import Kind
from tilebook.kernels.runtime import nvrtc
from tilebook.kernels.runtime.cubins import Cubin, source_hash
from tilebook.kernels.sizes import SCALE_BLOCK

_SOURCES = sorted(Path(__file__).with_name("cuda").glob("*.cu*"))

# The struct Arguments of cuda/layout.cuh: tensor maps, pointers, numbers, and padding to 64 bytes.
_ARGUMENTS = "128s" * 4 + "4Q 5q 7i 5H 8B H 8x"


@functools.cache
def revision() -> str:
    return source_hash(_SOURCES)


@dataclass(frozen=True)
class HopperBuild:
    """Configs that share a cubin give equal builds."""

    kind: Kind
    config: HopperConfig

    def __post_init__(self) -> None:
        if fault := self.config.fault(self.kind, self.config.cluster):
            raise InputError("config", f"{self.config}: {fault}")
        object.__setattr__(self, "config", self.config.compiled)

    @property
    def parameters(self) -> tuple[str, ...]:
        return (_ARGUMENTS,)

    def identity(self) -> str:
        return f"{nvrtc.version()} {revision()} {self._header()}"

    def compile(self) -> Cubin:
        files = {source.name: source.read_text("utf-8") for source in _SOURCES} | {"config.cuh": self._header()}
        image, report = nvrtc.compile_cubin("gemm.cu", files, "sm_90a")
        return Cubin("tilebook_gemm", self.config.threads, MAX_SMEM_BYTES, nvrtc.version(), image, report)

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
            "LATE_STORE": config.late_store,
            "WARPGROUPS": config.warpgroups,
            "X_SLABS": config.x_slabs,
            "Y_SLABS": config.y_slabs,
            "SLAB_Y": config.slab_y,
            "OFFSET_STEP": math.gcd(config.block_n, SCALE_BLOCK),
            "STORE_COLUMNS": config.store_columns,
            "THREADS": config.threads,
            "MATH_REGISTERS": math_registers,
            "LOAD_REGISTERS": load_registers,
        }
        lines = [f"constexpr int {name} = {int(value)};" for name, value in constants.items()]
        return "\n".join(["#pragma once", '#include "ptx.cuh"', *lines, _wgmma(config.slab_y)])


def _wgmma(columns: int) -> str:
    """The instruction for one slab and 32 of k. C++ cannot write an asm statement with a varying number of operands."""
    count = columns // 2
    slots = ", ".join(f"%{i}" for i in range(count))
    operands = ", ".join(f'"+f"(d[{i}])' for i in range(count))
    return f"""
DEVICE void wgmma(float (&d)[{count}], u64 x, u64 y, int accumulate) {{
  asm volatile("{{ .reg .pred p; setp.ne.b32 p, %{count + 2}, 0;"
               "wgmma.mma_async.sync.aligned.m64n{columns}k32.f32.e4m3.e4m3"
               " {{{slots}}}, %{count}, %{count + 1}, p, 1, 1; }}"
               : {operands} : "l"(x), "l"(y), "r"(accumulate));
}}
"""
