"""The spaces of the Triton GEMM, with a cost model of its own."""

import functools
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np

from tilebook.kernels import revisions
from tilebook.kernels.formats import BF16, FP8_BLOCK, FP8_PER_CHANNEL, WeightFormat
from tilebook.kernels.gemm.kinds import Kind
from tilebook.kernels.gemm.portable import config as portable
from tilebook.kernels.gemm.portable.config import TritonConfig
from tilebook.kernels.gpus import Gpu, gpu_named
from tilebook.kernels.runtime.triton_build import TritonBuild
from tilebook.kernels.sizes import SCALE_BLOCK, ceil_div
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.ops.formats import format_of
from tilebook.tuner.ops.gemm.cost import ROWS_AHEAD_OF_CUTLASS, Array
from tilebook.tuner.ops.gemm.routing import expected_load
from tilebook.tuner.ops.invariance import OneTile
from tilebook.tuner.ops.record import ALL, Space

UNTUNED = TritonConfig(block_m=64, block_n=128, stages=2, warps=4)
"""What vLLM runs its own Triton GEMM with when it has no tuned file."""

_REVISIONS = {
    FP8_BLOCK: revisions.TRITON_GEMM,
    FP8_PER_CHANNEL: revisions.TRITON_ROWWISE_GEMM,
    BF16: revisions.TRITON_BF16_GEMM,
}

_FALLBACKS = TritonConfig(64, 64, 4, 4), TritonConfig(16, 64, 6, 4, swap=True), TritonConfig(128, 128, 3, 8)

# Nanoseconds on an H100. Other GPUs differ, but the order of configs less so, and the timing has the last word.
_TENSOR = 190.0  # for an SM to multiply 64x128 by one k block; narrow tiles get an older instruction at half the rate
_FETCH_KB = 14.0  # for an SM to fetch 1 KiB from L2
_STEP = 130.0  # a program's latency for a k block beside its multiplies
_LOAD = 800.0  # the latency of a load, which the stages in flight share
_TILE = 1200.0  # to fill the pipeline and write the tile
_DRAM_MB = 350.0


class TritonSpace(Space[TritonConfig]):
    config_type = TritonConfig

    def __init__(self, kind: Kind, format: WeightFormat = FP8_BLOCK) -> None:
        self.kind, self.format = kind, format

    @property
    def revision(self) -> str:
        return _REVISIONS[self.format]

    def runs_on(self, gpu: Gpu) -> bool:
        return gpu.has_fp8

    def fault(self, config: TritonConfig, problem: Problem) -> str | None:
        return config.fault(self.kind, gpu_named(problem.gpu))

    def baseline(self, problem: Problem) -> TritonConfig:
        return UNTUNED

    def build(self, config: TritonConfig, problem: Problem) -> TritonBuild:
        return portable.triton_build(self.kind, config, gpu_named(problem.gpu), self.format)

    def describe(self, config: TritonConfig, problem: Problem) -> dict[str, Any]:
        return config.fields() | {"multicast": 1, "smem_bytes": config.smem_bytes}

    def fallbacks(self, problem: Problem) -> list[TritonConfig]:
        return [config for config in _FALLBACKS if not self.fault(config, problem)]

    def expects_loss(self, problem: Problem) -> bool:
        return self.format == BF16 or problem.m > ROWS_AHEAD_OF_CUTLASS

    def best_of(self, configs: Sequence[TritonConfig], problem: Problem) -> TritonConfig:
        return configs[int(self._estimate_ns(_columns(configs, gpu_named(problem.gpu)), problem).argmin())]

    def ranked(self, problem: Problem, count: int) -> list[TritonConfig]:
        configs, columns = _pool(self.kind, gpu_named(problem.gpu))
        return [configs[at] for at in np.argsort(self._estimate_ns(columns, problem), kind="stable")[:count]]

    def _estimate_ns(self, columns: Array, problem: Problem) -> Array:
        block_m, block_n, stages, resident, wide = columns
        format = format_of(problem.op)
        load, k_blocks = expected_load(self.kind, problem), ceil_div(problem.k * format.activation_bytes, SCALE_BLOCK)
        tiles = load.groups * np.ceil(load.rows[:, None] / block_m).mean(0) * np.ceil(problem.n / block_n)
        if problem.num_sms < gpu_named(problem.gpu).num_sms:
            resident = np.ones_like(resident)
        per_sm, waves = np.ceil(tiles / problem.num_sms), np.ceil(tiles / problem.num_sms / resident)
        tensor = _TENSOR * block_m * block_n / 8192 * (2 - wide)
        b_rows = block_n * format.weight_bytes / format.activation_bytes  # of 128 bytes
        fetch = _FETCH_KB * (np.minimum(block_m, load.rows.mean()) + b_rows) * SCALE_BLOCK / 1024
        limits = (
            per_sm * k_blocks * tensor,
            per_sm * k_blocks * fetch,
            waves * (k_blocks * np.maximum(_STEP + tensor, _LOAD / (stages - 1)) + _TILE),
            _DRAM_MB * load.groups * problem.n * problem.k * format.weight_bytes / 2**20,
        )
        return np.asarray(sum(limit**4 for limit in limits) ** 0.25)


class InvariantTritonSpace(OneTile[TritonConfig], TritonSpace):
    tile = _FALLBACKS[0]

    def ranked(self, problem: Problem, count: int) -> list[TritonConfig]:
        return [config for config in super().ranked(problem, ALL) if not self.order_mismatch(config, problem)][:count]


@functools.cache
def _pool(kind: Kind, gpu: Gpu) -> tuple[list[TritonConfig], Array]:
    """The configs, and what the cost model needs of them."""
    configs = []
    for block_m, block_n, stages in product((16, 32, 64, 128, 256), (16, 32, 64, 128, 256), (3, 4, 6, 10)):
        swap = block_m < 64 <= block_n
        tall_side = block_n if swap else block_m
        for warps in (4, 8) if tall_side >= 128 else (4,):  # a warpgroup takes 64 rows at a time
            configs.append(TritonConfig(block_m, block_n, stages, warps, swap))
    configs = [config for config in configs if not config.fault(kind, gpu)]
    return configs, _columns(configs, gpu)


def _columns(configs: Sequence[TritonConfig], gpu: Gpu) -> Array:
    rows = [(c.block_m, c.block_n, c.stages, c.resident(gpu), max(c.block_m, c.block_n) >= 64) for c in configs]
    return np.array(rows, float).T
