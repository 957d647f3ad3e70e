"""The spaces of the Hopper GEMM: all its fields, those that keep a row's bits, or those of the wave rule."""

import functools
from abc import abstractmethod
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from tilebook.kernels import revisions
from tilebook.kernels.formats import BF16, FP8_BLOCK, FP8_PER_CHANNEL, WeightFormat
from tilebook.kernels.gemm.hopper import build
from tilebook.kernels.gemm.hopper.config import HopperConfig
from tilebook.kernels.gemm.kinds import Kind
from tilebook.kernels.gpus import Gpu, gpu_named
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.ops.gemm import cost, pool, waves
from tilebook.tuner.ops.gemm.routing import SPREAD, expected_load
from tilebook.tuner.ops.invariance import Unsplit
from tilebook.tuner.ops.record import Space

_REVISIONS = {
    FP8_BLOCK: revisions.HOPPER_GEMM,
    FP8_PER_CHANNEL: revisions.HOPPER_ROWWISE_GEMM,
    BF16: revisions.HOPPER_BF16_GEMM,
}

# The model errs alike on configs that share a cubin, so all but two of each count as this much slower.
_PER_CUBIN, _MORE_OF_THE_SAME = 2, 1.15

# The estimates that the cost model makes at once: enough to share NumPy's overhead, and few enough to stay in cache.
_AT_ONCE = 4000

# An output of this many elements for each SM is two waves of the largest tile. Only large tiles then win.
_AMPLE_ELEMENTS, _LARGE_TILE = 2 * 128 * 256, 128 * 128

# Of the configs without a cluster, which suit any cap, those that together cover model shapes best by the cost model.
_FOR_ALL = HopperConfig(64, 128, 0, unroll=4), HopperConfig(128, 192, 0, unroll=4), HopperConfig(128, 256, 0, unroll=4)
_FOR_FEW_ROWS = HopperConfig(8, 64, 0, swap=True, resident=2, unroll=4)
_FALLBACKS = {
    Kind.DENSE: (*_FOR_ALL, _FOR_FEW_ROWS, HopperConfig(64, 64, 0, unroll=4), HopperConfig(64, 32, 0, unroll=4)),
    Kind.CONTIGUOUS: (*_FOR_ALL, _FOR_FEW_ROWS),
    Kind.MASKED: (*_FOR_ALL, HopperConfig(16, 64, 0, swap=True, resident=2, unroll=4)),
}


class HopperSpace(Space[HopperConfig]):
    config_type = HopperConfig

    def __init__(self, kind: Kind, format: WeightFormat = FP8_BLOCK) -> None:
        self.kind, self.format = kind, format

    @property
    def revision(self) -> str:
        return _REVISIONS[self.format]

    def runs_on(self, gpu: Gpu) -> bool:
        return gpu.is_hopper

    def fault(self, config: HopperConfig, problem: Problem) -> str | None:
        return config.fault(self.kind, problem.num_sms)

    def baseline(self, problem: Problem) -> HopperConfig:
        return waves.wave_config(self.kind, problem)

    def build(self, config: HopperConfig, problem: Problem) -> build.HopperBuild:
        return build.build_type(self.format)(self.kind, config)

    def describe(self, config: HopperConfig, problem: Problem) -> dict[str, Any]:
        return config.described()

    @abstractmethod
    def table(self, problem: Problem) -> cost.Table:
        """The configs that the cost model weighs for the problem."""

    def best_of(self, configs: Sequence[HopperConfig], problem: Problem) -> HopperConfig:
        return configs[int(times_us(_table_of(self.kind, tuple(configs)), problem).argmin())]

    def ranked(self, problem: Problem, count: int) -> list[HopperConfig]:
        return self._ranked_in(self.table(problem), problem, count)

    def _ranked_in(self, table: cost.Table, problem: Problem, count: int) -> list[HopperConfig]:
        times = times_us(table, problem)
        scores: dict[HopperConfig, float] = {}
        cubins: Counter[HopperConfig] = Counter()
        for at in np.argsort(times, kind="stable"):
            if not self.fault(config := table.configs[at], problem):
                cubins[config.compiled] += 1
                scores[config] = times[at] * (_MORE_OF_THE_SAME if cubins[config.compiled] > _PER_CUBIN else 1)
        return sorted(scores, key=scores.__getitem__)[:count]


