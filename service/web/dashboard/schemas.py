"""The parameters and replies of the routes that show stored results and workers."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from tilebook.service.schemas import Input, Output, Shape, Target, Text
from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.books.results import Outcome


class ShapesQuery(Input):
    search: Text = ""
    """Words, each of which must begin a value of the shape's key."""
    limit: int = Field(200, ge=1, le=1000)


class CurveQuery(Target):
    n: int
    k: int | None = None
    groups: int | None = None
    op: Text | None = None

    def family(self) -> Problem:
        return make_problem(1, **self.model_dump()).family


class CandidatesQuery(Shape):
    revision: Text | None = Field(None, pattern=r"^[^\x00-\x1f]*$")
    """Defaults to the service's."""


class Family(Output):
    """A key without its m."""

    op: str
    n: int
    k: int
    groups: int
    dtype: str
    gpu: str
    num_sms: int
    space: str
    timing: str


class TunedShape(Family):
    points: int
    """How many values of m have a result."""
    gain: float | None
    """The geometric mean of the baseline's time over the tuned time."""


class TunedShapes(Output):
    shapes: list[TunedShape]
    """Those with the most points first."""
    total: int
    """How many match, whatever the limit."""


class Peaks(Output):
    tb_per_s: float
    tflops: float | None
    """Null for an op that multiplies no matrices."""


class Point(Output):
    m: int
    time_us: float
    baseline_us: float | None
    floor_us: float | None
    revision: str
    stale: bool
    """Whether the revision is another than the service's."""


class Curve(Family):
    baseline: str
    """What `baseline_us` is the time of."""
    includes_quantizer: bool
    """Whether the times, but not the floor, include the kernel that quantises the GEMM's input."""
    peaks: Peaks | None
    """What the floor assumes. Null for a GPU that has no measured figures."""
    points: list[Point]
    """In order of m."""


class Candidate(Output):
    config: dict[str, bool | int | str]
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


WorkerState = Literal["idle", "busy", "waiting", "absent", "stopped"]


class WorkerView(Output):
    id: str
    """The UUID of its GPU."""
    gpu: str
    host: str
    state: WorkerState
    """It is `waiting` while something else uses its GPU, and `absent` once its heartbeats are overdue."""
    job: str | None
    """The name, or else the id, of the job that queued its task."""
    same_revision: bool
    """Whether it has this web process's kernels. If not, it takes none of its jobs."""
    silent_seconds: float | None
    """Since its last heartbeat. Null once it has stopped."""


class Workers(Output):
    workers: list[WorkerView]
