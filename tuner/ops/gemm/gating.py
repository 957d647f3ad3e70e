"""When an MLP's gate is better off in its GEMM's epilogue, which has only one tile, than in a kernel of its own."""

from tilebook.kernels.gemm.gated_build import CONFIGS
from tilebook.kernels.gemm.hopper.config import HopperConfig
from tilebook.kernels.gemm.kinds import Kind
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.ops.gemm import cost
from tilebook.tuner.ops.gemm.hopper import FullSpace

_SPACE, _TABLE = FullSpace(Kind.DENSE), cost.Table(Kind.DENSE, CONFIGS)
_GATE_BYTES = 2.5  # for each sum of the GEMM: it is read in bf16, and half as many are written in fp8
_TRUST = 0.5  # the share of the gate's time that is counted, so that the cost model's errors seldom end in a loss


def gated_config(problem: Problem) -> HopperConfig | None:
    """For the GEMM's own problem. None if the two kernels are likely to be faster."""
    constants = cost.fitted(problem.gpu, problem.timing)
    times_us = zip(cost.estimate_us(_TABLE, problem, constants), CONFIGS, strict=True)
    gated_us, config = min((each for each in times_us if not _SPACE.fault(each[1], problem)), key=lambda each: each[0])
    gate_us = constants.front_mb * _GATE_BYTES * problem.m * problem.n / 2**20 / 1000
    apart_us = cost.estimate_us(_SPACE.table(problem), problem, constants).min() + _TRUST * gate_us
    return config if gated_us < apart_us else None
