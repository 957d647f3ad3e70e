"""The space of the quantiser."""

from tilebook.kernels import revisions
from tilebook.kernels.gpus import Gpu, gpu_named
from tilebook.kernels.rows import quantize_config as quantize
from tilebook.kernels.rows.quantize_config import QuantizeConfig
from tilebook.kernels.runtime.triton_build import TritonBuild
from tilebook.kernels.sizes import SCALE_BLOCK
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.ops.record import Space

# Few blocks finish soonest when they are spread thinly. Many need several loads in flight for each thread, and
# programs large enough that the rate of their launches is no limit.
_FOR_FEW = QuantizeConfig(8, 4), QuantizeConfig(2, 1), QuantizeConfig(16, 4)
_FOR_MANY = QuantizeConfig(32, 4), QuantizeConfig(16, 4), QuantizeConfig(32, 8), QuantizeConfig(64, 8)
_FEW_PER_SM = 64


class QuantizeSpace(Space[QuantizeConfig]):
    config_type = QuantizeConfig
    same_bits = True  # a largest value is the same in any order

    def __init__(self, gated: bool) -> None:
        self.gated = gated

    @property
    def revision(self) -> str:
        return revisions.QUANTIZE

    def runs_on(self, gpu: Gpu) -> bool:
        return gpu.has_fp8

    def fault(self, config: QuantizeConfig, problem: Problem) -> str | None:
        return config.fault()

    def baseline(self, problem: Problem) -> QuantizeConfig:
        return QuantizeConfig()

    def build(self, config: QuantizeConfig, problem: Problem) -> TritonBuild:
        return quantize.quantize_build(config, problem.dtype, gpu_named(problem.gpu), self.gated)

    def fallbacks(self, problem: Problem) -> list[QuantizeConfig]:
        return [_FOR_FEW[0], _FOR_MANY[0]]

    def ranked(self, problem: Problem, count: int) -> list[QuantizeConfig]:
        few = problem.m * problem.n // SCALE_BLOCK <= _FEW_PER_SM * gpu_named(problem.gpu).num_sms
        return list((_FOR_FEW if few else _FOR_MANY)[:count])
