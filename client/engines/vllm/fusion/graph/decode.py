"""Lets decode attention do the work of the block quantiser behind it.

Which kernel attends is known only when a step runs. So the quantiser stays at the head of its run of ops, and the run
starts one op later when our kernel has left it the fp8 form. Any other step runs as it would without this.
"""

import functools
import json
from typing import Any

from torch import Tensor, fx
from torch.fx import Node

from tilebook.client.engines.vllm import api, parts, status
from tilebook.client.engines.vllm.fusion.graph import nodes, steps
from tilebook.client.engines.vllm.fusion.graph.nodes import name, value
from tilebook.client.runtime import custom_ops, runs
from tilebook.kernels.rows.steps import BLOCK

_QUANTIZE = "quantize_attention"


def fuse(quantizer: Node) -> str | None:
    found = steps.quantizer(quantizer)
    if found is None or found.scaling != BLOCK or name(out := nodes.source(found.x)) != "empty":
        return None
    writers = [each for each in nodes.readers(out) if nodes.writes(each)]
    if list(map(name, writers)) != [api.ATTENTION] or nodes.source(nodes.bound(writers[0])["output"]) is not out:
        return None
    _, heads, size = value(nodes.bound(writers[0])["output"]).shape
    if not _all_attention_is_ours() or tuple(value(found.x).shape[1:]) != (heads * size,):
        return None
    nodes.check_quiet(writers, quantizer, own=writers)
    nodes.replace_outputs(quantizer, nodes.add_outputs(quantizer, _quantize_op, found.x))
    return "attention + quantise"


def mark_runs(graph: fx.Graph) -> None:
    """Once they have been joined."""
    for node in graph.find_nodes(op="call_function", target=runs.op):
        if runs.Program(*json.loads(nodes.bound(node)["program"])).steps[0][0] == _QUANTIZE:
            node.target = _run_op


def _all_attention_is_ours() -> bool:
    """The op names no layer, so that layers share their compiled pieces. It takes what the latest one has left."""
    if parts.off_reason("attention") or status.reports["attention"].left:
        return False
    return all(decoder.sees_every_step for decoder in _attention().decoders.values())


def _run(inputs: list[Tensor], program: str) -> Any:
    quantized = _attention().take_quantized()
    return custom_ops.REAL["run"]([*inputs, *quantized], _tail_of(program) if quantized else program)


@functools.cache
def _tail_of(text: str) -> str:
    """The first op's outputs keep their numbers when they follow the inputs."""
    program = runs.Program(*json.loads(text))
    return str(program._replace(steps=program.steps[1:]))


@functools.cache
def _attention() -> Any:
    from tilebook.client.engines.vllm import attention  # a part of its own, which may not load

    return attention


_quantize_op = custom_ops.define(
    f"{_QUANTIZE}(Tensor x) -> Tensor[]",
    lambda x: custom_ops.REAL["step"](x, "quantize"),
    lambda x: custom_ops.fake_quantize(x, False),
)
_run_op = custom_ops.define("run_after_attention(Tensor[] inputs, str program) -> Tensor[]", _run, runs.op)
