"""The parameters and replies of the routes that show stored results and workers."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from tilebook.service.jobs.schemas import Job
from tilebook.service.schemas import ConfigValues, Input, Output, Shape, Text, asked_key, whole_key
from tilebook.tuner.books.book import Book
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.books.results import Outcome

Source = Literal["site", "shipped"]
"""The results that this service has stored, or the books that come with the package."""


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
        return Shape(m=1, **self.model_dump(exclude={"source"})).problem([book]).family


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
    """Whether the times, but not the floor, include the kernel that quantises the GEMM's input."""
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


WorkerState = Literal["idle", "busy", "waiting", "broken", "absent", "stopped"]


class WorkerView(Output):
    id: str
    """The UUID of its GPU."""
    gpu: str
    host: str
    state: WorkerState
    """It is `waiting` while something else uses its GPU, and `absent` once its heartbeats are overdue."""
    fault: str | None
    """Why it takes no tasks, while it is `broken`."""
    job: str | None
    """The name, or else the summary, of the job that queued its task."""
    same_revision: bool
    """Whether it has all of this web process's kernels."""
    other_ops: list[str]
    """The ops that it lacks, or has at another revision. It takes this web process's tasks for all the rest."""
    silent_seconds: float | None
    """Since its last heartbeat. Null once it has stopped."""


class Workers(Output):
    workers: list[WorkerView]


class JobList(Output):
    jobs: list[Job]
    total: int
    """How many there are, listed or not."""


class Overview(Output):
    open: JobList
    """The oldest first."""
    ended: JobList
    """The last to end first."""
    for_misses: JobList
    """The newest first. The other two lists have none of these."""
