"""Rewrites the graph that Dynamo has traced, just before vLLM cuts it into pieces.

There the norms and RoPE are still whole ops, and the cache write is still beside them. vLLM's `inductor_passes`
run on each piece, and so cannot see those together. Every pass of vLLM's own comes later, and finds what this one has
left. Each rewrite adds its nodes before it takes any away, so a graph stays whole if one fails.

Norms behind an all-reduce wait for vLLM's pass that fuses the two. That covers only small batches, and each range of
batch sizes is compiled on its own, so a last pass of ours takes those that are left in a range.
"""

import functools
import hashlib
from collections.abc import Callable, Container, Iterable
from pathlib import Path
from typing import Any

from torch import fx

from tilebook.client.engines import plugin
from tilebook.client.engines.report import Report
from tilebook.client.engines.vllm import api, log, status
from tilebook.client.engines.vllm.fusion.graph import decode, gates, mlps, nodes, norms, rope, runs, steps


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
    if vllm_fuses_all_reduces:
        configure, code = api.PostGradPassManager.configure, api.envs.environment_variables["VLLM_TILEBOOK"]()

        def configure_with_ours(manager: Any, *arguments: Any) -> None:
            configure(manager, *arguments)
            manager.add(api.CallableInductorPass(_fuse_left_norms, uuid=code))

        api.PostGradPassManager.configure = configure_with_ours


def fuse(module: fx.GraphModule, *, vllm_fuses_all_reduces: bool) -> Report:
    # RoPE comes first, since it takes the norms of its heads along.
    rewrites = (
        ({api.CACHE_WRITE}, rope.fuse),
        (norms.OPS, functools.partial(norms.fuse, leave_reduced=vllm_fuses_all_reduces)),
        ({steps.OP, nodes.BF16_LINEAR}, gates.fuse),
        ({steps.OP}, mlps.fuse),
        ({steps.OP}, decode.fuse),
    )
    report = _rewrite(module.graph, rewrites)
    if not vllm_fuses_all_reduces:  # or the last pass would not find the quantisers behind the norms
        runs.join(module.graph)
        decode.mark_runs(module.graph)
    return report


def _fuse_left_norms(graph: fx.Graph) -> None:
    try:
        log.debug("Tilebook fuses behind vLLM's passes: %s", _rewrite(graph, [(norms.OPS, norms.fuse)]))
        runs.join(graph)
        decode.mark_runs(graph)
    except Exception as error:
        plugin.lose(log, "fusion", f"it cannot read the graph behind vLLM's passes ({error!r})")


def _rewrite(graph: fx.Graph, rewrites: Iterable[tuple[Container[str], Callable[[fx.Node], str | None]]]) -> Report:
    report = Report()
    nodes.tidy(graph)
    for ops, rewrite in rewrites:
        for node in [node for node in graph.nodes if nodes.name(node) in ops]:
            try:
                if not node._erased and (kind := rewrite(node)):
                    report.taken[node.name] = kind
            except nodes.Unfit as reason:
                report.left[node.name] = str(reason)
            except Exception as error:  # an op of another vLLM or torch may take other arguments
                report.left[node.name] = f"{nodes.name(node)} was not understood: {error!r}"
    return report
