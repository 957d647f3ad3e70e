"""The spaces of the Triton expert layer. They are small enough to be timed whole."""

import math
from collections.abc import Sequence

from tilebook.kernels.experts.portable import config as portable
from tilebook.kernels.experts.portable.config import TritonExpertsConfig
from tilebook.kernels.gpus import Gpu, gpu_named
from tilebook.kernels.runtime.cubins import Build
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.ops.experts.load import expected_load
from tilebook.tuner.ops.invariance import OneTile
from tilebook.tuner.ops.record import Space

# Three stages fit the smallest shared memory. Tiles of 128 rows need two warpgroups to hold the gate beside the up.
_FALLBACKS = TritonExpertsConfig(64, 3, 8), TritonExpertsConfig(16, 4, 4)
_POOL = (
    *(TritonExpertsConfig(block_m, stages, 4) for block_m in (16, 32) for stages in (4, 3, 6)),
    *(TritonExpertsConfig(64, stages, warps) for warps in (8, 4) for stages in (3, 4)),
    *(TritonExpertsConfig(128, stages, 8) for stages in (3, 2)),
)
_HEADROOM = 1.5  # a tile this much above the mean still takes a popular expert's rows at once


class TritonSpace(Space[TritonExpertsConfig]):
    config_type = TritonExpertsConfig

    def __init__(self, revision: str, per_channel: bool) -> None:
        self._revision, self._per_channel = revision, per_channel

    @property
    def revision(self) -> str:
        return self._revision

    def runs_on(self, gpu: Gpu) -> bool:
        return gpu.has_fp8

    def fault(self, config: TritonExpertsConfig, problem: Problem) -> str | None:
        return config.fault(gpu_named(problem.gpu))

    def baseline(self, problem: Problem) -> TritonExpertsConfig:
        return self.best_of(_FALLBACKS, problem)

    def build(self, config: TritonExpertsConfig, problem: Problem) -> Build:
        return portable.gemm_builds(config, gpu_named(problem.gpu), self._per_channel)[0]

    def companions(self, config: TritonExpertsConfig, problem: Problem) -> list[Build]:
        gpu = gpu_named(problem.gpu)
        return [portable.gemm_builds(config, gpu, self._per_channel)[1], *portable.small_builds(gpu)]

    def fallbacks(self, problem: Problem) -> Sequence[TritonExpertsConfig]:
        return _FALLBACKS

    def best_of(self, configs: Sequence[TritonExpertsConfig], problem: Problem) -> TritonExpertsConfig:
        return _by_fit(configs, problem)[0]

    def ranked(self, problem: Problem, count: int) -> list[TritonExpertsConfig]:
        return _by_fit([config for config in _POOL if not self.fault(config, problem)], problem)[:count]


class InvariantTritonSpace(OneTile[TritonExpertsConfig], TritonSpace):
    tile = _FALLBACKS[0]

    def fallbacks(self, problem: Problem) -> Sequence[TritonExpertsConfig]:
        return _FALLBACKS[:1]


def _by_fit(configs: Sequence[TritonExpertsConfig], problem: Problem) -> list[TritonExpertsConfig]:
    rows = _HEADROOM * expected_load(problem).rows
    return sorted(configs, key=lambda config: abs(math.log(config.block_m / rows)))
