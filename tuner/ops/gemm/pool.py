"""The configs that the search of the Hopper GEMM draws from. Others are legal too, but have not been seen to win."""

import functools
from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from tilebook.kernels.gemm.hopper.config import HopperConfig
from tilebook.kernels.gemm.kinds import Kind
from tilebook.tuner.ops.gemm import waves

_WIDTHS = (*range(16, 129, 8), *range(144, 257, 16))
_MIN_STAGES = 3  # with two, loads and multiplies take turns


@functools.cache
def full_pool() -> tuple[HopperConfig, ...]:
    configs = (config for shape in _shapes() for config in _depths(shape))
    return tuple(config for config in configs if not config.fault(Kind.DENSE, config.cluster))


@functools.cache
def shortlist() -> tuple[HopperConfig, ...]:
    """What a prediction chooses among. The rest of the pool wins by too little for the cost model to tell."""
    pool = set(full_pool())

    def is_safe(config: HopperConfig) -> bool:
        has_unrolled_twin = config.unroll == 1 and config.tile_y <= 128 and replace(config, unroll=4) in pool
        odd_size = config.block_m in (24, 48) or config.block_n % 16
        narrow_halves = config.y_slabs > 1 and config.slab_y < 128
        small_pair = config.multicast_operand == "a" and config.block_m * config.block_n < 128 * 192
        return not (has_unrolled_twin or odd_size or narrow_halves or small_pair)

    return tuple(filter(is_safe, full_pool()))


@functools.cache
def classic_pool() -> tuple[HopperConfig, ...]:
    return tuple(
        HopperConfig(block_m, block_n, stages, operand)
        for block_m, block_n, operand in product((64, 128), waves.BLOCK_NS, ("none", "a"))
        for stages in waves.stage_counts(block_n)
    )


def _shapes() -> Iterator[HopperConfig]:
    """Every field but the stages."""
    for block_m, block_n, resident, unroll in product((64, 128, 192, 256), _WIDTHS, (1, 2), (1, 4)):
        # The main loop is copied for each offset into a block of scales: 16 times at such a width, too many to unroll.
        if unroll > 1 and block_n % 16:
            continue
        # A tall, narrow tile reads more shared memory for its work than the same area the other way up.
        if block_m > 128 and block_n < 64:
            continue
        plain = HopperConfig(block_m, block_n, 0, resident=resident, unroll=unroll)
        yield plain
        if resident == 1 and block_n >= 48:  # smaller tiles are not held back by L2's bandwidth
            yield from (replace(plain, multicast_operand=operand) for operand in "ab")
        if block_m <= 128 and 32 <= block_n <= 144:  # the sums of larger ones leave no room for stages
            yield from (replace(plain, split_k=split_k) for split_k in (2, 3, 4))
    for block_m, block_n, split_k, resident, unroll in product(
        (8, 16, 24, 32, 48, 64), (64, 128, 192), (1, 2, 3, 4, 6, 8), (1, 2, 3), (1, 4)
    ):
        if block_m * block_n <= 8192:
            yield HopperConfig(block_m, block_n, 0, swap=True, split_k=split_k, resident=resident, unroll=unroll)


def _depths(shape: HopperConfig) -> Iterator[HopperConfig]:
    """As many stages as fit, and one fewer where the last one took room from the output on its way out."""
    deepest = shape.deepest()
    if deepest.stages >= _MIN_STAGES:
        yield deepest
    shallower = replace(deepest, stages=deepest.stages - 1)
    if shallower.stages >= _MIN_STAGES and shallower.output_bytes > deepest.output_bytes:
        yield shallower
