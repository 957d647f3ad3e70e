"""Lays out the launches in front of the layer's main kernel, which route if they are asked to, place and quantise."""

import struct
from collections.abc import Callable

import torch

from tilebook.kernels.experts.hopper.build import (
    FETCHING_CTAS,
    QUANTIZED_BLOCKS,
    PrepareBuild,
    builds_for,
    routing_build,
)
from tilebook.kernels.experts.hopper.config import HopperExpertsConfig
from tilebook.kernels.experts.hopper.scratch import Scratch
from tilebook.kernels.experts.operands import Operands, Router
from tilebook.kernels.runtime.loaded import load
from tilebook.kernels.sizes import ceil_div
from tilebook.kernels.tensors import VECTOR_BYTES

Send = Callable[..., None]
"""Takes a stream, and then addresses."""

_WARPS = PrepareBuild().threads // 32
_SLOTS_PER_SORT_CTA, _MAX_SORT_CTAS = 512, 32
_MAX_ROUTING_CTAS = 128
_PIECE = 4096  # the bytes of weights that are fetched ahead at a time


def bind(config: HopperExpertsConfig, operands: Operands, scratch: Scratch, router: Router | None) -> list[Send]:
    """Each takes the addresses of the scratch, x, gate_up, the map, ids, weights, logits, bias and padding."""
    tokens, top_k, experts, _, _ = operands.sizes
    x, gate_up, expert_map = operands.x, operands.gate_up, operands.expert_map
    _, rows, columns = gate_up.shape
    ahead_bytes = min(config.ahead_kb << 10, rows * columns * gate_up.itemsize // _PIECE * _PIECE)
    ahead_bytes *= gate_up.stride(1) == columns
    # They also clear the counters, so there is always one.
    others = max(ceil_div(tokens * scratch.quantized_blocks, QUANTIZED_BLOCKS) + FETCHING_CTAS * (ahead_bytes > 0), 1)
    _, placing, _ = builds_for(config.block_m, operands.layer.kernel_format)

    def launch(router: Router | None, ctas: int, sort_ctas: int) -> Send:
        logits_stride, bf16_logits = 0, False
        rule: tuple[float, ...] = ()
        if router:
            logits_stride, bf16_logits = router.logits.stride(0), router.logits.dtype == torch.bfloat16
            _, sigmoid, groups, top_groups, normalize, scale = router.rule
            lanes = router.rule.group_lanes, router.rule.per_lane(router.total)
            rule = router.total, groups, top_groups, *lanes, sigmoid, normalize, scale
        return load(routing_build(router.rule, router.total) if router else placing, x.device.index).bind(
            (ctas, 1, 1),
            True,
            struct.Struct("=9Q"),
            *(x.stride(0) * x.itemsize // VECTOR_BYTES, gate_up.stride(0) * gate_up.itemsize, logits_stride),
            *(operands.expert_ids.dtype == torch.int64, 0 if expert_map is None else len(expert_map)),
            *(sort_ctas, ahead_bytes, bf16_logits, scratch.missing_vectors, *scratch.layer_to_prepare, *rule),
            smem_bytes=8 * (_WARPS + max(experts, 32)),  # a fetching warp routes a token there
        )

    if router and not router.config.own_launch:
        return [launch(router, 1 + others, 1)]
    sort_ctas = min(ceil_div(tokens * top_k, _SLOTS_PER_SORT_CTA), _MAX_SORT_CTAS)
    routing = [launch(router, min(ceil_div(tokens, 4), _MAX_ROUTING_CTAS), 0)] if router else []
    return [*routing, launch(None, sort_ctas + others, sort_ctas)]