class FullSpace(HopperSpace):
    def fallbacks(self, problem: Problem) -> list[HopperConfig]:
        return [shape.deepest() for shape in _FALLBACKS[self.kind]]

    def expects_loss(self, problem: Problem) -> bool:
        return self.format.rowwise and problem.m > cost.ROWS_AHEAD_OF_CUTLASS

    def table(self, problem: Problem) -> cost.Table:
        return _full_table(self.kind, self._row_class(problem), short=False)

    def widely_ranked(self, problem: Problem, count: int) -> list[HopperConfig]:
        """The cost model's favourites of the wide pool, however many share a cubin. Sweeps time these."""
        table = _wide_table(self.kind, problem.num_sms)
        return [table.configs[at] for at in np.argsort(times_us(table, problem), kind="stable")[:count]]

    def predict(self, problem: Problem) -> HopperConfig:
        table = self._shortlist(problem)
        return self._or_legal(table, int(times_us(table, problem).argmin()), problem)

    def predict_many(self, problems: Sequence[Problem]) -> list[HopperConfig]:
        alike: defaultdict[tuple[cost.Table, object], list[int]] = defaultdict(list)
        for at, each in enumerate(problems):
            alike[self._shortlist(each), each[4:]].append(at)  # all of the key after op, m, n and k
        chosen = {}
        for (table, _), places in alike.items():
            first = problems[places[0]]
            constants = cost.fitted(first)
            count = _AT_ONCE // len(table.configs)
            for start in range(0, len(places), count):
                some = places[start : start + count]
                for at, best in zip(some, cost.fastest(table, [problems[at] for at in some], constants), strict=True):
                    chosen[at] = self._or_legal(table, best, problems[at])
        return [chosen[at] for at in range(len(problems))]

    def _shortlist(self, problem: Problem) -> cost.Table:
        m, n, groups, num_sms = problem.m, problem.n, problem.groups, problem.num_sms
        fixed_rows = groups == 1 and self.kind is not Kind.MASKED
        if fixed_rows and num_sms > 1 and m >= 512 and n >= 512 and m * n >= _AMPLE_ELEMENTS * num_sms:
            return _large_tiles(self.kind)
        return _full_table(self.kind, self._row_class(problem), short=True)

    def _or_legal(self, table: cost.Table, at: int, problem: Problem) -> HopperConfig:
        """The table's favourite, unless it is not legal, as when its cluster exceeds a cap of a few SMs."""
        config = table.configs[at]
        return self._ranked_in(table, problem, 1)[0] if self.fault(config, problem) else config

    def _row_class(self, problem: Problem) -> int:
        """The power of two, from 8 to 512, that a matrix's rows round up to."""
        most_rows = problem.m if problem.groups == 1 else int(expected_load(self.kind, problem).rows[-1])
        if self.kind is Kind.MASKED:
            most_rows = max(most_rows, int((1 + SPREAD) * problem.m))
        return min(1 << max(most_rows - 1, 7).bit_length(), 512)


class InvariantSpace(Unsplit[HopperConfig], FullSpace):
    """Swapped tiles belong to it too."""


class ClassicSpace(HopperSpace):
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


def times_us(table: cost.Table, problem: Problem) -> cost.Array:
    return cost.estimate_us(table, problem, cost.fitted(problem))


_table_of = functools.lru_cache(maxsize=64)(cost.Table)


@functools.cache
def _wide_table(kind: Kind, num_sms: int) -> cost.Table:
    return cost.Table(kind, [config for config in pool.wide_pool() if not config.fault(kind, num_sms)])


@functools.cache
def _full_table(kind: Kind, rows: int, short: bool) -> cost.Table:
    """The configs that suit matrices of more than half of `rows`, and at most that many."""

    def suits(config: HopperConfig) -> bool:
        if config.swap:  # its scales cost more as rows grow, and an unswapped tile is full from 64 on
            return rows <= 128 and min(rows, 64) <= 2 * config.block_m <= 2 * rows
        pair_rows = config.block_m << (config.multicast_operand == "b" and kind is not Kind.CONTIGUOUS)
        return rows >= 32 and pair_rows <= max(rows, 64)

    configs = pool.shortlist() if short else pool.full_pool()
    legal = (config for config in configs if not config.fault(kind, config.cluster))
    return cost.Table(kind, [config for config in legal if suits(config)])


@functools.cache
def _large_tiles(kind: Kind) -> cost.Table:
    def suits(config: HopperConfig) -> bool:
        """With so many tiles L2 is the limit, so a pair shares whichever operand is larger."""
        larger = "a" if config.block_m > config.block_n else "b"
        return config.block_m * config.block_n >= _LARGE_TILE and config.multicast_operand == larger

    return cost.Table(kind, [*filter(suits, _full_table(kind, 512, short=True).configs)])


@functools.cache
def _classic_table(kind: Kind) -> cost.Table:
    contiguous = kind is Kind.CONTIGUOUS
    return cost.Table(kind, [config for config in pool.classic_pool() if config.block_m == 128 or not contiguous])


@functools.cache
def _classic_configs(kind: Kind) -> frozenset[HopperConfig]:
    return frozenset(_classic_table(kind).configs)
