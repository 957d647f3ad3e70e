"""The parameters and replies of the routes that show stored results and models."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from tilebook.service.jobs.schemas import PlanLayer, SkippedLayer
from tilebook.service.schemas import ConfigValues, Input, Key, Output, Shape, Text, asked_key, whole_key
from tilebook.tuner.books.book import Book
from tilebook.tuner.books.keys import MAX_M
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.books.results import Outcome

Source = Literal["site", "shipped"]
"""The results that this service has stored, or the books that come with the package."""
ModelKind = Literal["job", "deployment", "shipped"]


class ShapesQuery(Input):
    search: Text = ""
    """Words, each of which must be in the shape's key or in the name of a layer that has the shape.

    A number must begin a value, and `2112x7168` is n and k.
    """
    source: Source = "site"
    gpu: Text | None = None
    """Defaults to all."""
    limit: int = Field(200, ge=1, le=1000)
    offset: int = Field(0, ge=0)


class CurveQuery(Input, asked_key("m")):  # type: ignore[misc]
    source: Source = "site"

    def family(self, book: Book) -> Problem:
        return Shape(m=1, **self.model_dump(exclude={"source"})).problem([book]).without_m


class CandidatesQuery(Shape):
    revision: Text | None = Field(None, pattern=r"^[^\x00-\x1f]*$")
    """Defaults to the service's, or to the newest for an op whose code it lacks."""


class Family(Output, whole_key("m")):  # type: ignore[misc]
    """A key without its m."""


class TunedShape(Family):
    points: int
    """How many values of m have a result."""
    gain: float | None
    """The geometric mean of the baseline's time over the tuned time."""
    layers: list[str]
    """The names of the layers that have this shape, in the models that the service knows."""


class TunedShapes(Output):
    shapes: list[TunedShape]
    """Those without a cap on SMs first, and among them those with the most points."""
    total: int
    """How many match, whatever the limit."""
    gpus: list[str]
    """The types that the source has results of, whatever the search."""
    gpu: str | None
    """The full name of the type that was asked for."""


class Peaks(Output):
    tb_per_s: float
    tflops: float | None
    """Null for an op that multiplies no matrices."""


class Point(Output):
    m: int
    time_us: float
    baseline_us: float | None
    floor_us: float | None
    config: ConfigValues
    revision: str
    stale: bool
    """Whether the revision is another than the service's. False for an op whose code the service lacks."""


class Curve(Family):
    baseline: str
    """What `baseline_us` is the time of."""
    includes_quantizer: bool
    """Whether the times, but not the floor, include the kernel that quantizes the GEMM's input."""
    peaks: Peaks | None
    """What the floor assumes. Null for a GPU whose data sheet is not listed, or an op whose code the service lacks."""
    points: list[Point]
    """In order of m."""


class Candidate(Output):
    config: ConfigValues
    outcome: Outcome
    time_us: float | None = None
    spread_us: float | None = None
    reason: str | None = None
    """Why it was not timed."""
    chosen: bool
    baseline: bool


class Candidates(Output):
    candidates: list[Candidate]
    """Fastest first, and then those that were not timed."""
    compiler: str
    driver: str
    created_at: datetime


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
    instead: str | None = None
    """What runs in place of our kernel at this batch, since it is faster: `unfused`, `vllm` or `cublas`."""
    share: float | None = None
    """Of the model's `time_us`."""


class PlanSummary(Output):
    share: float | None
    """Of the weight bytes that a decode step reads, those that we take. Only a plan knows it."""
    notes: list[str]
    """What the plan had to assume."""
    skipped: list[SkippedLayer]
    targets: list[Target]


class ModelTimes(PlanSummary):
    name: str
    job_id: str | None
    is_open: bool
    """Whether it is a job that has not ended, so that its times may all be from others."""
    target: Target | None
    """Null if we take no layer."""
    batch: int
    batches: list[int]
    counted: bool
    """Whether it is known how often a step runs its layers. If not, the times count each once."""
    time_us: float | None
    """Of all calls of the layers that have a time."""
    baseline_us: float | None
    """The same with the untuned choice of config, on the same kernels. It is no engine's time."""
    layers: list[TimedLayer]


class Preview(PlanSummary):
    problems: int
    to_time: int
    """Those that have no stored result, or all of them with `force`."""
    layers: list[PlanLayer]
