"""Puts one `Step` in the place of a matched norm or gate, and of the quantisers behind it."""

from typing import NamedTuple

from torch.fx import Node

from tilebook.client.engines.layouts import fits_rows
from tilebook.client.engines.vllm.fusion.graph import nodes
from tilebook.client.engines.vllm.fusion.graph.nodes import Unfit, name, value
from tilebook.client.runtime import custom_ops
from tilebook.kernels.rows.steps import STATIC, STEPS, Step

OP = "tilebook::step"


class Quantizer(NamedTuple):
    x: Node
    scaling: str
    scale: Node | None
    """A static one."""


class Match(NamedTuple):
    step: Step
    """Without what comes after it, which follows from the readers of its result."""
    n: int
    maker: Node
    """The last node of the match, in front of which ours goes."""
    result: Node
    reads: list[Node]
    """The nodes that read its inputs."""
    x: Node
    other: Node | None = None
    weight: Node | None = None
    eps: float = 0.0
    summed: Node | None = None


def step_at(node: Node) -> Step | None:
    return STEPS[nodes.bound(node)["name"]] if name(node) == OP else None


def quantizer(node: Node) -> Quantizer | None:
    """If the node is one that has nothing in front of it yet."""
    if (step := step_at(node)) is None or step != Step(quantize=step.quantize):
        return None
    given = nodes.bound(node)
    return Quantizer(given["x"], step.quantize, given["scale"])


def feeds_gemm(result: Node) -> bool:
    return any(quantizer(each) or name(each) == nodes.BF16_LINEAR for each in nodes.readers(result))


def fuse(match: Match) -> str:
    maker, n = match.maker, match.n
    readers = [each for each in nodes.readers(match.result) if each is not maker]
    found = {each: (q.scaling, q.scale) for each in readers if (q := quantizer(each)) and _can_join(q, n)}
    scaling, scale = next(iter(found.values()), ("", None))  # the quantisers of any other read the result in bf16
    step = match.step.then(scaling, keep=any(found.get(each) != (scaling, scale) for each in readers))
    taken = [each for each in found if found[each] == (step.quantize, scale)]
    for last in maker, *taken:
        nodes.check_quiet(match.reads, last, own=[maker])
    x = nodes.as_rows(maker, match.x, n << step.packed)
    other = None if match.other is None else nodes.as_rows(maker, match.other, n)
    if (
        not fits_rows(step, value(x), None if other is None else value(other))
        or value(match.result).dtype != value(x).dtype
    ):
        raise Unfit(f"the rows of {step.name} are not aligned bf16, or have a width that it does not take")

    scale = scale if step.quantize == STATIC else None
    outputs = nodes.add_outputs(maker, custom_ops.step, x, step.name, other, match.weight, scale, match.eps)
    pairs = (match.result if step.writes_float else None, outputs[0]), (match.summed, outputs[-1])
    replacements = {old: nodes.shaped_like(maker, new, old) for old, new in pairs if old is not None}
    for old, new in replacements.items():
        old.replace_all_uses_with(new)
    for each in taken:
        nodes.replace_outputs(each, outputs[step.keep : len(outputs) - step.add])
    for old in *replacements, match.result, maker:
        nodes.erase(old)
    return step.name


def _can_join(found: Quantizer, n: int) -> bool:
    """A norm reads a static scale before the kernel in front ends."""
    is_constant = found.scale is None or (found.scale.op == "placeholder" and nodes.is_input(found.scale))
    return is_constant and value(found.x).dim() == 2 and value(found.x).shape[1] == n
