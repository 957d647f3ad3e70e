"""An expert layer together with its router, for the engines' plug-ins. The names are not public.

The Hopper layer's first kernel routes for itself. Elsewhere, and past that kernel's limits, plain torch does.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_compiling

from tilebook.client.ops.experts import LAYER_SCHEMA, flattened, mapped_experts, unflattened
from tilebook.client.runtime import custom_ops, eager, prepare, session
from tilebook.kernels.experts.hopper.build import GATE_TOKENS, GateBuild
from tilebook.kernels.experts.hopper.prepare import routing_build
from tilebook.kernels.experts.operands import Router, check_router, check_rule
from tilebook.kernels.experts.reference import route_reference
from tilebook.kernels.experts.routing import Rule
from tilebook.kernels.experts.weights import Weights
from tilebook.kernels.runtime.cubins import Build
from tilebook.kernels.runtime.loaded import load
from tilebook.kernels.tensors import check_tensor

MAX_GATE_BYTES = 1 << 20  # our kernel saves latency, and a larger router is left to the library's matmul


def routed_experts(
    x: Tensor,
    rule: Rule,
    logits: Tensor,
    layer: Weights | tuple[Tensor, Tensor, Tensor, Tensor],
    *,
    bias: Tensor | None = None,
    expert_map: Tensor | None = None,
    padding: Tensor | None = None,
    is_gate: bool = False,
    bf16_logits: bool = True,
) -> tuple[Tensor, Tensor, Tensor]:
    """The layer's output, and the int32 ids and fp32 weights that `rule` chose from `logits` [tokens, total].

    With `is_gate`, `logits` holds the router's bf16 weights [total, hidden] instead. `bf16_logits` says whether their
    product with `x` is rounded to bf16. `bias` is fp32 [total], and `expert_map` is that of `mapped_experts`.
    `padding` is bool [tokens], and marks those that only fill a batch up: they take no expert, and give zeros.
    """
    run = _op if is_compiling() else _run
    out, ids, weights = run(
        x, logits, bias, padding, expert_map, *flattened(Weights(*layer)), is_gate, bf16_logits, *rule
    )
    return out, ids, weights


def load_router(rule: Rule, total: int, device: torch.device) -> None:
    """Compiles and loads the kernels that route among `total` experts by this rule, which `use` cannot know of."""
    check_rule(rule, total)
    device = torch.empty(0, device=device).device  # with its index
    if _is_fused(rule, total, device):
        for build in router_builds(rule, total, gate=True):
            load(build, device.index)


def router_builds(rule: Rule, total: int, *, gate: bool) -> list[Build]:
    """Those that a rule within the kernel's limits adds to a layer's, from logits or with `gate` from weights."""
    return [routing_build(Router(rule, torch.empty(0, total, device="meta"))), *[GateBuild()] * gate]


def _is_fused(rule: Rule, total: int, device: torch.device) -> bool:
    kernel_set = session.current().kernel_set(device)
    return kernel_set.gpu.is_hopper and not kernel_set.in_triton and not rule.fault(total)


def _run(x: Tensor, logits: Tensor, bias: Tensor | None, padding: Tensor | None, *rest: Any) -> list[Tensor]:
    expert_map, layer, (is_gate, bf16_logits, *fields) = rest[0], unflattened(rest[1:9]), rest[9:]
    rule = Rule(*fields)
    total = check_router(x, Router(rule, logits, bias, is_gate), expert_map)
    if padding is not None:
        check_tensor("padding", padding, x.device, (torch.bool,), (len(x),))
        padding = padding.contiguous()
    fused = _is_fused(rule, total, x.device)
    if is_gate and not (fused and len(x) <= GATE_TOKENS and logits.nbytes <= MAX_GATE_BYTES):
        with torch.no_grad():
            logits, is_gate = x @ logits.T if bf16_logits else x.float() @ logits.float().T, False
    if fused:
        tensors = x, logits, bias, padding, expert_map, *layer.tensors
        return [*eager.run(prepare.routed_experts, tensors, layer.activation, rule, is_gate, bf16_logits)]
    with torch.no_grad():
        ids, weights = route_reference(rule, logits, bias)
    if padding is not None:
        ids, weights = ids.masked_fill(padding[:, None], -1), weights.masked_fill(padding[:, None], 0)
    return [mapped_experts(x, ids, weights, layer, expert_map, total=max(total, len(layer.down))), ids, weights]


def _fake(x: Tensor, *rest: Any) -> Sequence[Tensor]:
    shape = x.shape[0], rest[-len(Rule._fields)]
    return [x.new_empty(x.shape), x.new_empty(shape, dtype=torch.int32), x.new_empty(shape, dtype=torch.float32)]


_op = custom_ops.define(
    f"routed_experts(Tensor x, Tensor logits, Tensor? bias, Tensor? padding, Tensor? expert_map, {LAYER_SCHEMA}, "
    "bool is_gate, bool bf16_logits, int top_k, bool sigmoid, int groups, int top_groups, bool normalize, float scale)"
    " -> Tensor[]",
    _run,
    _fake,
)
