"""The scratch memory of one call. It has room for the worst routing, since the host never learns the real one."""

from itertools import accumulate
from typing import NamedTuple

from tilebook.kernels.experts.hopper.config import HopperExpertsConfig
from tilebook.kernels.experts.sizes import Sizes
from tilebook.kernels.sizes import SCALE_BLOCK, ceil_div, round_up

_LINE_BYTES = 128
_PAIR = 2 * SCALE_BLOCK


class Scratch(NamedTuple):
    bytes: int
    layer: tuple[int, ...]
    """The struct Layer of cuda/layer.cuh, which says what the parts are."""
    most_jobs: int


def lay_out(config: HopperExpertsConfig, sizes: Sizes) -> Scratch:
    tokens, top_k, experts, hidden, width = sizes
    slots, hidden_blocks, width_blocks = tokens * top_k, hidden // SCALE_BLOCK, width // SCALE_BLOCK
    split_k, pairs = min(config.split_k, hidden_blocks), ceil_div(hidden, _PAIR)
    tiles = sizes.most_tiles(config.block_m)
    counters = _LINE_BYTES // 4 + tiles * (1 + width_blocks * (split_k > 1))
    parts = (
        4 * counters,
        16 * (1 + tiles),
        4 * slots,
        4 * slots,
        tokens * hidden,
        4 * tokens * round_up(hidden_blocks, 4),
        slots * width,
        4 * slots * round_up(width_blocks, 4),
        4 * slots * 2 * width * split_k * (split_k > 1),
        2 * slots * pairs * _PAIR,
    )
    *offsets, total = accumulate(round_up(size, _LINE_BYTES) for size in parts)
    layer = *offsets, tokens, top_k, experts, hidden_blocks, width_blocks, config.block_m, split_k, tiles, counters
    return Scratch(total, layer, tiles * (width_blocks * split_k + ceil_div(pairs, config.span)))
