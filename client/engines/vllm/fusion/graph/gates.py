"""Makes one kernel of a gate and the quantiser behind it: an MLP's activation, attention's gate, or a gated norm."""

from typing import Any, NamedTuple

import torch
from torch.fx import Node

from tilebook.client.engines.vllm.api import ACTIVATIONS
from tilebook.client.engines.vllm.fusion.graph import nodes, quantizers
from tilebook.client.engines.vllm.fusion.graph.nodes import Unfit, before_upcast, name, operands, source, value
from tilebook.client.engines.vllm.fusion.graph.quantizers import Scaling
from tilebook.client.engines.vllm.fusion.layouts import fits_rows
from tilebook.client.ops import fused, rowwise
from tilebook.client.runtime import custom_ops
from tilebook.kernels.sizes import SCALE_BLOCK


class _Gate(NamedTuple):
    x: Node
    gate: Node
    activation: str
    reads: list[Node]
    """The nodes that read x and the gate."""
    weight: Node | None = None
    """Of a norm over each head of x."""
    eps: float = 0.0


def fuse(quantizer: Node) -> str | None:
    found = quantizers.read(quantizer)
    if found is None or value(found[0]).dim() != 2:
        return None
    x, scaling = found
    made, n = source(x), value(x).shape[1]
    others = [each for each in nodes.readers(made) if each is not quantizer]
    if name(made) == "empty" and len(others) == 1:
        return _fuse_kernel(quantizer, scaling, others[0], n)
    gate = _read(made)
    if gate is None:
        raise Unfit(f"a quantiser runs alone behind {_maker(made)}")
    if others:
        raise Unfit("a gate's result has other users")
    nodes.check_quiet(gate.reads, quantizer)
    both = _halves_of(gate, n)
    if both is not None and gate.activation == "silu":
        nodes.replace_outputs(quantizer, _add_silu(quantizer, scaling, both, n))
    else:
        nodes.replace_outputs(quantizer, _add_gate(quantizer, scaling, gate, n))
    return f"{'norm + ' * (gate.weight is not None)}{gate.activation} gate + quantise"


def _fuse_kernel(quantizer: Node, scaling: Scaling, kernel: Node, n: int) -> str | None:
    if "attention" in name(kernel):  # which is no loss to report: nothing lies between it and the quantiser
        return None
    if name(kernel) not in ACTIVATIONS:
        raise Unfit(f"a quantiser runs alone behind {name(kernel)}")
    activation, (_, both) = ACTIVATIONS[name(kernel)], operands(kernel, *ACTIVATIONS)
    nodes.check_quiet([kernel], quantizer, own=[kernel])
    if activation == "silu":
        outputs = _add_silu(quantizer, scaling, both, n)
    else:
        gate, up = nodes.add_outputs(quantizer, torch.chunk, both, 2, -1)
        outputs = _add_gate(quantizer, scaling, _Gate(up, gate, activation, []), n)
    nodes.replace_outputs(quantizer, outputs)
    nodes.erase(kernel)
    return f"{activation} gate + quantise"


def _add_silu(quantizer: Node, scaling: Scaling, both: Node, n: int) -> list[Node]:
    """This form has tuned configs."""
    rows = nodes.as_rows(quantizer, both, 2 * n)
    if value(both).shape[-1] != 2 * n or not fits_rows(value(rows)):
        raise Unfit("a gate's inputs are not aligned bf16 rows")
    if scaling.rowwise:
        return nodes.add_outputs(quantizer, rowwise.quantize_op, rows, scaling.scale, True)
    return nodes.add_outputs(quantizer, custom_ops.quantize, rows, True)


def _add_gate(quantizer: Node, scaling: Scaling, gate: _Gate, n: int) -> list[Node]:
    if scaling.rowwise:
        raise Unfit("a row-wise quantiser takes no gate but an MLP's SiLU")
    shapes = [value(each).shape for each in (gate.x, gate.gate)]
    if len(shapes[0]) != len(shapes[1]) or any(
        isinstance(a, int) and str(a) != str(b) for a, b in zip(*shapes, strict=True)
    ):
        raise Unfit("a gate is broadcast")
    x, opening = (nodes.as_rows(quantizer, each, n) for each in (gate.x, gate.gate))
    if not fits_rows(value(x), value(opening)):
        raise Unfit("a gate's inputs are not aligned bf16 rows")
    return nodes.add_outputs(quantizer, fused.gate_op, x, opening, gate.weight, gate.activation, gate.eps, False)


def _read(made: Node) -> _Gate | None:
    """`x * activation(gate)` in either order, in bf16 or by way of fp32."""
    product = operands(made, "to")[0] if name(made) == "to" else made
    factors = operands(product, "mul")
    for x, opened in (factors, factors[::-1]) if factors else ():
        if isinstance(x, Node) and (activation := _activation_of(opened)):
            gate = operands(opened, name(opened))[0]
            reads = [product, opened, *(each for each in (x, gate) if before_upcast(each) is not each)]
            plain = _Gate(before_upcast(x), before_upcast(gate), activation, reads)
            return _with_norm(plain) or plain
    return None


def _activation_of(node: Any) -> str | None:
    if name(node) not in ("silu", "sigmoid", "gelu") or len(node.args) != 1 or node.kwargs.get("inplace"):
        return None
    return "gelu_tanh" if node.kwargs.get("approximate") == "tanh" else name(node)


def _with_norm(gate: _Gate) -> _Gate | None:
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
    first = squares if before_upcast(fp32) is fp32 else fp32
    return gate._replace(x=before_upcast(fp32), reads=[*gate.reads, first], weight=weight, eps=eps)


def _halves_of(gate: _Gate, n: int) -> Node | None:
    """The tensor that holds the gate beside x."""
    both: Node | None = (operands(gate.gate, "getitem") or (None,))[0]
    halves = [(both, (..., slice(None, n))), (both, (..., slice(n, None)))]
    is_split = [operands(each, "getitem") for each in (gate.gate, gate.x)] == halves
    return both if is_split and gate.weight is None else None


def _maker(node: Node) -> str:
    while name(node) == "getitem":
        node = operands(node, "getitem")[0]
    return name(node) or "an input of the graph"
