"""The scratch memory of one call. It has room for the worst routing, since the host never learns the real one."""

from itertools import accumulate
from typing import NamedTuple

from tilebook.kernels.experts.hopper.config import HopperExpertsConfig, Pipeline
from tilebook.kernels.experts.sizes import Sizes
from tilebook.kernels.formats import FP8_BLOCK, WeightFormat
from tilebook.kernels.sizes import SCALE_BLOCK, ceil_div, round_up

_LINE_BYTES = 128
_PAIR = 2 * SCALE_BLOCK
_HIDDEN_BLOCKS_AT = 12


class Scratch(NamedTuple):
    bytes: int
    layer: tuple[int, ...]
    """The struct Layer of cuda/layer.cuh, which says what the parts are."""
    most_jobs: int
    down_split: int
    quantized_blocks: int
    """Of each token. There are none unless the weights are fp8."""
    missing_vectors: int
    """Of a token's last block in bf16."""

    @property
    def layer_to_prepare(self) -> tuple[int, ...]:
        """The first kernel takes `hidden_blocks` for those that it quantises."""
        return *self.layer[:_HIDDEN_BLOCKS_AT], self.quantized_blocks, *self.layer[_HIDDEN_BLOCKS_AT + 1 :]


def lay_out(config: HopperExpertsConfig, sizes: Sizes, format: WeightFormat = FP8_BLOCK, gated: bool = True) -> Scratch:
    tokens, top_k, experts, hidden, width = sizes
    slots, fp8, pairs = tokens * top_k, format.bits == 8, ceil_div(hidden, _PAIR)
    hidden_blocks, width_blocks = ceil_div(hidden, SCALE_BLOCK), ceil_div(width, SCALE_BLOCK if gated or fp8 else _PAIR)
    stage_k = Pipeline(config.block_m, format).stage_k
    split_k, down_split = (
        min(config.split_k, ceil_div(hidden, stage_k)),
        min(config.down_split, ceil_div(width, stage_k)),
    )
    tiles = sizes.most_tiles(config.block_m)
    counters = _LINE_BYTES // 4 + tiles * (1 + width_blocks * (split_k > 1))
    parts = (
        4 * counters,
        16 * (1 + tiles),
        4 * slots,
        4 * slots,
        fp8 * tokens * hidden_blocks * SCALE_BLOCK,
        fp8 * 4 * tokens * round_up(hidden_blocks, 4),
        slots * (width_blocks * SCALE_BLOCK if fp8 else 2 * width),
        fp8 * 4 * slots * round_up(width_blocks, 4),
        4 * slots * width_blocks * _PAIR * split_k * (split_k > 1),
        2 * slots * pairs * _PAIR * down_split,
    )
    *offsets, total = accumulate(round_up(size, _LINE_BYTES) for size in parts)
    layer = *offsets, tokens, top_k, experts, hidden_blocks, width_blocks, config.block_m, split_k, tiles, counters
    most_jobs = tiles * (width_blocks * split_k + ceil_div(pairs, config.span) * down_split)
    return Scratch(total, layer, most_jobs, down_split, fp8 * hidden_blocks, -hidden % SCALE_BLOCK // 8)
