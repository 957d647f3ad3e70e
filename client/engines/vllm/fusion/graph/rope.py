"""Makes one kernel of the query's and key's norms, RoPE, the query's quantiser and the cache write."""

from typing import Any

import torch
from torch.fx import Node

from tilebook.client.engines.layouts import is_aligned
from tilebook.client.engines.vllm.api import ATTENTION, RMS_NORM, STATIC_QUANTIZER
from tilebook.client.engines.vllm.fusion.attention import rope_and_cache
from tilebook.client.engines.vllm.fusion.graph import nodes, norms, rope_patterns
from tilebook.client.engines.vllm.fusion.graph.nodes import Unfit, name, operands, source, value
from tilebook.client.engines.vllm.fusion.graph.steps import Match
from tilebook.kernels.rows.quantize_config import FP8_MAX

OURS = "tilebook::rope_and_cache"


def fuse(write: Node) -> str:
    written, attention = nodes.bound(write), next(iter(write.users), None)
    if attention is None or name(attention) != ATTENTION:
        raise Unfit("a cache write is not followed by vLLM's plain attention")
    query, key, v = nodes.bound(attention)["query"], written["key"], written["value"]
    rotated_query, q_scale, own = _before_quantizer(query)
    head = value(key).shape[-1]
    rope = rope_patterns.read(rotated_query, source(key), head)
    if {*nodes.readers(rotated_query), *nodes.readers(source(key))} - {write, attention, *own}:
        raise Unfit("RoPE's queries or keys are also read elsewhere")

    inputs, first, eps, offset = rope.inputs, rope.readers, 0.0, 0.0
    weights: list[Node | None] = [None, None]
    found = [norm for each in inputs if (norm := _norm_of(each, rope.readers, head))]
    if len(found) == 2 and len(settings := {(norm.eps, float(norm.step.offset)) for norm in found}) == 1:
        inputs, weights = [norm.x for norm in found], [norm.weight for norm in found]
        first, (eps, offset) = [norm.maker for norm in found], settings.pop()
    nodes.check_quiet(first, write, own)

    q, k = (nodes.reshape(write, x, -1, *value(like).shape[1:]) for x, like in zip(inputs, (query, key), strict=True))
    if not all(is_aligned(value(each)) for each in (q, k, v)):
        raise Unfit("queries, keys or values are not aligned bf16")
    dense = torch.contiguous_format
    q_out = nodes.add(write, torch.empty_like, q, dtype=value(query).dtype, memory_format=dense)
    k_out = nodes.add(write, torch.empty_like, k, memory_format=dense)
    tensors = q, k, v, *weights, rope.positions, rope.table, rope.sines, q_out, k_out, q_scale
    ours = nodes.add(write, rope_and_cache, *tensors, eps, offset, rope.neox, written["layer_name"])

    for old, new in (query, q_out), (key, k_out), (write, ours):
        attention.replace_input_with(old, new)
    for old in write, query, *own:
        nodes.erase(old)
    return f"{'head norms + ' * (weights[0] is not None)}RoPE + cache write"


def _before_quantizer(query: Node) -> tuple[Any, Node | None, list[Node]]:
    """For an fp8 cache vLLM may quantise the query. Gives what it was before, the scale, and the node that reads it."""
    made = source(query)
    if value(query).dtype != torch.float8_e4m3fn:
        return made, None, []
    if kernel := next((each for each in made.users if name(each) == STATIC_QUANTIZER), None):
        _, before, scale, *_ = operands(kernel, STATIC_QUANTIZER)
        reader, known = kernel, len(list(nodes.readers(made))) == 2  # the other is attention
    else:  # in plain torch, while `quant_fp8` is not among vLLM's custom ops
        clamped = (operands(made, "to") or (None,))[0]
        product, *limits = operands(clamped, "clamp") or (None,)
        reader, inverse = operands(product, "mul") or (None, None)
        (scale,) = operands(inverse, "reciprocal") or (None,)
        before, known = nodes.before_upcast(reader), limits == [-FP8_MAX, FP8_MAX] and list(reader.users) == [product]
    scale = source(scale)
    if not (known and nodes.is_input(scale) and (value(scale).numel(), value(scale).dtype) == (1, torch.float32)):
        raise Unfit("a query is not quantised with one fp32 scale")
    return source(before), scale, [reader]


def _norm_of(x: Node, rope_nodes: list[Node], head: int) -> Match | None:
    """The norm over each head that x comes from, if the RoPE kernel can take it along."""
    node = source(x)
    if name(node) != RMS_NORM or value(node).shape[-1] != head or set(nodes.readers(node)) - set(rope_nodes):
        return None
    try:
        return norms.read(node, node)
    except Unfit:
        return None
