"""The two spaces of the Hopper GEMM: all its fields, or only those of the wave rule."""

import functools
from abc import abstractmethod
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from tilebook.kernels.gemm.hopper import build
from tilebook.kernels.gemm.hopper.config import HopperConfig
from tilebook.kernels.gemm.kinds import Kind
from tilebook.kernels.gpus import Gpu, gpu_named
from tilebook.tuner.ops.gemm import cost, pool, waves
from tilebook.tuner.ops.gemm.routing import expected_load
from tilebook.tuner.ops.record import Space
from tilebook.tuner.problem import Problem

# The model errs alike on configs that share a tile, so a few of each tile find the best sooner than all of one.
_PER_TILE = 3

# The problems that the cost model weighs at once: enough to share NumPy's overhead, and few enough to stay in cache.
_AT_ONCE = 20

# Of the configs without a cluster, which suit any cap, those that together cover model shapes best by the cost model.
_FOR_ALL = HopperConfig(64, 128, 0, unroll=4), HopperConfig(128, 192, 0), HopperConfig(128, 256, 0)
_FOR_FEW_ROWS = HopperConfig(8, 64, 0, swap=True, resident=2, unroll=4)
_FALLBACKS = {
    Kind.DENSE: (*_FOR_ALL, _FOR_FEW_ROWS, HopperConfig(64, 64, 0, unroll=4), HopperConfig(64, 32, 0, unroll=4)),
    Kind.CONTIGUOUS: (*_FOR_ALL, _FOR_FEW_ROWS),
    Kind.MASKED: (*_FOR_ALL, HopperConfig(16, 64, 0, swap=True, resident=2, unroll=4)),
}


class _HopperSpace(Space[HopperConfig]):
    config_type = HopperConfig

    def __init__(self, kind: Kind) -> None:
        self.kind = kind

    @property
    def revision(self) -> str:
        return build.revision()

    def runs_on(self, gpu: Gpu) -> bool:
        return gpu.is_hopper

    def fault(self, config: HopperConfig, problem: Problem) -> str | None:
        return config.fault(self.kind, problem.num_sms)

    def baseline(self, problem: Problem) -> HopperConfig:
        return waves.wave_config(self.kind, problem)

    def build(self, config: HopperConfig, problem: Problem) -> build.HopperBuild:
        return build.HopperBuild(self.kind, config)

    @abstractmethod
    def table(self, problem: Problem) -> cost.Table:
        """The configs that the cost model weighs for the problem."""

    def best_of(self, configs: Sequence[HopperConfig], problem: Problem) -> HopperConfig:
        times = cost.estimate_us(
            _table_of(self.kind, tuple(configs)), problem, cost.fitted(problem.gpu, problem.timing)
        )
        return configs[int(times.argmin())]

    def ranked(self, problem: Problem, count: int) -> list[HopperConfig]:
        return self._best_of(self.table(problem), problem, count)

    def _best_of(self, table: cost.Table, problem: Problem, count: int) -> list[HopperConfig]:
        times = cost.estimate_us(table, problem, cost.fitted(problem.gpu, problem.timing))
        chosen: list[HopperConfig] = []
        tiles: Counter[tuple[int, int]] = Counter()
        for at in np.argsort(times, kind="stable"):
            config = table.configs[at]
            tile = config.block_m, config.block_n
            if tiles[tile] < _PER_TILE and not self.fault(config, problem):
                tiles[tile] += 1
                chosen.append(config)
                if len(chosen) == count:
                    break
        return chosen


