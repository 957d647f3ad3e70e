"""Makes one kernel of an RMSNorm, the add in front of it, and the quantiser behind it."""

from typing import NamedTuple

import torch
from torch.fx import Node

from tilebook.client.engines.vllm.api import ADD_RMS_NORM, ALL_REDUCE, RMS_NORM
from tilebook.client.engines.vllm.fusion.graph import nodes, quantizers
from tilebook.client.engines.vllm.fusion.graph.nodes import Unfit, name, operands, source, value
from tilebook.client.engines.vllm.fusion.graph.quantizers import Scaling
from tilebook.client.engines.vllm.fusion.layouts import fits_rows
from tilebook.client.ops import fused, rowwise
from tilebook.client.runtime import custom_ops
from tilebook.kernels.rows.fused_builds import MAX_WIDTH
from tilebook.kernels.rows.norm_forms import Form

OPS = frozenset({RMS_NORM, ADD_RMS_NORM})


class Norm(NamedTuple):
    x: Node
    residual: Node | None
    weight: Node
    offset: float
    """Is added to the weight."""
    eps: float


def read(node: Node) -> Norm:
    given = nodes.bound(node)
    if given["variance_size"] is not None:
        raise Unfit("a norm's variance is over a part of its rows")
    residual, eps = given.get("x_residual"), given["epsilon"]
    weight, offset = given["weight"], 0.0
    match operands(weight, "add"):
        case (Node() as fp32, float(number) | int(number)) if value(fp32).dtype == torch.float32 and not weight.kwargs:
            weight, offset = nodes.before_upcast(fp32), float(number)
    if not (nodes.is_input(weight) and value(weight).dtype == torch.bfloat16 and value(weight).is_contiguous()):
        raise Unfit("a norm's weight is not a bf16 parameter")
    if value(weight).shape != value(given["x"]).shape[-1:] or not isinstance(eps, float):
        raise Unfit("a norm's weight is not one row, or its epsilon is not a constant")
    return Norm(given["x"], residual, weight, offset, eps)


def giver(node: Node) -> Node | None:
    """The norm whose result this is."""
    if name(node) == RMS_NORM:
        return node
    whole, index = operands(node, "getitem") or (None, None)
    return whole if name(whole) == ADD_RMS_NORM and index == 0 else None


def fuse(node: Node, *, vllm_fuses_all_reduces: bool) -> str | None:
    """Takes a norm that feeds our GEMM or follows it. Any other is no concern of ours."""
    out, summed = (node, None) if name(node) == RMS_NORM else (nodes.item(node, 0), nodes.item(node, 1))
    if out is None:
        return None
    x, n = nodes.bound(node)["x"], value(out).shape[-1]
    readers = list(nodes.readers(out))
    scalings = {each: scaling for each in readers if (scaling := _scaling_of(each, n))}
    scaling = next(iter(scalings.values()), None)  # the quantisers of any other read the result in bf16
    taken = [each for each in scalings if scalings[each] == scaling]
    if vllm_fuses_all_reduces and _is_reduced(node):
        raise Unfit("a norm follows an all-reduce, with which vLLM fuses it")
    terms = _terms_of(x, node) if name(node) == RMS_NORM else ()
    if not (taken or any(map(_follows_gemm, terms)) or (value(x).dim() == 2 and _follows_gemm(x))):
        return None
    norm = read(node)
    if terms:
        summed, (x, other) = x, terms
        norm = norm._replace(residual=other)
    for quantizer in taken:
        nodes.check_quiet([node], quantizer)
    rows = nodes.as_rows(node, x, n)
    residual = None if norm.residual is None else nodes.as_rows(node, norm.residual, n)
    if n > MAX_WIDTH or not fits_rows(value(rows), None if residual is None else value(residual)):
        raise Unfit(f"a norm's rows are not aligned bf16 in whole blocks, up to {MAX_WIDTH:,} wide")

    write_bf16, quantize = len(readers) > len(taken), bool(taken)
    if scaling and scaling.rowwise:
        outputs = nodes.add_outputs(
            node, rowwise.norm_op, rows, residual, norm.weight, scaling.scale, norm.eps, norm.offset, write_bf16
        )
    elif norm.offset or (write_bf16 and quantize):
        arguments = rows, residual, norm.weight, norm.eps, norm.offset, write_bf16, quantize
        outputs = nodes.add_outputs(node, fused.norm_op, *arguments)
    else:
        op = Form(False, residual is not None, quantize).op
        outputs = nodes.add_outputs(node, custom_ops.norm, rows, residual, norm.weight, None, op, norm.eps, 0)
    for old, new in (out if write_bf16 else None, outputs[0]), (summed, outputs[-1]):
        if old is not None:
            old.replace_all_uses_with(new if rows is x else nodes.add(node, "view_as", new, x))
    for quantizer in taken:
        nodes.replace_outputs(quantizer, outputs[write_bf16 : write_bf16 + scalings[quantizer].outputs])
    for old in summed, out, node:
        if old is not None:
            nodes.erase(old)
    return f"{'add + ' * (residual is not None)}norm{' + quantise' * quantize}"


def _scaling_of(node: Node, n: int) -> Scaling | None:
    """Of a quantiser that the norm can take along. The norm reads a static scale before the kernel in front ends."""
    if (found := quantizers.read(node)) is None:
        return None
    x, scaling = found
    is_known = scaling.scale is None or (scaling.scale.op == "placeholder" and nodes.is_input(scaling.scale))
    return scaling if is_known and value(x).dim() == 2 and value(x).shape[1] == n else None


def _is_reduced(node: Node) -> bool:
    inputs = [source(each) for each in node.all_input_nodes]
    terms = [source(term) for each in inputs for term in operands(each, "add")]
    return ALL_REDUCE in map(name, inputs + terms)


def _terms_of(x: Node, node: Node) -> tuple[Node, ...]:
    """If x is a sum that the norm can compute in its place. Models that transformers defines add apart."""
    terms = operands(x, "add")
    if not terms or x.kwargs or any(user < node for user in x.users):
        return ()
    forms = {(str(value(each).shape), value(each).dtype) if isinstance(each, Node) else None for each in (x, *terms)}
    try:
        nodes.check_quiet([x], node)
    except Unfit:
        return ()
    return terms if len(forms) == 1 else ()


def _follows_gemm(x: Node) -> bool:
    while name(x := source(x)) in ("getitem", "split", "chunk"):
        x = operands(x, name(x))[0]
    return name(x) in nodes.GEMMS or name(x) == ALL_REDUCE
