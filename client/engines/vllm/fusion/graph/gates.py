"""Matches the gate in front of one of our GEMMs: an MLP's activation, attention's output gate, or a gated norm."""

from typing import Any

import torch
from torch.fx import Node

from tilebook.client.engines.layouts import is_same_shape
from tilebook.client.engines.vllm.api import ACTIVATIONS
from tilebook.client.engines.vllm.fusion.graph import nodes, steps
from tilebook.client.engines.vllm.fusion.graph.nodes import Unfit, before_upcast, name, operands, source, value
from tilebook.client.engines.vllm.fusion.graph.steps import Match
from tilebook.kernels.rows.steps import Step
from tilebook.kernels.sizes import SCALE_BLOCK


def fuse(reader: Node) -> str | None:
    """The reader is a quantiser, or a bf16 linear."""
    if not (steps.quantizer(reader) or name(reader) == nodes.BF16_LINEAR):
        return None
    x = nodes.bound(reader)["x"]
    made, n = source(x), value(x).shape[-1]
    writers = [each for each in nodes.readers(made) if nodes.writes(each)] if name(made) == "empty" else []
    maker = writers[0] if len(writers) == 1 else made
    if match := _of_kernel(maker, made, n) or _of_formula(made, n):
        return steps.fuse(match)
    while name(maker) == "getitem":
        maker = operands(maker, "getitem")[0]
    if name(reader) == steps.OP and "attention" not in name(maker):  # nothing lies between attention and it
        raise Unfit(f"a quantizer cannot be fused with {name(maker) or 'an input of the graph'}")
    return None


def _of_kernel(kernel: Node, result: Node, n: int) -> Match | None:
    """One of vLLM's, which fills a tensor that it is given."""
    out, both = operands(kernel, *ACTIVATIONS) or (None, None)
    if out is not result or value(both).shape[-1] != 2 * n or any(user < kernel for user in result.users):
        return None
    return Match(Step(gate=ACTIVATIONS[name(kernel)], packed=True), n, kernel, result, [kernel], both)


def _of_formula(made: Node, n: int) -> Match | None:
    """`x * activation(gate)` in either order, in bf16 or by way of fp32."""
    product = operands(made, "to")[0] if name(made) == "to" else made
    factors = operands(product, "mul")
    for x, activated in (factors, factors[::-1]) if factors else ():
        if isinstance(x, Node) and (activation := _activation_of(activated)):
            gate = activated.args[0]
            if not is_same_shape(value(x), value(gate)):
                raise Unfit("a gate is broadcast")
            reads = [product, activated, *(each for each in (x, gate) if before_upcast(each) is not each)]
            plain = Match(Step(gate=activation), n, made, made, reads, before_upcast(x), before_upcast(gate))
            return _with_norm(plain) or _packed(plain) or plain
    return None


def _activation_of(node: Any) -> str | None:
    if name(node) not in ("silu", "sigmoid", "gelu") or len(node.args) != 1 or node.kwargs.get("inplace"):
        return None
    return "gelu_tanh" if node.kwargs.get("approximate") == "tanh" else name(node)


def _with_norm(gate: Match) -> Match | None:
    """If x is `fp32 * rsqrt(fp32.pow(2).mean(dim=-1) + eps) * weight`, over heads that are one block each."""
    normed, weight = operands(gate.x, "mul") or (None, None)
    fp32, rstd = operands(normed, "mul") or (None, None)
    (shifted,) = operands(rstd, "rsqrt") or (None,)
    variance, eps = operands(shifted, "add") or (None, None)
    squares, *axes = operands(variance, "mean") or (None,)
    if operands(squares, "pow") != (fp32, 2) or axes or variance.kwargs != {"dim": -1, "keepdim": True}:
        return None
    weight = before_upcast(weight)
    fits = nodes.is_input(weight) and (value(weight).shape, value(weight).dtype) == ((SCALE_BLOCK,), torch.bfloat16)
    if not (fits and isinstance(eps, float) and value(fp32).shape[-1] == SCALE_BLOCK):
        raise Unfit(f"a gated norm is not over heads of {SCALE_BLOCK} with a bf16 weight")
    step, first = gate.step._replace(norm="rmsnorm"), squares if before_upcast(fp32) is fp32 else fp32
    return gate._replace(step=step, x=before_upcast(fp32), reads=[*gate.reads, first], weight=weight, eps=eps)


def _packed(gate: Match) -> Match | None:
    """If one tensor holds the gate beside x."""
    both, *_ = operands(gate.other, "getitem") or (None,)
    halves = [(both, (..., slice(None, gate.n))), (both, (..., slice(gate.n, None)))]
    if [operands(each, "getitem") for each in (gate.other, gate.x)] != halves or value(both).shape[-1] != 2 * gate.n:
        return None
    return gate._replace(step=gate.step._replace(packed=True), x=both, other=None)
