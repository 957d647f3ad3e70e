"""The parameters and replies of the routes that show models."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from tilebook.service.jobs.schemas import PlanLayer, SkippedLayer
from tilebook.service.schemas import Input, Key, Output, Text
from tilebook.service.web.dashboard.schemas import Source
from tilebook.tuner.books.keys import MAX_M

ModelKind = Literal["job", "deployment", "shipped"]


class ShippedModel(Output):
    id: str
    name: str
    problems: int
    tuned: int


class ModelJob(Output):
    id: str
    name: str | None
    summary: str | None
    created_at: datetime


class Models(Output):
    gpu: str
    gpus: list[str]
    """The types that have a shipped book."""
    shipped: list[ShippedModel]
    """Those of which the GPU's shipped book has most problems."""
    jobs: list[ModelJob]
    """The newest that were submitted for a model."""
    total: int
    """Of such jobs. `offset` gives the others."""


class ModelQuery(Input):
    batch: int = Field(16, ge=1, le=MAX_M)
    """Tokens in a step. The model's next larger batch is shown, or else its largest."""
    gpu: Text | None = None
    num_sms: int | None = None
    """With `gpu`, one of the model's targets. Defaults to its first."""


class Target(Output):
    gpu: str
    num_sms: int


class TimedLayer(PlanLayer):
    calls: int | None = None
    """How often a step runs it. Null if that is not known, and 0 if another layer's time stands for it."""
    key: Key | None = None
    """The problem that it is at this batch."""
    source: Source | None = None
    time_us: float | None = None
    """Of one call. Null if it is not measured at the service's revision."""
    baseline_us: float | None = None
    share: float | None = None
    """Of the model's `time_us`."""


class ModelTimes(Output):
    name: str
    job_id: str | None
    is_open: bool
    """Whether it is a job that has not ended, so that its times may all be from others."""
    share: float | None
    """Of the weight bytes that a decode step reads, those that we take. Only a plan knows it."""
    notes: list[str]
    skipped: list[SkippedLayer]
    target: Target | None
    """Null if we take no layer."""
    targets: list[Target]
    batch: int
    batches: list[int]
    counted: bool
    """Whether it is known how often a step runs its layers. If not, the times count each once."""
    time_us: float | None
    """Of all calls of the layers that have a time."""
    baseline_us: float | None
    """The same with the untuned choice of config, on the same kernels. It is no engine's time."""
    layers: list[TimedLayer]


class Preview(Output):
    problems: int
    to_time: int
    """Those that have no stored result, or all of them with `force`."""
    targets: list[Target]
    layers: list[PlanLayer]
    skipped: list[SkippedLayer]
    share: float | None
    """Of the weight bytes that a decode step reads, those that we take."""
    notes: list[str]
    """What the plan had to assume."""
