"""Puts our version, the book and the counts of layers on vLLM's own /metrics.

The API server asks the workers once, when they have warmed up. vLLM's entry point for stat loggers cannot reach the
workers, and would switch statistics on in every server that has Tilebook installed.
"""

from collections import Counter
from typing import Any

from prometheus_client import Gauge

from tilebook.client.engines import plugin
from tilebook.client.engines.vllm import api, log, parts
from tilebook.version import __version__


def install() -> None:
    """In the API server."""
    finish = api.finish_app_state

    async def finish_and_export(engine_client: Any, state: Any, args: Any) -> None:
        await finish(engine_client, state, args)
        try:
            ranks = await engine_client.collective_rpc("tilebook_status")
        except Exception as error:  # the workers may run on hosts where the plug-in is off
            plugin.require(plugin.PLUGIN, reason := f"the workers do not report on it ({error})")
            plugin.lose(log, "metrics", reason)
            return
        if not all(rank["models"] for rank in ranks):
            plugin.require(plugin.PLUGIN, "vLLM has loaded the model in a way that the plug-in does not see")
        for part in "linears", "experts", "routing":  # some are left only as the model warms up
            is_idle = not any(rank["layers"][part]["taken"] for rank in ranks)
            plugin.require(part, "it has left every layer since the model was loaded" if is_idle else None)
        _export(ranks)

    api.replace("finish_app_state", finish_and_export)


def _export(ranks: list[dict[str, Any]]) -> None:
    # With several API servers, each reports the same.
    info = Gauge("tilebook_info", "Tilebook's version and book.", ["version", "book"], multiprocess_mode="max")
    layers = Gauge("tilebook_layers", "Layers taken and left by each part.", ["part", "state"], multiprocess_mode="max")
    for book in {rank["book"] for rank in ranks}:
        info.labels(__version__, book).set(1)
    stages = {rank["stage"]: rank["layers"] for rank in ranks}.values()  # the ranks of a stage hold the same layers
    for part in parts.layers:
        counts = sum((Counter(stage[part]) for stage in stages), Counter[str]())
        for state in "taken", "left":
            layers.labels(part, state).set(counts[state])
