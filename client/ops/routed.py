"""An expert layer together with its router, for the engines' plug-ins. The names are not public.

The Hopper layer's first kernel routes for itself. Elsewhere, and past that kernel's limits, plain torch does.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_compiling

from tilebook.client.ops.experts import LAYER_SCHEMA, mapped_experts
from tilebook.client.runtime import custom_ops, eager, prepare, session
from tilebook.kernels.experts.hopper.build import GATE_TOKENS, GateBuild
from tilebook.kernels.experts.hopper.prepare import routing_build
from tilebook.kernels.experts.operands import Router, Weights, check_router, check_rule
from tilebook.kernels.experts.reference import route_reference
from tilebook.kernels.experts.routing import Rule
from tilebook.kernels.runtime.loaded import load

_MAX_GATE_BYTES = 1 << 20  # our kernel saves latency, and a larger router is left to the library's matmul


def routed_experts(
    x: Tensor,
    rule: Rule,
    logits: Tensor,
    layer: Weights,
    *,
    bias: Tensor | None = None,
    expert_map: Tensor | None = None,
    is_gate: bool = False,
    narrow: bool = True,
) -> tuple[Tensor, Tensor, Tensor]:
    """The layer's output, and the int32 ids and fp32 weights that `rule` chose from `logits` [tokens, total].

    With `is_gate`, `logits` holds the router's bf16 weights [total, hidden] instead, and `narrow` says whether their
    product with `x` is rounded to bf16. `bias` is fp32 [total], and `expert_map` is that of `mapped_experts`.
    """
    out, ids, weights = (_op if is_compiling() else _run)(x, logits, bias, expert_map, *layer, is_gate, narrow, *rule)
    return out, ids, weights


def load_router(rule: Rule, total: int, device: torch.device) -> None:
    """Compiles and loads the kernels that route among `total` experts by this rule, which `use` cannot know of."""
    check_rule(rule, total)
    device = torch.empty(0, device=device).device  # with its index
    if _is_fused(rule, total, device):
        for build in routing_build(Router(rule, torch.empty(0, total))), GateBuild():
            load(build, device.index)


def _is_fused(rule: Rule, total: int, device: torch.device) -> bool:
    kernel_set = session.current().kernel_set(device)
    return kernel_set.gpu.is_hopper and kernel_set.space != "triton" and not rule.fault(total)


def _run(x: Tensor, logits: Tensor, bias: Tensor | None, expert_map: Tensor | None, *rest: Any) -> list[Tensor]:
    layer, (is_gate, narrow, *fields) = rest[:4], rest[4:]
    rule = Rule(*fields)
    total = check_router(x, Router(rule, logits, bias, is_gate), expert_map)
    fused = _is_fused(rule, total, x.device)
    if is_gate and not (fused and len(x) <= GATE_TOKENS and logits.nbytes <= _MAX_GATE_BYTES):
        with torch.no_grad():
            logits, is_gate = x @ logits.T if narrow else x.float() @ logits.float().T, False
    if fused:
        return [*eager.run(prepare.routed_experts, (x, logits, bias, expert_map, *layer), rule, is_gate, narrow)]
    with torch.no_grad():
        ids, weights = route_reference(rule, logits, bias)
    return [mapped_experts(x, ids, weights, layer, expert_map, total=max(total, len(layer[2]))), ids, weights]


def _fake(x: Tensor, *rest: Any) -> Sequence[Tensor]:
    shape = x.shape[0], rest[-len(Rule._fields)]
    return [x.new_empty(x.shape), x.new_empty(shape, dtype=torch.int32), x.new_empty(shape, dtype=torch.float32)]


_op = custom_ops.define(
    f"routed_experts(Tensor x, Tensor logits, Tensor? bias, Tensor? expert_map, {LAYER_SCHEMA}, bool is_gate, "
    "bool narrow, int top_k, bool sigmoid, int groups, int top_groups, bool normalize, float scale) -> Tensor[]",
    _run,
    _fake,
)
