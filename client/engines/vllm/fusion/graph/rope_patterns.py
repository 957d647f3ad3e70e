"""Recognises RoPE on queries and keys: vLLM's own op, or the formula of a model that transformers defines."""

from typing import Any, NamedTuple

import torch
from torch.fx import Node

from tilebook.client.engines.vllm.api import ROPE
from tilebook.client.engines.vllm.fusion.graph import nodes
from tilebook.client.engines.vllm.fusion.graph.nodes import Unfit, name, operands, value
from tilebook.kernels.attention.rope_config import Rope


class RopeMatch(NamedTuple):
    inputs: list[Node]
    """The queries and the keys, before it."""
    readers: list[Node]
    """The nodes that read those."""
    neox: bool
    positions: Node | None
    table: Node
    sines: Node | None = None


def read(query: Any, key: Any, head: int) -> RopeMatch:
    op, index = operands(key, "getitem") or (None, None)
    is_op = name(op) == ROPE and index == 1
    rope = _of_op(op, query, head) if is_op else _of_formula(query, key, head)
    table = value(rope.table)
    if table.dtype not in (torch.bfloat16, torch.float32):
        raise Unfit(f"RoPE's table is {table.dtype}, not bf16 or fp32")
    if reason := Rope(head, q_heads=1, kv_heads=1, rotary=table.shape[-1]).unsupported_reason():
        raise Unfit(reason)
    return rope


def _of_op(op: Node, query: Any, head: int) -> RopeMatch:
    if operands(query, "getitem") != (op, 0):
        raise Unfit("a query changes between RoPE and attention")
    given = nodes.bound(op)
    positions, table = given["positions"], given["cos_sin_cache"]
    if not all(nodes.is_input(each) and value(each).is_contiguous() for each in (positions, table)):
        raise Unfit("RoPE's positions or angles are computed in the graph")
    if (value(positions).dim(), value(positions).dtype, given["head_size"]) != (1, torch.int64, head):
        raise Unfit("RoPE's positions are not one int64 for each token, or its heads are not attention's")
    return RopeMatch([given["query"], given["key"]], [op], given["is_neox"], positions, table)


def _of_formula(query: Any, key: Any, head: int) -> RopeMatch:
    q, k = _formula(query, head), _formula(key, head)
    if q is None or k is None or q[1:] != k[1:]:
        raise Unfit("an attention layer's queries and keys do not come straight from plain RoPE")
    (by_head, cos, sin), other = q, k[0]
    inputs = [_across(by_head), _across(other)]
    wanted = str((1, value(inputs[0]).shape[1], head)), torch.bfloat16
    if any((str(tuple(value(each).shape)), value(each).dtype) != wanted for each in (cos, sin)):
        raise Unfit("RoPE's angles are not bf16, one for each token and element")
    return RopeMatch(inputs, [by_head, other], True, None, cos, sin)


def _formula(result: Any, head: int) -> tuple[Node, Node, Node] | None:
    """x, cos and sin of `x * cos + cat((-x[..., half:], x[..., :half])) * sin`, where x is [1, heads, tokens, head]."""
    total = _across(result)
    straight, crossed = operands(total, "add") or (None, None)
    x, cos = operands(straight, "mul") or (None, None)
    swapped, sin = operands(crossed, "mul") or (None, None)
    joined = operands(swapped, "cat")
    if len(joined) != 1 or len(joined[0]) != 2 or swapped.kwargs != {"dim": -1} or total.kwargs or not _across(x):
        return None
    (upper,), lower = operands(joined[0][0], "neg") or (None,), joined[0][1]
    halves = [(x, (..., slice(head // 2, None))), (x, (..., slice(None, head // 2)))]
    angles = [operands(each, "unsqueeze") for each in (cos, sin)]
    if [operands(each, "getitem") for each in (upper, lower)] != halves or any(each[1:] != (1,) for each in angles):
        return None
    shape = value(x).shape
    return (x, angles[0][0], angles[1][0]) if len(shape) == 4 and (str(shape[0]), shape[3]) == ("1", head) else None


def _across(node: Any) -> Any:
    """The tensor whose tokens and heads the node has swapped, or None."""
    tensor, *axes = operands(node, "transpose") or (None,)
    return tensor if axes == [1, 2] else None
