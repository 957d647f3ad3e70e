"""The space of the fp16 matmul."""

import functools
from collections.abc import Sequence

from tilebook.kernels import revisions
from tilebook.kernels.attention import matmul_config as matmul
from tilebook.kernels.attention.matmul_config import MatmulConfig
from tilebook.kernels.gpus import Gpu, gpu_named
from tilebook.kernels.runtime.triton_build import TritonBuild
from tilebook.kernels.sizes import ceil_div
from tilebook.kernels.vectors import whole_vectors
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.ops.record import Space

UNTUNED = MatmulConfig(block_m=64, block_n=64, block_k=32, stages=3, warps=4)

# Among equal tiles, the earlier is tried first.
POOL = (
    MatmulConfig(128, 256, 64, 4, 8),
    MatmulConfig(128, 256, 64, 3, 8),
    MatmulConfig(256, 128, 64, 4, 8),
    MatmulConfig(128, 128, 64, 3, 4),  # two fit on an SM, so that one stores while the other multiplies
    MatmulConfig(128, 128, 64, 5, 8),
    MatmulConfig(64, 128, 128, 4, 4),
    MatmulConfig(64, 128, 64, 6, 4),
    MatmulConfig(128, 64, 64, 4, 4),
    MatmulConfig(64, 64, 128, 4, 4),
    MatmulConfig(64, 64, 64, 5, 4),
    MatmulConfig(64, 32, 128, 4, 4),
    MatmulConfig(16, 64, 128, 4, 4),
    MatmulConfig(16, 32, 256, 4, 4),
)
_FALLBACKS = UNTUNED, MatmulConfig(128, 128, 64, 3, 4), MatmulConfig(16, 64, 128, 4, 4)
_SHORTLIST = 6
_LOAD_COST = 64  # an SM fetches an element of an operand in about the time of this many multiply-adds


class MatmulSpace(Space[MatmulConfig]):
    config_type = MatmulConfig

    @property
    def revision(self) -> str:
        return revisions.MATMUL

    def runs_on(self, gpu: Gpu) -> bool:
        return gpu.arch >= 80  # older ones cannot copy to shared memory asynchronously

    def fault(self, config: MatmulConfig, problem: Problem) -> str | None:
        return config.fault(gpu_named(problem.gpu))

    def baseline(self, problem: Problem) -> MatmulConfig:
        return UNTUNED

    def build(self, config: MatmulConfig, problem: Problem) -> TritonBuild:
        return matmul.matmul_build(config, whole_vectors("fp16", problem.n, problem.k), gpu_named(problem.gpu))

    def every_build(self, config: MatmulConfig, problem: Problem) -> list[TritonBuild]:
        return [matmul.matmul_build(config, aligned, gpu_named(problem.gpu)) for aligned in (True, False)]

    def fallbacks(self, problem: Problem) -> list[MatmulConfig]:
        return [config for config in _FALLBACKS if not self.fault(config, problem)]

    def best_of(self, configs: Sequence[MatmulConfig], problem: Problem) -> MatmulConfig:
        return min(configs, key=functools.partial(_cost, problem))

    def ranked(self, problem: Problem, count: int) -> list[MatmulConfig]:
        gpu = gpu_named(problem.gpu)
        if not whole_vectors("fp16", problem.n, problem.k):
            return [UNTUNED][:count]  # operands then pass through registers, and a larger tile would spill
        legal = (config for config in POOL if not config.fault(gpu))
        return sorted(legal, key=functools.partial(_cost, problem))[: min(count, _SHORTLIST)]


def _cost(problem: Problem, config: MatmulConfig) -> int:
    """That of the busiest SM: its tiles, each of which multiplies and fetches."""
    tiles = ceil_div(problem.m, config.block_m) * ceil_div(problem.n, config.block_n)
    step = config.block_m * config.block_n + _LOAD_COST * (config.block_m + config.block_n)
    return ceil_div(tiles, gpu_named(problem.gpu).num_sms) * step
