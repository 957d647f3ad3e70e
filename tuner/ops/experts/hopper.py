"""The space of the Hopper expert layer."""

import functools
from collections.abc import Sequence
from dataclasses import replace

from tilebook.kernels.experts.hopper import build
from tilebook.kernels.experts.hopper.config import BLOCK_MS, MAX_SPLIT_K, HopperExpertsConfig
from tilebook.kernels.gpus import Gpu
from tilebook.kernels.runtime.cubins import Build
from tilebook.kernels.sizes import SCALE_BLOCK
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.ops.experts.load import expected_load
from tilebook.tuner.ops.record import Space

_FEW_ROWS = 4  # on average, so that even a popular expert's rows fit the smallest tile


class HopperSpace(Space[HopperExpertsConfig]):
    config_type = HopperExpertsConfig

    @functools.cached_property
    def revision(self) -> str:
        return build.revision()

    def runs_on(self, gpu: Gpu) -> bool:
        return gpu.is_hopper

    def fault(self, config: HopperExpertsConfig, problem: Problem) -> str | None:
        return config.fault()

    def baseline(self, problem: Problem) -> HopperExpertsConfig:
        return self.predict(problem)

    def build(self, config: HopperExpertsConfig, problem: Problem) -> Build:
        return build.MainBuild(config.block_m)

    def companions(self, config: HopperExpertsConfig, problem: Problem) -> list[Build]:
        return [build.PrepareBuild(), build.CombineBuild()]

    def fallbacks(self, problem: Problem) -> list[HopperExpertsConfig]:
        return [HopperExpertsConfig(block_m) for block_m in BLOCK_MS]

    def best_of(self, configs: Sequence[HopperExpertsConfig], problem: Problem) -> HopperExpertsConfig:
        """The fallbacks hold every build, so whatever the cost model likes best can run."""
        return self.predict(problem)

    def ranked(self, problem: Problem, count: int) -> list[HopperExpertsConfig]:
        load = expected_load(problem)
        # With this split, the first GEMM has about one job for each SM.
        jobs = max(load.experts, 1) * problem.n / SCALE_BLOCK
        split_k = max(1, min(int(problem.num_sms / jobs), MAX_SPLIT_K, problem.k // SCALE_BLOCK))
        first = HopperExpertsConfig(16, split_k) if load.rows <= _FEW_ROWS else HopperExpertsConfig(128)
        configs = (
            first,
            *(HopperExpertsConfig(block_m, split) for block_m in BLOCK_MS for split in (split_k, 1)),
            *(replace(first, split_k=split) for split in (split_k // 2, 2 * split_k)),
            *(replace(first, span=span) for span in (2, 4)),
        )
        return [config for config in dict.fromkeys(configs) if not config.fault()][:count]
