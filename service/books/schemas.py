"""What is told of published books, their names, additions, misses and deployments."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from tilebook.service import limits
from tilebook.service.db.origins import Kind
from tilebook.service.jobs.schemas import Job, PlanLayer
from tilebook.service.schemas import Input, Key, Label, Output, Text, asked_key, examples


class Publication(Input):
    model_config = examples({"gpu": "h100", "name": "release 14"})

    gpu: Text | None = None
    """Defaults to the service's."""
    name: Label | None = None
    """A label for lists of books. A book keeps the one that it was first published with."""


class PublishedBook(Output):
    id: str
    """The hash of its content."""
    name: str | None
    gpu: str
    entries: int
    created_at: datetime
    names: list[str]
    """Those that point to it."""


class Published(PublishedBook):
    new: bool
    """False if nothing has changed since this book was first published. It then keeps its label."""


class NameTarget(Input):
    model_config = examples({"book": "063bf587c180d30b"})

    book: Label
    """The id of a published book, or another name, which gives all its books."""


class NameMove(Output):
    action: Literal["set", "back", "remove"]
    book: str | None
    books: dict[str, str]
    """Both as the move left them."""
    moved_at: datetime


class BookName(Output):
    name: str
    book: str | None
    """The id that it points to. Of several, the one that its last move brought. Null once the name is removed."""
    books: dict[str, str]
    """The id for each GPU type."""
    moved_at: datetime


class NameHistory(BookName):
    history: list[NameMove]
    """Newest first."""
    total: int
    """The moves on all pages."""
    earlier: dict[str, str] | None
    """What `books` would be after moving back."""


class Addition(Output):
    id: str
    """That of the imported book, or of the job."""
    kind: Kind
    """`tune` is a command that worked straight on the database. `kernel` withdraws all of an op's results."""
    name: str | None
    """The job's label, or the kernel's name."""
    results: int
    problems: int | None
    """Those of a job that have results. A model's job adds a second one where it chooses another config in the end."""
    open: bool
    """It is a job that has not ended, and so cannot be withdrawn yet."""
    kept: int
    """Those that count though it is withdrawn, because a later import has them too."""
    created_at: datetime
    withdrawn_at: datetime | None


class Imported(Output):
    id: str
    gpu: str
    entries: int
    added: int
    """The entries that the live book did not have already."""


class Unknown(Output):
    unknown: int
    """The entries that the database never had."""


class RecordedMiss(Key):
    count: int
    seen_at: datetime
    job_id: str | None
    """The job that last tried to tune it."""
    reason: str
    """Why it is not measured yet."""


class ReportedLayer(Input, asked_key("m", "n", "gpu")):  # type: ignore[misc]
    """A key without m, for the default token counts. Or, without an op, a layer that stays on the engine's kernels."""

    name: Label | None = None
    n: int | None = None
    format: Label | None = None
    reason: Label | None = None
    """Why it stays there."""


class DeploymentReport(Input):
    model_config = examples(
        {
            "name": "Qwen3-8B-FP8",
            "layers": [{"name": "model.layers.0.self_attn.o_proj", "op": "gemm", "n": 4096, "k": 4096}],
        }
    )

    name: Label = Field(min_length=1)
    engine: Label | None = None
    gpu: Text | None = None
    layers: list[ReportedLayer] = Field(min_length=1, max_length=limits.MAX_MISSES, fail_fast=True)


class Deployment(Output):
    id: str
    name: str
    engine: str | None
    gpu: str
    job: Job | None
    """The last that has tuned it. Null if the books have lacked nothing."""
    waiting: bool
    """What the books lack is not queued yet: other deployments fill the queue, or the service tunes no misses."""
    created_at: datetime
    seen_at: datetime
    """When it was last reported."""


class DeploymentPlan(Deployment):
    layers: list[PlanLayer]