class FullSpace(_HopperSpace):
    def describe(self, config: HopperConfig, problem: Problem) -> dict[str, Any]:
        return _described(config).copy()

    def fallbacks(self, problem: Problem) -> list[HopperConfig]:
        return [shape.deepest() for shape in _FALLBACKS[self.kind]]

    def table(self, problem: Problem) -> cost.Table:
        return _full_table(self.kind, self._row_class(problem), short=False)

    def predict(self, problem: Problem) -> HopperConfig:
        table = _full_table(self.kind, self._row_class(problem), short=True)
        times = cost.estimate_us(table, problem, cost.fitted(problem.gpu, problem.timing))
        return self._or_legal(table, int(times.argmin()), problem)

    def predict_many(self, problems: Sequence[Problem]) -> list[HopperConfig]:
        """What `predict` gives for each."""
        alike: defaultdict[tuple[int, int, str, int, str], list[Problem]] = defaultdict(list)
        for each in problems:
            alike[self._row_class(each), each.groups, each.gpu, each.num_sms, each.timing].append(each)
        chosen = {}
        for (rows, _, gpu, _, timing), group in alike.items():
            table = _full_table(self.kind, rows, short=True)
            for start in range(0, len(group), _AT_ONCE):
                some = group[start : start + _AT_ONCE]
                for problem, at in zip(some, cost.fastest(table, some, cost.fitted(gpu, timing)), strict=True):
                    chosen[problem] = self._or_legal(table, at, problem)
        return [chosen[problem] for problem in problems]

    def _or_legal(self, table: cost.Table, at: int, problem: Problem) -> HopperConfig:
        """The table's favourite, unless its cluster exceeds a cap of a few SMs."""
        config = table.configs[at]
        return self._best_of(table, problem, 1)[0] if self.fault(config, problem) else config

    def _row_class(self, problem: Problem) -> int:
        """The power of two, from 8 to 512, that a matrix's rows round up to."""
        most_rows = problem.m if problem.groups == 1 else int(expected_load(self.kind, problem).rows[-1])
        return min(1 << max(most_rows - 1, 7).bit_length(), 512)


class ClassicSpace(_HopperSpace):
    """For callers with a kernel of the wave rule's family. The times are still those of Tilebook's kernel."""

    def describe(self, config: HopperConfig, problem: Problem) -> dict[str, Any]:
        return waves.classic_fields(config, problem.k)

    def table(self, problem: Problem) -> cost.Table:
        return _classic_table(self.kind)

    def fault(self, config: HopperConfig, problem: Problem) -> str | None:
        if config not in _classic_configs(self.kind):
            return "it is outside the wave rule's fields and ranges"
        if waves.classic_smem_bytes(config, problem.k) > gpu_named(problem.gpu).smem_bytes:
            return "it does not fit in shared memory by the wave rule's formula"
        if config.multicast > 1 and not waves.can_multicast(self.kind, problem, config.block_n):
            return "multicast needs one group, an even number of SMs, and n a multiple of twice block_n"
        return super().fault(config, problem)


_table_of = functools.lru_cache(maxsize=64)(cost.Table)
_described = functools.lru_cache(maxsize=4096)(HopperConfig.described)


@functools.cache
def _full_table(kind: Kind, rows: int, short: bool) -> cost.Table:
    """The configs that suit matrices of more than half of `rows`, and at most that many."""

    def suits(config: HopperConfig) -> bool:
        if config.swap:  # its scales cost more as rows grow, and an unswapped tile is full from 64 on
            return rows <= 128 and min(rows, 64) <= 2 * config.block_m <= 2 * rows
        pair_rows = config.block_m << (config.multicast_operand == "b" and kind is not Kind.CONTIGUOUS)
        return rows >= 32 and pair_rows <= max(rows, 64)

    legal = (
        config for config in (pool.shortlist() if short else pool.full_pool()) if not config.fault(kind, config.cluster)
    )
    return cost.Table(kind, [config for config in legal if suits(config)])


@functools.cache
def _classic_table(kind: Kind) -> cost.Table:
    contiguous = kind is Kind.CONTIGUOUS
    return cost.Table(kind, [config for config in pool.classic_pool() if config.block_m == 128 or not contiguous])


@functools.cache
def _classic_configs(kind: Kind) -> frozenset[HopperConfig]:
    return frozenset(_classic_table(kind).configs)
