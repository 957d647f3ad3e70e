"""Lays out the launch of the layer's first kernel, which routes if it is asked to, places and quantises."""

import struct
from collections.abc import Callable

import torch

from tilebook.kernels.experts.hopper.build import FETCHING_CTAS, GATE_CTAS, GATE_TOKENS, PER_LANE, QUANTIZED_BLOCKS, PrepareBuild
from tilebook.kernels.experts.hopper.config import HopperExpertsConfig
from tilebook.kernels.experts.hopper.scratch import Scratch
from tilebook.kernels.experts.operands import Operands, Router
from tilebook.kernels.runtime.loaded import load
from tilebook.kernels.sizes import SCALE_BLOCK, ceil_div, round_up
from tilebook.kernels.tensors import VECTOR_BYTES

Send = Callable[..., None]
"""Takes a stream, and the addresses of the scratch, x, gate_up, the map, the ids, their weights, logits and bias."""

_ADDRESSES = struct.Struct("=8Q")
_WARPS = PrepareBuild().threads // 32
_SLOTS_PER_PLACER, _MAX_PLACERS = 512, 32
_ROUTED_IN_ONE = _WARPS  # more tokens are routed sooner by a launch of their own, on many SMs


def routing_build(router: Router) -> PrepareBuild:
    return PrepareBuild(next(count for count in PER_LANE if count >= router.rule.per_lane(router.total)))


def bind(config: HopperExpertsConfig, operands: Operands, scratch: Scratch, router: Router | None) -> list[Send]:
    tokens, top_k, experts, hidden, width = operands.sizes
    x, gate_up, expert_map = operands.x, operands.gate_up, operands.expert_map
    quantizers = ceil_div(tokens * hidden // SCALE_BLOCK, QUANTIZED_BLOCKS)
    smem_bytes = 8 * (_WARPS + max(experts, 32))  # a fetching warp routes a token there

    def launch(router: Router | None, ctas: int, placers: int, ahead_bytes: int = 0) -> Send:
        total, has_gate = 0 if expert_map is None else len(expert_map), bool(router and router.is_gate)
        logits_stride, narrow, rule = 0, False, ()
        if router:
            total, logits_stride = router.total, router.total if has_gate else router.logits.stride(0)
            narrow = router.narrow if has_gate else router.logits.dtype == torch.bfloat16
            _, sigmoid, groups, top_groups, normalize, scale = router.rule
            lanes = router.rule.group_lanes, router.rule.per_lane(total)
            rule = total, groups, top_groups, *lanes, sigmoid, normalize, scale
        return load(routing_build(router) if router else PrepareBuild(), x.device.index).bind(
            (ctas, 1, 1),
            True,
            _ADDRESSES,
            *(x.stride(0) * x.itemsize // VECTOR_BYTES, gate_up.stride(0), logits_stride),
            *(operands.expert_ids.dtype == torch.int64, total, placers, GATE_CTAS if has_gate else placers),
            *(ahead_bytes, narrow, has_gate, 0, *scratch.layer, *rule),
            cluster=GATE_CTAS if has_gate else 1,
            smem_bytes=smem_bytes + has_gate * 4 * (GATE_TOKENS * _WARPS * 16 + tokens * total),
        )

    if router and router.is_gate:
        return [launch(router, GATE_CTAS + round_up(quantizers, GATE_CTAS), 1)]
    ahead_bytes = min(config.ahead_kb << 10, 2 * width * hidden) * (gate_up.stride(1) == hidden)
    others = quantizers + FETCHING_CTAS * (ahead_bytes > 0)
    if router and tokens <= _ROUTED_IN_ONE:
        return [launch(router, 1 + others, 1, ahead_bytes)]
    placers = min(ceil_div(tokens * top_k, _SLOTS_PER_PLACER), _MAX_PLACERS)
    routing = [launch(router, ceil_div(tokens, _WARPS), 0)] if router else []
    return [*routing, launch(None, placers + others, placers, ahead_bytes)]
