"""The spaces of the Hopper expert layer."""

import math
from collections.abc import Sequence
from dataclasses import replace

from tilebook.kernels.experts.hopper import build
from tilebook.kernels.experts.hopper.config import BLOCK_MS, SHORT, TALL, HopperExpertsConfig
from tilebook.kernels.formats import FP8_BLOCK, WeightFormat
from tilebook.kernels.gpus import Gpu
from tilebook.kernels.runtime.cubins import Build
from tilebook.kernels.sizes import SCALE_BLOCK
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.ops.experts import cost
from tilebook.tuner.ops.experts.load import expected_load, is_gated
from tilebook.tuner.ops.invariance import Unsplit
from tilebook.tuner.ops.record import ALL, Space

_SPLITS = (1, 2, 3, 4, 6, 8)
_FEW_ROWS = 3  # on average, so that even a popular expert's rows fit a short tile
_SOME_ROWS = 8  # up to here a short tile still wins now and then
_CLOSE, _MOST_CLOSE = 1.12, 6  # estimates this near to the best are worth timing


class HopperSpace(Space[HopperExpertsConfig]):
    config_type = HopperExpertsConfig

    def __init__(self, revision: str, format: WeightFormat | None) -> None:
        """None stands for a plain layer in block fp8."""
        self._revision, self._kernel_format, self._format = revision, format, format or FP8_BLOCK

    @property
    def revision(self) -> str:
        return self._revision

    def runs_on(self, gpu: Gpu) -> bool:
        return gpu.is_hopper

    def fault(self, config: HopperExpertsConfig, problem: Problem) -> str | None:
        return config.fault(self._kernel_format)

    def baseline(self, problem: Problem) -> HopperExpertsConfig:
        return self.predict(problem)

    def build(self, config: HopperExpertsConfig, problem: Problem) -> Build:
        return build.builds_for(config.block_m, self._kernel_format)[0]

    def companions(self, config: HopperExpertsConfig, problem: Problem) -> list[Build]:
        return [*build.builds_for(config.block_m, self._kernel_format)[1:]]

    def fallbacks(self, problem: Problem) -> list[HopperExpertsConfig]:
        return [HopperExpertsConfig(block_m) for block_m in BLOCK_MS[self._format.bits]]

    def best_of(self, configs: Sequence[HopperExpertsConfig], problem: Problem) -> HopperExpertsConfig:
        """The fallbacks hold every build, so whatever the cost model likes best can run."""
        return self.predict(problem)

    def ranked(self, problem: Problem, count: int) -> list[HopperExpertsConfig]:
        configs = self._by_rules(problem) if self._format.bits == 8 else self._by_cost(problem)
        return list(dict.fromkeys(configs))[:count]

    def _by_cost(self, problem: Problem) -> list[HopperExpertsConfig]:
        """The few whose estimates are close, and the best of them at other depths."""
        legal = (config for config in cost.candidates(problem) if not self.fault(config, problem))
        times = {config: cost.estimate_us(config, problem) for config in legal}
        best, *others = sorted(times, key=times.__getitem__)[:_MOST_CLOSE]
        close = (config for config in others if times[config] <= _CLOSE * times[best])
        return [best, *close, *(replace(best, up_depth=depth, down_depth=depth) for depth in (2, 4))]

    def _by_rules(self, problem: Problem) -> list[HopperExpertsConfig]:
        """For fp8, by rules of thumb that sweeps of ten layers bore out. Timing decides among the close ones."""
        load = expected_load(problem)
        experts = max(load.experts, 1)
        waves = experts * problem.n / SCALE_BLOCK / problem.num_sms  # of the first GEMM, unsplit
        if load.rows > _FEW_ROWS:
            short = _streaming(problem, waves)[:3] if load.rows <= _SOME_ROWS else []
            configs = [*_tall(), *short]
        elif waves < 0.5:
            configs = [*_hurried(problem, experts, waves), *_streaming(problem, waves)[:2]]
        else:
            configs = [*_streaming(problem, waves), *_hurried(problem, experts, waves)[:1], _tall()[0]]
        if not is_gated(problem):  # the first GEMM's stages are half empty
            configs = [replace(config, up_depth=max(config.up_depth, 4)) for config in configs]
        # A few long jobs of the second GEMM would leave most SMs idle.
        idle = experts * problem.k / (2 * SCALE_BLOCK) < problem.num_sms / 2 and problem.n >= 8 * SCALE_BLOCK
        if self._kernel_format and idle and configs[0].may_split:
            configs.insert(0, replace(configs[0], span=1, down_split=2))
        return configs


class InvariantSpace(Unsplit[HopperExpertsConfig], HopperSpace):
    def order_mismatch(self, config: HopperExpertsConfig, problem: Problem) -> str | None:
        if config.down_split > 1:
            return "down_split changes the order of the sum"
        return super().order_mismatch(config, problem)

    def ranked(self, problem: Problem, count: int) -> list[HopperExpertsConfig]:
        whole = (replace(config, split_k=1, down_split=1) for config in super().ranked(problem, ALL))
        return list(dict.fromkeys(whole))[:count]


def _tall() -> list[HopperExpertsConfig]:
    """An odd depth is slower than either of its neighbours."""
    choices = (1, 4, 2), (1, 2, 2), (1, 4, 4), (2, 4, 4), (1, 2, 4)
    return [HopperExpertsConfig(TALL, 1, span, cost.AHEAD_KB, *depths) for span, *depths in choices]


def _streaming(problem: Problem, waves: float) -> list[HopperExpertsConfig]:
    """For a layer that keeps DRAM busy for long. Splitting only evens out its end, and a short part is not worth it."""
    splits = _splits_near(min(5 / waves, 4), problem, least_blocks=8)[:4]
    return [HopperExpertsConfig(SHORT, split_k, 1, cost.AHEAD_KB) for split_k in splits]


def _hurried(problem: Problem, experts: float, waves: float) -> list[HopperExpertsConfig]:
    """For a layer of a few microseconds. Each SM gets about one job of either GEMM, and the first has DRAM's favour."""
    crowded = experts * problem.k / (2 * SCALE_BLOCK) > 0.9 * problem.num_sms
    splits = _splits_near(1.1 / waves, problem, least_blocks=4)[:4]
    spans = (2, 1) if crowded else (1, 2)
    configs = [HopperExpertsConfig(SHORT, split_k, span, cost.AHEAD_KB, 4, 1) for span in spans for split_k in splits]
    return [*configs, replace(configs[0], up_depth=6), replace(configs[0], up_depth=2)]


def _splits_near(wanted: float, problem: Problem, least_blocks: int) -> list[int]:
    splits = (split for split in _SPLITS if split == 1 or split * least_blocks * SCALE_BLOCK <= problem.k)
    return sorted(splits, key=lambda split: abs(math.log(split / wanted)))
