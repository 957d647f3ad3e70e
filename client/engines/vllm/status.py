"""What the plug-in has taken and left in this process, over all its models."""

import json
from collections import defaultdict
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tilebook.client.engines.report import Report
from tilebook.client.engines.vllm import log, parts
from tilebook.client.runtime import session
from tilebook.kernels.runtime.cubins import keep_file

reports: dict[str, Report] = defaultdict(Report)
"""By part."""
models: list[str] = []
"""The name of each model that has been loaded."""
graph_file: Path | None = None
"""Keeps what the graph pass did, for the starts that take their graph from vLLM's compile cache."""

_graphs: list[Report] = []


def leave(part: str, name: str, reason: str) -> None:
    """For a layer that goes back to vLLM after the start's line was logged."""
    if reason not in reports[part].left.values():
        log.info("Tilebook leaves %s and the layers like it: %s", name, reason)
    reports[part].taken.pop(name, None)
    reports[part].left[name] = reason


def add_graph(report: Report) -> None:
    _graphs.append(report)
    if graph_file:
        keep_file(graph_file, json.dumps([asdict(each) for each in _graphs]).encode())


def graphs() -> list[Report]:
    if graph_file and not _graphs:
        with suppress(OSError, ValueError):
            return [Report(**each) for each in json.loads(graph_file.read_bytes())]
    return _graphs


def of_worker(worker: Any) -> dict[str, Any]:
    """What `metrics` asks each worker for."""
    layers = {}
    for part in parts.layers:
        found = [reports[part], *(graphs() if part == "fusion" else ())]
        layers[part] = {state: sum(len(getattr(each, state)) for each in found) for state in ("taken", "left")}
    return {
        "models": models,
        "book": (models and session.status().book_id) or "none",
        "stage": worker.parallel_config.rank // worker.parallel_config.tensor_parallel_size,
        "layers": layers,
    }
