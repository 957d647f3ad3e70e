"""Rewrites the graph that Dynamo has traced, just before vLLM cuts it into pieces.

There the norms and rotations are still whole ops, and the cache write is still beside them. Every pass of vLLM's own
comes later, and finds what this one has left. Each rewrite adds its nodes before it takes any away, so a graph stays
whole if one fails.
"""

import functools
import logging
from typing import Any

from torch import fx
from vllm.compilation import backends

from tilebook.client.engines.report import Report
from tilebook.client.engines.vllm.fusion.graph import gates, mlps, nodes, norms, quantizers, rotation

# The rotation comes first, since it takes the norms of its heads along.
_REWRITES = (
    ({rotation.CACHE_WRITE}, rotation.fuse),
    (norms.OPS, norms.fuse),
    (quantizers.OPS, gates.fuse),
    ({quantizers.BY_BLOCK}, mlps.fuse),
)


@functools.cache
def install(log: logging.Logger) -> None:
    split = backends.split_graph

    @functools.wraps(split)
    def fuse_and_split(graph: fx.GraphModule, splitting_ops: list[str]) -> Any:
        if any(nodes.name(node) in nodes.GEMMS for node in graph.graph.nodes):
            try:
                log.info("Tilebook fuses in the compiled graph: %s", fuse(graph))
            except Exception as error:
                log.warning("Tilebook fuses nothing in a graph that it cannot read: %r", error)
            graph.recompile()
        if rotation.CACHE_WRITE in splitting_ops:
            splitting_ops = [*splitting_ops, rotation.OURS]
        return split(graph, splitting_ops)

    backends.split_graph = fuse_and_split


def fuse(module: fx.GraphModule) -> Report:
    graph, report = module.graph, Report()
    nodes.tidy(graph)
    for ops, rewrite in _REWRITES:
        for node in [node for node in graph.nodes if nodes.name(node) in ops]:
            try:
                if kind := rewrite(node):
                    report.taken[node.name] = kind
            except nodes.Unfit as reason:
                report.left[node.name] = str(reason)
            except Exception as error:  # an op of another vLLM or torch may take other arguments
                report.left[node.name] = f"{nodes.name(node)} was not understood: {error!r}"
    return report
