"""The space of the Hopper expert layer."""

import functools
import math
from collections.abc import Sequence
from dataclasses import replace

from tilebook.kernels.experts.hopper import build
from tilebook.kernels.experts.hopper.config import BLOCK_MS, HopperExpertsConfig
from tilebook.kernels.gpus import Gpu
from tilebook.kernels.runtime.cubins import Build
from tilebook.kernels.sizes import SCALE_BLOCK
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.ops.experts.load import expected_load
from tilebook.tuner.ops.record import Space

# The first GEMM is split until it has this many jobs for each SM, so that all SMs finish it at about the same time.
_JOBS_PER_SM = 2
_SPLITS = (1, 2, 3, 4, 6, 8, 12, 16)
_MIN_PART_BLOCKS = 4  # a shorter part spends longer on handing its sums over than on making them
_HEADROOM = 3  # a tile of this many times the mean rows still takes a popular expert's at once
_AHEAD_KB = 768  # for each of eight experts: what DRAM delivers in the 2 us that placing takes
_BUSY_ROWS = 96  # with more for an expert, the tensor cores are the limit rather than DRAM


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
        """The favourite, and then configs that differ from it in one respect."""
        load, k_blocks = expected_load(problem), problem.k // SCALE_BLOCK
        wanted = _JOBS_PER_SM * problem.num_sms / (max(load.experts, 1) * problem.n / SCALE_BLOCK)
        splits = [split for split in _SPLITS if split == 1 or split * _MIN_PART_BLOCKS <= k_blocks]
        splits.sort(key=lambda split: abs(math.log(split / min(wanted, 8))))
        block_m = next((size for size in BLOCK_MS if size >= _HEADROOM * load.rows), BLOCK_MS[-1])
        short, tall = HopperExpertsConfig(block_m, ahead_kb=_AHEAD_KB), HopperExpertsConfig(128, ahead_kb=_AHEAD_KB)
        if load.rows > _BUSY_ROWS:
            first = HopperExpertsConfig(128, depth=4)
            others = [replace(first, depth=2), replace(first, span=2), replace(first, span=2, depth=2)]
        elif short.may_split and wanted > 0.5:
            first = replace(short, split_k=splits[0])
            others = [replace(first, split_k=split) for split in splits[1:5]]
            others += [replace(each, span=2) for each in (first, *others[:2])]
            others += [replace(first, depth=3), replace(first, ahead_kb=0), tall]
        else:
            first, others = tall, [short, replace(tall, span=2), replace(tall, depth=4)]
        return list(dict.fromkeys([first, *others]))[:count]
