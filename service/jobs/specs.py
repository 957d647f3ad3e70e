"""A request for a job, as the problems that it asks for and the way to queue them."""

from dataclasses import asdict, dataclass, field
from typing import Any

from tilebook.service.jobs.schemas import JobPriority, JobRequest, SkippedLayer
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.jobs.request import problems_of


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
    """Of a model, each with some of the fields of a `PlanLayer`."""


def make_spec(request: JobRequest) -> JobSpec:
    shapes = [vars(shape) for shape in request.shapes] if request.shapes else None
    asked = problems_of({**vars(request), "shapes": shapes})
    skipped = [SkippedLayer(name=layer.name, reason=layer.reason) for layer in asked.skipped]
    layers = [asdict(layer) for layer in asked.layers]
    return JobSpec(asked.problems, request.force, asked.for_model, request.name, request.priority, skipped, layers)
