"""The configs that the search of the Hopper GEMM draws from, and the wider field that it is judged against."""

import functools
from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from tilebook.kernels.gemm.hopper.config import HopperConfig
from tilebook.kernels.gemm.kinds import Kind
from tilebook.tuner.ops.gemm import waves

_WIDTHS = (*range(16, 129, 8), *range(144, 257, 16))
_MIN_STAGES = 3  # with two, loads and multiplies take turns

# Each tile is a cubin or two to compile, so the search keeps to those that win sweeps of the wide pool, or that fill
# whole waves on the widths of models. By block_m and unroll, their block_n. Tiles of under 64 rows are swapped.
_WHOLE_K = {
    (8, 4): (64, 128),
    (16, 4): (64, 128),
    (24, 4): (64, 128),
    (32, 4): (64, 128),
    (64, 1): (112, 192),
    (64, 4): (16, 32, 48, 64, 80, 96, 128),
    (128, 1): (48, 80, 96, 112, 128, 144, 160, 176, 224),
    (128, 4): (32, 64, 80, 96, 192, 256),
    (128, 8): (128, 256),
    (192, 1): (96, 112),
    (192, 4): (128,),
    (256, 1): (112,),
    (256, 8): (128,),
}
_SPLIT_K = {
    (8, 4): (64, 128),
    (16, 4): (64, 128),
    (24, 4): (64,),
    (32, 4): (64,),
    (64, 4): (32, 48, 64),
    (128, 1): (32, 48),
}


@functools.cache
def wide_pool() -> tuple[HopperConfig, ...]:
    """Every sensible config."""
    configs = (config for shape in _shapes() for config in _depths(shape))
    return tuple(config for config in configs if not config.fault(Kind.DENSE, config.cluster))


@functools.cache
def full_pool() -> tuple[HopperConfig, ...]:
    def is_searched(config: HopperConfig) -> bool:
        widths = (_SPLIT_K if config.split_k > 1 else _WHOLE_K).get((config.block_m, config.unroll), ())
        # Two CTAs of 128 rows on an SM leave each too few registers, and would take another cubin.
        crowded = config.block_m >= 128 and config.compiled.resident > 1 and config.registers != (0, 0)
        return config.block_n in widths and config.swap == (config.block_m < 64) and not crowded

    return tuple(filter(is_searched, wide_pool()))


@functools.cache
def shortlist() -> tuple[HopperConfig, ...]:
    """What a prediction chooses among. The cost model would hardly ever favour the rest, and each takes it time."""
    pool = set(full_pool())

    def is_likely(config: HopperConfig) -> bool:
        has_twin = config.unroll != 4 and replace(config, unroll=4) in pool
        shares_little = config.multicast_operand == "a" and config.block_m <= 128
        sliver = config.unroll == 1 and (config.block_m == 64 or config.block_n == 32)
        crowded = not config.swap and config.resident > 1 and (config.split_k > 1 or config.block_m > 64)
        return config == config.deepest() and not (has_twin or shares_little or sliver or crowded)

    return tuple(filter(is_likely, full_pool()))


@functools.cache
def classic_pool() -> tuple[HopperConfig, ...]:
    return tuple(
        HopperConfig(block_m, block_n, stages, operand)
        for block_m, block_n, operand in product((64, 128), waves.BLOCK_NS, ("none", "a"))
        for stages in waves.stage_counts(block_n)
    )


def _shapes() -> Iterator[HopperConfig]:
    """Every field but the stages."""
    for block_m, block_n, resident, unroll in product((64, 128, 192, 256), _WIDTHS, (1, 2), (1, 4, 8)):
        plain = HopperConfig(block_m, block_n, 0, resident=resident, unroll=unroll)
        # A tall, narrow tile reads more shared memory for its work than the same area the other way up.
        if (block_m > 128 and block_n < 64) or not _is_worth_its_code(plain):
            continue
        yield plain
        if block_n >= 32:  # a smaller tile is not held back by L2's bandwidth
            yield from (replace(plain, multicast_operand=operand) for operand in "ab")
        if block_m <= 128 and 32 <= block_n <= 144 and unroll < 8:  # the sums of larger ones leave no room for stages
            yield from (replace(plain, split_k=split_k) for split_k in (2, 3, 4))
    for block_m, block_n, split_k, resident, unroll in product(
        (8, 16, 24, 32, 48, 64), (64, 128, 192), (1, 2, 3, 4, 6, 8), (1, 2, 3), (1, 4)
    ):
        if block_m * block_n <= 8192:
            yield HopperConfig(block_m, block_n, 0, swap=True, split_k=split_k, resident=resident, unroll=unroll)


def _is_worth_its_code(shape: HopperConfig) -> bool:
    """The main loop is copied for each offset into a block of scales, and each copy is unrolled."""
    if shape.unroll == 4:
        return shape.block_n % 64 == 0 or (shape.block_n % 16 == 0 and shape.overlaps)
    return shape.unroll == 1 or (shape.block_n % 128 == 0 and shape.block_m >= 128 and shape.resident == 1)


def _depths(shape: HopperConfig) -> Iterator[HopperConfig]:
    """As many stages as fit, and one fewer where the last one took room from the output on its way out."""
    deepest = shape.deepest()
    if deepest.stages >= _MIN_STAGES:
        yield deepest
    shallower = replace(deepest, stages=deepest.stages - 1)
    if shallower.stages >= _MIN_STAGES and shallower.output_bytes > deepest.output_bytes:
        yield shallower
