"""The builds of the expert layer's three kernels. Only the main one depends on the config, and only on its block_m."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from tilebook.kernels.experts.hopper.config import HopperExpertsConfig, Pipeline
from tilebook.kernels.experts.routing import Rule
from tilebook.kernels.formats import FP8_BLOCK, INT4_GROUPS, MXFP4, WeightFormat
from tilebook.kernels.gemm.hopper import build as gemm
from tilebook.kernels.gemm.hopper.config import MAX_SMEM_BYTES
from tilebook.kernels.runtime.cuda_build import CudaBuild

FOLDER = Path(__file__).with_name("cuda")
_LAYER = "9q 9i 4x"  # the struct of cuda/layer.cuh

QUANTIZED_BLOCKS = 128
"""The blocks of 128 values in a quantising CTA: four loads for each thread."""
FETCHING_CTAS = 64
"""Those that send weights ahead to L2. One SM asks for far less than DRAM can give."""
PER_LANE = (4, 8, 16, 32)
"""The counts of experts that a routing lane can be built to hold."""


class _Build(CudaBuild):
    FOLDERS = (gemm.FOLDER,)

    def _lines(self, constants: Mapping[str, int], bits: int | None = None) -> list[str]:
        return [
            "#pragma once",
            '#include "ptx.cuh"',
            gemm.FP8_LIMITS,
            f"#define PLAIN {int(bits is None)}",
            f"#define BITS {bits or 8}",
            *(f"constexpr int {name} = {int(value)};" for name, value in constants.items()),
        ]


@dataclass(frozen=True)
class PrepareBuild(_Build):
    MAIN = FOLDER / "prepare.cu"
    FUNCTION = "tilebook_prepare_experts"

    per_lane: int = 0
    """0 if it is given the ids, and else one of `PER_LANE`."""
    plain: bool = True
    """Whether it is the plain layer's, which takes only whole blocks. One that routes serves every layer."""

    @property
    def parameters(self) -> tuple[str, ...]:
        return (f"9Q 3q 6i {_LAYER}" + " 7i f" * (self.per_lane > 0),)

    @property
    def threads(self) -> int:
        return 512

    @property
    def smem_bytes(self) -> int:
        return MAX_SMEM_BYTES

    def _header(self) -> str:
        constants = {"THREADS": self.threads, "QUANTIZED_BLOCKS": QUANTIZED_BLOCKS, "PER_LANE": self.per_lane}
        constants |= {"FETCHING_CTAS": FETCHING_CTAS}
        lines = self._lines(constants, bits=None if self.plain and not self.per_lane else 8)
        return "\n".join([*lines, f"#define ROUTES {int(self.per_lane > 0)}"])


@dataclass(frozen=True)
class MainBuild(_Build):
    MAIN = FOLDER / "experts.cu"
    FUNCTION = "tilebook_experts"

    block_m: int
    format: WeightFormat | None = None
    """None for a plain layer in block fp8. One int4 format stands for all, since the group is an argument."""

    @property
    def pipeline(self) -> Pipeline:
        return Pipeline(self.block_m, self.format or FP8_BLOCK)

    @property
    def parameters(self) -> tuple[str, ...]:
        # Both are padded to 64 bytes.
        return (f"{'128s ' * 4} 6Q {_LAYER} 15i 9f" if self.format else f"128s 128s 3Q {_LAYER} 9i 20x",)

    @property
    def threads(self) -> int:
        return 384

    @property
    def smem_bytes(self) -> int:
        return self.pipeline.smem_bytes

    def _header(self) -> str:
        pipeline, format = self.pipeline, self.pipeline.format
        constants = {"BLOCK_M": self.block_m, "MAY_SPLIT": HopperExpertsConfig(self.block_m).may_split}
        constants |= {"STAGES": pipeline.stages, "STAGE_K": pipeline.stage_k, "STAGE_BYTES": pipeline.stage_bytes}
        constants |= {"PER_CHANNEL": format.rowwise}
        constants |= zip(("REGISTERS", "MATH_REGISTERS", "LOAD_REGISTERS"), pipeline.registers, strict=True)
        if format.bits == 8:
            multiplies = [gemm._wgmma(columns) for columns in (8, 16, 32, 48, 64, 128)]
        else:
            multiplies = [_bf16_wgmma(columns, format.bits == 4) for columns in (8, *range(16, self.block_m + 1, 16))]
        lines = *self._lines(constants, self.format and format.bits), f"#define MXFP4 {int(format == MXFP4)}"
        return "\n".join([*lines, *multiplies])


@dataclass(frozen=True)
class CombineBuild(_Build):
    MAIN = FOLDER / "combine.cu"
    FUNCTION = "tilebook_combine_experts"

    bits: int | None = None
    """Of a weight, which decide the order of a row's columns. None for a plain layer in block fp8."""

    @property
    def parameters(self) -> tuple[str, ...]:
        return (f"3Q q 2i {_LAYER}" + " i 4x" * bool(self.bits),)

    @property
    def threads(self) -> int:
        return 128

    @property
    def smem_bytes(self) -> int:
        return 0

    def _header(self) -> str:
        return "\n".join(self._lines({"THREADS": self.threads}, self.bits))


def routing_build(rule: Rule, total: int) -> PrepareBuild:
    return PrepareBuild(next(count for count in PER_LANE if count >= rule.per_lane(total)))


def builds_for(block_m: int, format: WeightFormat | None) -> tuple[MainBuild, PrepareBuild, CombineBuild]:
    """None stands for a plain layer in block fp8."""
    if format in INT4_GROUPS.values():
        format = INT4_GROUPS[32]
    bits = format.bits if format else None
    return MainBuild(block_m, format), PrepareBuild(plain=format is None), CombineBuild(bits)


def _bf16_wgmma(columns: int, from_registers: bool) -> str:
    """Adds 16 of k to the sums. C++ cannot vary the number of operands of an asm statement."""
    count = columns // 2
    slots, sums = ", ".join(f"%{i}" for i in range(count)), ", ".join(f'"+f"(d[{i}])' for i in range(count))
    x_type, x_slots, x_operands, flags = "u64 x", f"%{count + 1}", '"l"(x)', "0, 0"
    if from_registers:
        x_slots = "{" + ", ".join(f"%{count + 1 + i}" for i in range(4)) + "}"
        x_type, x_operands, flags = "const u32 (&x)[4]", ", ".join(f'"r"(x[{i}])' for i in range(4)), "0"
    return f"""
DEVICE void wgmma(float (&d)[{count}], {x_type}, u64 y) {{
  asm volatile("wgmma.mma_async.sync.aligned.m64n{columns}k16.f32.bf16.bf16"
               " {{{slots}}}, {x_slots}, %{count}, 1, 1, 1, {flags};" : {sums} : "l"(y), {x_operands});
}}
"""
