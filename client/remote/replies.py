"""What the service answers. Fields that a newer service adds are ignored."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Self

from tilebook.tuner.books.problem import FIELDS, Problem


class ConfigFields(dict[str, Any]):
    """A config whose fields can also be read as attributes. Which ones it has depends on the kernel."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(f"this config has no {name!r}, only {', '.join(self)}") from None


@dataclass(frozen=True)
class _Reply:
    @classmethod
    def from_json(cls, reply: Mapping[str, Any]) -> Self:
        values = {field.name: reply[field.name] for field in dataclasses.fields(cls) if field.name in reply}
        if values.get("config") is not None:
            values["config"] = ConfigFields(values["config"])
        return cls(**values)


if TYPE_CHECKING:
    _Key = Problem  # it has the same attributes, and a checker cannot follow `make_dataclass`
else:
    _Key = dataclasses.make_dataclass("_Key", [(name, field.type) for name, field in FIELDS.items()], frozen=True)


@dataclass(frozen=True)
class _Keyed(_Key, _Reply):  # type: ignore[misc]
    @property
    def problem(self) -> Problem:
        return Problem(*(getattr(self, name) for name in Problem._fields))


@dataclass(frozen=True)
class Answer(_Keyed):  # type: ignore[misc]
    """A config, with the whole key that the query was resolved to."""

    config: ConfigFields
    source: Literal["measured", "nearest", "stale", "predicted"]
    revision: str
    time_us: float | None
    """None unless the source is `measured`."""
    baseline_us: float | None
    note: str | None = None
    """Says so if nothing has run on the GPU type."""


@dataclass(frozen=True)
class Job(_Reply):
    id: str
    name: str | None
    priority: Literal["high", "normal", "low", "idle"]
    status: Literal["queued", "running", "done", "failed", "cancelled"]
    message: str | None
    """What the job waits for, or why it failed."""
    total: int
    timed: int
    reused: int
    failed: int
    skipped: list[dict[str, str]]
    created_at: str
    started_at: str | None
    finished_at: str | None
    summary: str | None = None
    notes: list[str] = dataclasses.field(default_factory=list)
    """What a model's plan had to assume."""

    @property
    def ended(self) -> bool:
        return self.finished_at is not None


@dataclass(frozen=True)
class JobResult(_Keyed):  # type: ignore[misc]
    """What has become of one problem of a job. One that is `timed` or `reused` has a config and times."""

    status: Literal["pending", "timed", "reused", "failed"]
    revision: str | None
    config: ConfigFields | None
    time_us: float | None
    spread_us: float | None
    baseline_us: float | None
    reason: str | None


@dataclass(frozen=True)
class FetchedBook:
    data: bytes
    """A book file, for `tilebook.tuner.books.bookfile.parse_book`."""
    etag: str


@dataclass(frozen=True)
class PublishedBook(_Reply):
    id: str
    name: str | None
    gpu: str
    entries: int
    created_at: str
    names: list[str] = dataclasses.field(hash=False)
    """Those that point to it."""
    new: bool = dataclasses.field(default=False, compare=False)
    """Whether this call of `publish` has made it. If not, nothing had changed, and it keeps its label."""


@dataclass(frozen=True)
class Imported(_Reply):
    id: str
    gpu: str
    entries: int
    added: int
    """The entries that the live book did not have already."""


@dataclass(frozen=True)
class Addition(_Reply):
    """An import, job or upload that has added results, or the withdrawal of a kernel."""

    id: str
    kind: Literal["import", "job", "tune", "upload", "kernel"]
    name: str | None
    results: int
    kept: int
    """Those that count though it is withdrawn, because a later import has them too."""
    created_at: str
    withdrawn_at: str | None
    problems: int | None = None
    """Those of a job that have results. A model's job stores a second result for some."""


@dataclass(frozen=True)
class BookName(_Reply):
    name: str
    book: str | None
    """The id that it points to. Of several, the one that its last move brought. None once the name is removed."""
    moved_at: str
    books: dict[str, str] = dataclasses.field(default_factory=dict)
    """The id for each GPU type."""
    history: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    """The `action`, `book`, `books` and `moved_at` of each move, newest first. Empty in a list of names."""


@dataclass(frozen=True)
class Deployment(_Reply):
    """One GPU's share of a model that an engine serves."""

    id: str
    name: str
    engine: str | None
    gpu: str
    job: Job | None
    """The last that has tuned it. None if the books have lacked nothing."""
    waiting: bool
    """What the books lack is not queued yet."""
    created_at: str
    seen_at: str
    layers: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    """Only `Client.deployment` gives them, each with its count of `problems` and of those `tuned`."""

    @classmethod
    def from_json(cls, reply: Mapping[str, Any]) -> Self:
        return super().from_json({**reply, "job": reply["job"] and Job.from_json(reply["job"])})
