"""A request for a job, as the problems that it asks for and the way to queue them."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from tilebook.kernels.sizes import ceil_div
from tilebook.service.jobs.schemas import JobPriority, JobRequest, SkippedLayer
from tilebook.tuner.books.grids import TOKENS
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.jobs.request import problems_of
from tilebook.tuner.plans import Layer, Left, Plan

_MOST_BATCHES = 128
_MODEL_NAME = re.compile(r"[\w./-]{1,80}")


@dataclass(frozen=True)
class JobSpec:
    problems: list[Problem]
    """Checked, and each once."""
    force: bool
    for_model: bool
    name: str | None
    priority: JobPriority
    skipped: list[SkippedLayer] = field(default_factory=list)
    layers: list[dict[str, Any]] = field(default_factory=list)
    """Of a model, each with some of the fields of a `PlanLayer`, and perhaps its `calls` and `rows`."""
    summary: str | None = None
    notes: Sequence[str] = ()
    share: float | None = None


def make_spec(request: JobRequest, *, preview: bool = False) -> JobSpec:
    shapes = [vars(shape) for shape in request.shapes] if request.shapes else None
    asked = problems_of({**vars(request), "shapes": shapes}, preview=preview)
    skipped = [SkippedLayer(name=layer.name, reason=layer.reason) for layer in asked.skipped]
    layers = [asdict(layer) | _usage(layer, asked.plan, request.m or TOKENS) for layer in asked.layers]
    return JobSpec(
        asked.problems,
        force=request.force,
        for_model=asked.for_model,
        name=request.name,
        priority=request.priority,
        skipped=skipped,
        layers=layers,
        summary=_summary(request, asked.problems),
        notes=asked.plan.notes if asked.plan else (),
        share=asked.plan.share if asked.plan else None,
    )


def _summary(request: JobRequest, problems: Sequence[Problem]) -> str:
    gpus = " and ".join(dict.fromkeys(problem.gpu.removeprefix("NVIDIA ") for problem in problems))
    if request.model is None:
        others = len(problems) - 1
        return f"{problems[0]} and {others:,} more, on {gpus}" if others else f"{problems[0]}, on {gpus}"
    classes = request.model.get("architectures")
    names = *(classes[:1] if isinstance(classes, list) else ()), request.model.get("model_type")
    model = next((name for name in names if isinstance(name, str) and _MODEL_NAME.fullmatch(name)), "A model")
    counts = (f"{name} {count}" for name, count in (("ep", request.ep), ("dp", request.dp or 1)) if count > 1)
    return ", ".join((model, f"tp {request.tp}", *counts, f"on {gpus}"))


def _usage(layer: Layer | Left, plan: Plan | None, tokens: Sequence[int]) -> dict[str, Any]:
    """How often a step runs the layer, and its m at each batch. A job keeps no config to work that out from later."""
    if plan is None or isinstance(layer, Left):
        return {}
    batches = sorted(set(tokens))
    spread = batches[:: ceil_div(len(batches), _MOST_BATCHES)]
    return {"calls": plan.calls(layer), "rows": {str(batch): plan.rows(layer, batch) for batch in spread}}
