"""The space of the gated GEMM, whose alternative is the block GEMM with the SwiGLU quantiser behind it."""

from tilebook.kernels import revisions
from tilebook.kernels.gemm.hopper.build import GatedBuild
from tilebook.kernels.gemm.hopper.config import GATED_CONFIGS, HopperConfig
from tilebook.kernels.gemm.kinds import Kind
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.ops.gemm import cost
from tilebook.tuner.ops.gemm.hopper import FullSpace, HopperSpace, times_us

_PLAIN, _TABLE = FullSpace(Kind.DENSE), cost.Table(Kind.DENSE, GATED_CONFIGS)
# For each sum, the quantiser reads bf16 and writes half as much fp8. Only half of that is counted, so that the cost
# model's errors seldom end in a loss.
_SAVED_BYTES = 2.5 / 2


class GatedSpace(HopperSpace):
    @property
    def revision(self) -> str:
        return revisions.HOPPER_GATED_GEMM

    def fault(self, config: HopperConfig, problem: Problem) -> str | None:
        return super().fault(config, problem) if config in GATED_CONFIGS else "it is not a config of the gated GEMM"

    def baseline(self, problem: Problem) -> HopperConfig:
        return GATED_CONFIGS[0]

    def build(self, config: HopperConfig, problem: Problem) -> GatedBuild:
        return GatedBuild(self.kind, config)

    def table(self, problem: Problem) -> cost.Table:
        return _TABLE

    def expects_loss(self, problem: Problem) -> bool:
        saved_us = cost.fitted(problem).front_mb * _SAVED_BYTES * problem.m * problem.n / 2**20 / 1000
        fused_us = times_us(_TABLE, problem)[GATED_CONFIGS.index(self.predict(problem))]
        return bool(fused_us >= times_us(_PLAIN.table(problem), problem).min() + saved_us)
