"""A request for a job, as the problems that it asks for and the way to queue them."""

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


def make_spec(request: JobRequest) -> JobSpec:
    shapes = [vars(shape) for shape in request.shapes] if request.shapes else None
    asked = problems_of({**vars(request), "shapes": shapes})
    skipped = [SkippedLayer(name=layer.name, reason=layer.reason) for layer in asked.skipped]
    layers = [asdict(layer) | _usage(layer, asked.plan, request.m or TOKENS) for layer in asked.layers]
    return JobSpec(asked.problems, request.force, asked.for_model, request.name, request.priority, skipped, layers)


def _usage(layer: Layer | Left, plan: Plan | None, tokens: Sequence[int]) -> dict[str, Any]:
    """How often a step runs the layer, and its m at each batch. A job keeps no config to work that out from later."""
    if plan is None or isinstance(layer, Left):
        return {}
    batches = sorted(set(tokens))
    spread = batches[:: ceil_div(len(batches), _MOST_BATCHES)]
    return {"calls": plan.calls(layer), "rows": {str(batch): plan.rows(layer, batch) for batch in spread}}
