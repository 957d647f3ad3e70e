"""Matches an RMSNorm, with the add in front of it."""

import torch
from torch.fx import Node

from tilebook.client.engines.vllm.api import ADD_RMS_NORM, ALL_REDUCE, RMS_NORM
from tilebook.client.engines.vllm.fusion.graph import nodes, steps
from tilebook.client.engines.vllm.fusion.graph.nodes import Unfit, name, operands, source, value
from tilebook.client.engines.vllm.fusion.graph.steps import Match
from tilebook.kernels.rows.steps import Step

OPS = frozenset({RMS_NORM, ADD_RMS_NORM})


def fuse(node: Node, *, leave_reduced: bool = False) -> str | None:
    """Takes a norm that feeds our GEMM or follows a kernel of ours. Any other is no concern of ours."""
    result, x = node if name(node) == RMS_NORM else nodes.item(node, 0), nodes.bound(node)["x"]
    if result is None:
        return None
    if leave_reduced and _is_reduced(node):
        raise Unfit("a norm follows an all-reduce, and is ours only in batches too large for vLLM to fuse the two")
    terms = _terms_of(x, node) if result is node else ()
    if not (steps.feeds_gemm(result) or any(map(_follows_ours, terms)) or (value(x).dim() == 2 and _follows_ours(x))):
        return None
    match = read(node, result)
    if terms:
        match = match._replace(step=match.step._replace(add=True), x=terms[0], other=terms[1], summed=x)
    return steps.fuse(match)


def read(node: Node, result: Node) -> Match:
    given = nodes.bound(node)
    if given["variance_size"] is not None:
        raise Unfit("a norm's variance is over a part of its rows")
    x, residual, weight, eps = given["x"], given.get("x_residual"), given["weight"], given["epsilon"]
    step, n = Step(add=residual is not None, norm="rmsnorm"), value(x).shape[-1]
    match operands(weight, "add"):
        case (Node() as fp32, 1) if value(fp32).dtype == torch.float32 and not weight.kwargs:
            weight, step = nodes.before_upcast(fp32), step._replace(offset=True)
    if not (nodes.is_input(weight) and value(weight).dtype == torch.bfloat16 and value(weight).is_contiguous()):
        raise Unfit("a norm's weight is not a bf16 parameter")
    if value(weight).shape != (n,) or not isinstance(eps, float):
        raise Unfit("a norm's weight is not one row, or its epsilon is not a constant")
    return Match(step, n, node, result, [node], x, residual, weight, eps, nodes.item(node, 1) if step.add else None)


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


def _follows_ours(x: Node) -> bool:
    while name(x := source(x)) in ("getitem", "split", "chunk"):
        x = operands(x, name(x))[0]
    return name(x) in (*nodes.GEMMS, steps.OP, ALL_REDUCE)
