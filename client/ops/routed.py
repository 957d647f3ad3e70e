"""An expert layer together with its router, for the engines' plug-ins. The names are not public."""

from collections.abc import Sequence
from typing import Any, cast

import torch
from torch import Tensor

from tilebook.client.ops.experts import mapped_experts
from tilebook.client.runtime import eager, picker, prepare, session
from tilebook.kernels.experts.hopper import launch
from tilebook.kernels.experts.operands import Router, check_operands, check_router
from tilebook.kernels.experts.reference import route_reference
from tilebook.kernels.experts.routing import RouteConfig, Rule
from tilebook.kernels.experts.weights import Weights
from tilebook.tuner.ops.experts.route import ROUTE, route_variant


def routed_experts(
    x: Tensor,
    rule: Rule,
    logits: Tensor,
    layer: Weights,
    *,
    bias: Tensor | None = None,
    expert_map: Tensor | None = None,
    padding: Tensor | None = None,
) -> Sequence[Tensor]:
    """The layer's output, and the int32 ids and fp32 weights that `rule` chose from `logits` [tokens, total].

    `bias` is fp32 [total], and `expert_map` is that of `mapped_experts`. `padding` is bool [tokens], and marks those
    that only fill a batch up: they take no expert, and give zeros.
    """
    kernel_set = session.current().kernel_set(x.device)
    if kernel_set.gpu.is_hopper and not kernel_set.in_triton:
        return eager.run(_plan, (x, logits, bias, padding, expert_map, *layer.tensors), layer.activation, rule)
    # Only the Hopper layer's first kernel can route.
    check_router(x, Router(rule, logits, bias, padding), expert_map)
    with torch.no_grad():
        ids, weights = route_reference(rule, logits, bias)
    if padding is not None:
        ids, weights = ids.masked_fill(padding[:, None], -1), weights.masked_fill(padding[:, None], 0)
    total = max(logits.shape[1], len(layer.down))
    return mapped_experts(x, ids, weights, layer, expert_map, total=total), ids, weights


def _plan(
    x: Tensor, logits: Tensor, bias: Tensor | None, padding: Tensor | None, expert_map: Tensor | None, *rest: Any
) -> eager.Call:
    layer, rule = Weights._make(rest[:-1]), rest[-1]
    check_router(x, router := Router(rule, logits, bias, padding), expert_map)
    key = ROUTE, max(len(x), 1), router.total, 0, 1, route_variant(rule)
    choice = picker.pick(*key, dtype="bf16", device=x.device, chained=True)
    router = router._replace(config=cast(RouteConfig, choice.config))
    ids, weights = (x.new_empty(len(x), rule.top_k, dtype=dtype) for dtype in (torch.int32, torch.float32))
    operands = check_operands(x, ids, weights, **layer._asdict(), expert_map=expert_map)
    return prepare.experts_call(
        [operands.out, ids, weights],
        lambda config, num_sms: launch.launch(config, operands, num_sms, router),
        operands,
        max(router.total, len(operands.down)),
    )
