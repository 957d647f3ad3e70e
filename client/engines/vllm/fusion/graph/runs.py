"""Puts one op in the place of each run of our ops that no other kernel interrupts."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, fx
from torch.fx import Node

from tilebook.client.engines.vllm.fusion.graph import nodes
from tilebook.client.engines.vllm.fusion.graph.nodes import name, value
from tilebook.client.runtime import custom_ops, runs


def join(graph: fx.Graph) -> None:
    """After all other rewrites, which look for the single ops."""
    for node in filter(_can_join, graph.nodes):
        for given in node.all_input_nodes:
            if _layout_of(origin := nodes.source(given)) == _layout_of(given):
                node.replace_input_with(given, origin)
    nodes.tidy(graph)
    found: list[list[Node]] = [[]]
    for node in graph.nodes:
        if _can_join(node):
            found[-1].append(node)
        elif not (_only_names_an_input(node) or (name(node) == "getitem" and node.args[0] in found[-1])):
            found.append([])
    for run in found:
        if len(run) > 1:
            _replace(run)


def _can_join(node: Node) -> bool:
    """Whether it is an op of ours that writes none of its arguments, and whose options can be written as text."""
    space, _, op = name(node).partition("::")
    if space != "tilebook" or op not in custom_ops.REAL or getattr(torch.ops.tilebook, op).default._schema.is_mutable:
        return False
    return (isinstance(value(node), Tensor) or all(name(user) == "getitem" for user in node.users)) and all(
        isinstance(value(each), Tensor) if isinstance(each, Node) else isinstance(each, int | float | str | None)
        for each in nodes.bound(node).values()
    )


def _only_names_an_input(node: Node) -> bool:
    """As `weight.data` does."""
    return node.op == "placeholder" or (name(node) == "_get_data_attr" and node.all_input_nodes[0].op == "placeholder")


def _layout_of(node: Node) -> str:
    """As text, since comparing symbolic sizes would tie the graph to their values."""
    return f"{value(node).shape} {value(node).stride()}"


def _replace(run: Sequence[Node]) -> None:
    items = [user for node in run if not isinstance(value(node), Tensor) for user in node.users]
    inside = {*run, *items}
    inputs = list(dict.fromkeys(each for node in run for each in node.all_input_nodes if each not in inside))
    numbers, count, steps = {node: number for number, node in enumerate(inputs)}, len(inputs), []
    for node in run:
        arguments: list[Any] = [
            [numbers[each]] if isinstance(each, Node) else each for each in nodes.bound(node).values()
        ]
        steps.append((name(node).partition("::")[2], arguments))
        if isinstance(value(node), Tensor):
            numbers[node], count = count, count + 1
        else:
            places = range(count, count := count + len(value(node)))
            numbers |= {user: places[user.args[1]] for user in node.users}  # type: ignore[index]
    used = [node for node in numbers if node in inside and not inside.issuperset(node.users)]
    outputs = list(dict.fromkeys(numbers[node] for node in used))
    made = nodes.add_outputs(run[-1], runs.op, inputs, str(runs.Program(steps, outputs)))
    for node in used:
        node.replace_all_uses_with(made[outputs.index(numbers[node])], lambda user: user not in inside)
    for node in sorted(inside, reverse=True):
        node.graph.erase_node(node)
