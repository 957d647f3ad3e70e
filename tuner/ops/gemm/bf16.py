"""The spaces of the bf16 GEMM on Hopper. It scales nothing in its main loop, so it has tiles of its own."""

import functools
from itertools import product

from tilebook.kernels.gemm.hopper.config import HopperConfig
from tilebook.kernels.gemm.kinds import Kind
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.ops.gemm import cost
from tilebook.tuner.ops.gemm.hopper import HopperSpace, times_us
from tilebook.tuner.ops.invariance import Unsplit

# Each tile is a cubin or two to compile, so these are the ones that win sweeps. By block_m, their block_n.
_WHOLE_K = {
    8: (64,),
    16: (64,),
    32: (64,),
    64: (32, 48, 64, 112),
    128: (32, 48, 64, 112, 128, 224, 256),
    192: (64, 112),
}
_SPLIT_K = {8: (64,), 16: (64,), 32: (64,), 64: (32, 64), 128: (32, 64)}
# Two CTAs on an SM can be a tenth slower than the cost model says, and seldom gain as much, so they must be timed.
_TWO_RESIDENT = 1.1
_WORTH_TIMING = 1.25  # times the favourite's estimate, which is well above the model's error

_FEW_ROWS = [HopperConfig(rows, 64, 0, swap=True, split_k=split_k) for rows in (8, 32) for split_k in (2, 8)]
_FALLBACKS = HopperConfig(64, 64, 0), HopperConfig(128, 128, 0), *_FEW_ROWS


class Bf16Space(HopperSpace):
    def fallbacks(self, problem: Problem) -> list[HopperConfig]:
        return [shape.deepest() for shape in _FALLBACKS]

    def baseline(self, problem: Problem) -> HopperConfig:
        return self.fallbacks(problem)[0]

    def expects_loss(self, problem: Problem) -> bool:
        return problem.m > cost.ROWS_AHEAD_OF_CUBLAS

    def table(self, problem: Problem) -> cost.Table:
        return _table(min(1 << max(problem.m - 1, 7).bit_length(), 256))

    def ranked(self, problem: Problem, count: int) -> list[HopperConfig]:
        table = self.table(problem)
        times = dict(zip(table.configs, times_us(table, problem) * _TWO_RESIDENT ** (table.resident - 1), strict=True))
        legal = sorted((config for config in times if not self.fault(config, problem)), key=times.__getitem__)
        return [config for config in legal[:count] if times[config] <= _WORTH_TIMING * times[legal[0]]]


class InvariantBf16Space(Unsplit[HopperConfig], Bf16Space):
    pass


@functools.cache
def _table(rows: int) -> cost.Table:
    """The configs that suit more than half of `rows`, and at most that many."""
    shapes = []
    for block_m in (rows,) if rows < 256 else (128, 192):
        swap = block_m < 64
        residents = (1, 2) if block_m <= 64 else (1,)
        for split_k, resident in product((1, 2, 3, 4, 8) if swap else (1, 2, 4), residents):
            widths = (_SPLIT_K if split_k > 1 else _WHOLE_K).get(block_m, ())
            shapes += [HopperConfig(block_m, n, 0, swap=swap, split_k=split_k, resident=resident) for n in widths]
        if rows == 256:
            shapes += [HopperConfig(block_m, n, 0, "b") for n in _WHOLE_K[block_m] if n >= 64]
    configs = (shape.deepest() for shape in shapes)
    return cost.Table(Kind.DENSE, [config for config in configs if not config.fault(Kind.DENSE, config.cluster)])
