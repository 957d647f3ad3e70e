"""Rewrites the graph that Dynamo has traced, just before vLLM cuts it into pieces.

There the norms and RoPE are still whole ops, and the cache write is still beside them. vLLM's `inductor_passes`
run on each piece, and so cannot see those together. Every pass of vLLM's own comes later, and finds what this one has
left. Each rewrite adds its nodes before it takes any away, so a graph stays whole if one fails.
"""

import functools
import hashlib
from pathlib import Path
from typing import Any

from torch import fx

from tilebook.client.engines import plugin
from tilebook.client.engines.report import Report
from tilebook.client.engines.vllm import api, log, status
from tilebook.client.engines.vllm.fusion.graph import gates, mlps, nodes, norms, quantizers, rope, runs


@functools.cache
def install() -> None:
    """While the first model loads, which is when vLLM's config can be had."""
    split, config = api.split_graph, api.get_config()
    vllm_fuses_all_reduces = bool(config.compilation_config.pass_config.fuse_allreduce_rms)
    key = hashlib.sha256(f"{api.cache_hashes(config)[:2]} {config.parallel_config.rank}".encode()).hexdigest()
    status.graph_file = Path(api.envs.VLLM_CACHE_ROOT, "torch_compile_cache", "tilebook", f"{key}.json")

    @functools.wraps(split)
    def fuse_and_split(graph: fx.GraphModule, splitting_ops: list[str]) -> Any:
        if any(nodes.name(node) in nodes.GEMMS for node in graph.graph.nodes):
            try:
                report = fuse(graph, vllm_fuses_all_reduces=vllm_fuses_all_reduces)
            except Exception as error:
                plugin.lose(log, "fusion", f"it cannot read the graph ({error!r})")
            else:
                log.debug("Tilebook fuses in the compiled graph: %s", report)
                status.add_graph(report)
                if not any(each.taken for each in status.graphs()):
                    plugin.lose(log, "fusion", f"nothing in the graph fits, and it leaves {report.left_text()}")
            graph.recompile()
        if api.CACHE_WRITE in splitting_ops:
            splitting_ops = [*splitting_ops, rope.OURS]
        return split(graph, splitting_ops)

    api.replace("split_graph", fuse_and_split)


def fuse(module: fx.GraphModule, *, vllm_fuses_all_reduces: bool) -> Report:
    graph, report = module.graph, Report()
    nodes.tidy(graph)
    # RoPE comes first, since it takes the norms of its heads along.
    rewrites = (
        ({api.CACHE_WRITE}, rope.fuse),
        (norms.OPS, functools.partial(norms.fuse, vllm_fuses_all_reduces=vllm_fuses_all_reduces)),
        (quantizers.OPS, gates.fuse),
        ({quantizers.BY_BLOCK}, mlps.fuse),
    )
    for ops, rewrite in rewrites:
        for node in [node for node in graph.nodes if nodes.name(node) in ops]:
            try:
                if kind := rewrite(node):
                    report.taken[node.name] = kind
            except nodes.Unfit as reason:
                report.left[node.name] = str(reason)
            except Exception as error:  # an op of another vLLM or torch may take other arguments
                report.left[node.name] = f"{nodes.name(node)} was not understood: {error!r}"
    runs.join(graph)
    return report
