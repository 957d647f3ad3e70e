"""The bodies of requests and responses. They check types; `make_problem` checks values."""

from collections.abc import Sequence
from datetime import datetime
from operator import attrgetter
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, create_model

from tilebook.kernels.errors import InputError
from tilebook.service import limits
from tilebook.tuner.books.book import Book
from tilebook.tuner.books.keys import CHOICES, MAX_GROUPS, MAX_M, make_problem, problem_maker
from tilebook.tuner.books.problem import FIELDS, SIZES, Problem
from tilebook.tuner.books.resolve import Policy, Source, stored_problem
from tilebook.tuner.ops import OPS

Text = Annotated[str, Field(max_length=limits.MAX_TEXT)]
Label = Annotated[Text, Field(pattern=r"^[^\x00-\x1f\x7f-\x9f]*$")]
ConfigValues = dict[str, bool | int | float | str | None]
Priority = Literal["high", "normal", "low"]
JobPriority = Literal[Priority, "idle"]
Ending = Literal["done", "failed", "cancelled"]
ProblemStatus = Literal["pending", "timed", "reused", "failed"]

_SHAPE: dict[str, Any] = {"m": 16, "n": 2112, "k": 7168}
_KEY = make_problem(**_SHAPE, gpu="h100")._asdict()


def _examples(*examples: dict[str, Any]) -> ConfigDict:
    return ConfigDict(json_schema_extra={"examples": list(examples)})


def input_error(details: Any) -> InputError:
    """One of pydantic's complaints as our own error, which names a field such as `queries[3].m`."""
    path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in details["loc"])
    reasons = {"missing": "is required", "extra_forbidden": "is not a known field"}
    reason = reasons.get(details["type"], details["msg"].replace("Input should", "must"))
    return InputError(path.removeprefix(".")[: limits.MAX_TEXT] or "body", reason)


class Input(BaseModel):
    # A misspelt field that was ignored would quietly tune or answer for another key.
    model_config = ConfigDict(extra="forbid", strict=True, use_attribute_docstrings=True)

    @classmethod
    def parse(cls, fields: dict[str, Any], *, from_text: bool = False) -> Self:
        try:
            return cls.model_validate(fields, strict=not from_text)
        except ValidationError as error:
            raise input_error(error.errors()[0]) from error


def asked_key(*without: str) -> Any:
    """A base for requests that hold the fields of a key. Null stands for a field's default."""
    fields: dict[str, Any] = {}
    for name, (kind, about) in FIELDS.items():
        value: Any = Annotated[str, Field(max_length=about.max_length)] if kind is str else kind
        if name not in without:
            fields[name] = (value, Field(description=about.help))
            if not about.required:
                fields[name] = (value | None, Field(None, description=about.help))
    return create_model("AskedKey", **fields)


def whole_key(*without: str) -> Any:
    """A base for replies that hold the fields of a key."""
    fields: dict[str, Any] = {name: field.type for name, field in FIELDS.items() if name not in without}
    return create_model("WholeKey", **fields)


choices_of = attrgetter(*CHOICES)


class Shape(Input, asked_key()):  # type: ignore[misc]
    def problem(self, books: Sequence[Book] = ()) -> Problem:
        """It may be of an op whose code this process lacks, if one of `books` has results of that op."""
        if self.op and self.op not in OPS:
            return stored_problem(vars(self), books)
        return problem_maker(*choices_of(self))(self.m, self.n, self.k)


class Query(Shape):
    revision: Text | None = None
    """The revision of the caller's kernel. Defaults to the service's."""
    policy: Policy = "best"
    """`waves` gives the wave rule's choice, whatever has been measured."""


class Batch(Input):
    model_config = _examples({"queries": [_SHAPE, {"m": 32, "n": 4096, "k": 7168, "groups": 8, "num_sms": 112}]})

    queries: list[Query] = Field(max_length=limits.MAX_BATCH_QUERIES)


def _joined(value: object) -> object:
    return ",".join(value) if isinstance(value, list) and all(isinstance(part, str) for part in value) else value


class JobRequest(Input, asked_key(*SIZES)):  # type: ignore[misc]
    """Either `shapes` or `model`. Key fields given here apply to every shape that does not give its own."""

    model_config = _examples(
        {"shapes": [_SHAPE, _SHAPE | {"m": 128}]},
        {
            "model": {
                "hidden_size": 4096,
                "intermediate_size": 14336,
                "num_attention_heads": 32,
                "num_key_value_heads": 8,
                "num_hidden_layers": 32,
                "hidden_act": "silu",
                "rms_norm_eps": 1e-5,
            },
            "tp": 2,
            "m": [1, 16, 128],
        },
    )

    shapes: list[Shape] | None = Field(None, min_length=1, max_length=limits.MAX_JOB_PROBLEMS)
    model: dict[str, Any] | None = None
    """The object in a model's `config.json`."""
    gpu: Annotated[Text | None, BeforeValidator(_joined, json_schema_input_type=str | list[str] | None)] = None
    """One GPU type or several, as a list or with commas between them. Each problem is tuned on each."""
    priority: Priority = "normal"
    tp: int = Field(1, ge=1, le=MAX_GROUPS)
    ep: int = Field(1, ge=1, le=MAX_GROUPS)
    extra_experts: int = Field(0, ge=0, le=MAX_GROUPS)
    skip_misaligned: bool = False
    m: list[Annotated[int, Field(ge=1, le=MAX_M)]] | None = Field(
        None, min_length=1, max_length=limits.MAX_TOKEN_COUNTS
    )
    """The token counts to tune a model for. Defaults to those that vLLM and SGLang capture graphs for."""
    op: Text | None = None
    """Of a model, tune only this op, or these ops with commas between them."""
    force: bool = False
    """Time even the problems that have a result already."""
    name: Label | None = None
    """A label for lists of jobs."""


class Publication(Input):
    model_config = _examples({"gpu": "h100", "name": "release 14"})

    gpu: Text | None = None
    """Defaults to the service's."""
    name: Label | None = None
    """A label for lists of books. A book keeps the one that it was first published with."""


class Miss(Shape):
    count: int = Field(1, ge=1)


class MissReport(Input):
    model_config = _examples({"misses": [_SHAPE | {"count": 12}]})

    misses: list[Miss] = Field(max_length=limits.MAX_MISSES)


class Output(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class Key(Output, whole_key()):  # type: ignore[misc]
    pass


class Answer(Key):
    model_config = _examples(
        _KEY
        | {
            "config": {"block_m": 64, "block_n": 16, "stages": 8, "multicast": 1, "smem_bytes": 86368},
            "source": "predicted",
            "revision": "5f1c0e6b2a9d",
            "time_us": None,
            "baseline_us": None,
        }
    )

    config: ConfigValues
    source: Source
    revision: str
    time_us: float | None
    """Null unless the source is `measured`."""
    baseline_us: float | None
    """The time of the wave rule's config, or of the op's untuned one."""


class Answers(Output):
    results: list[Answer]
    """In the order of the queries."""


class SkippedLayer(Output):
    name: str
    reason: str


class Job(Output):
    model_config = _examples(
        {
            "id": "9c2f41d07be35a68",
            "name": "DeepSeek-V3",
            "priority": "normal",
            "status": "running",
            "message": None,
            "total": 640,
            "timed": 212,
            "reused": 80,
            "failed": 0,
            "skipped": [],
            "created_at": "2026-01-05T09:30:00Z",
            "started_at": "2026-01-05T09:30:01Z",
            "finished_at": None,
        }
    )

    id: str
    name: str | None
    priority: JobPriority
    """`idle` is that of the jobs that tune misses."""
    status: Literal["queued", "running", Ending]
    """A job is `done` even if some of its problems failed, so long as one has a result."""
    message: str | None
    """What the job waits for, or why it failed."""
    total: int
    timed: int
    reused: int
    """Problems that had a result already."""
    failed: int
    skipped: list[SkippedLayer]
    """The layers that `skip_misaligned` left out."""
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None


class Jobs(Output):
    jobs: list[Job]
    """Newest first."""


class JobResult(Key):
    status: ProblemStatus
    revision: str | None = None
    config: ConfigValues | None = None
    time_us: float | None = None
    spread_us: float | None = None
    baseline_us: float | None = None
    reason: str | None = None
    """Why the problem failed."""


class JobResults(Output):
    results: list[JobResult]


class PublishedBook(Output):
    id: str
    """The hash of its content."""
    name: str | None
    gpu: str
    entries: int
    created_at: datetime


class PublishedBooks(Output):
    books: list[PublishedBook]
    """Newest first."""


class Imported(Output):
    id: str
    gpu: str
    entries: int
    added: int
    """The entries that the live book did not have already."""


class MissReceipt(Output):
    recorded: int
    """The problems whose m bucket is not measured."""
    unknown: int
    """Those for an op, dtype, GPU, space or timing that the service does not know."""
    message: str | None
    """What is unknown about the first of those."""


class RecordedMiss(Key):
    count: int
    seen_at: datetime
    job_id: str | None
    """The job that last tried to tune it."""


class RecordedMisses(Output):
    misses: list[RecordedMiss]
    """The most used first. Each m is that of a bucket."""


class Health(Output):
    status: Literal["ok", "degraded"]
    """`degraded` while the database cannot be read. Lookups are still answered."""
    results: int
    """How many stored results have been loaded."""


class Error(Output):
    model_config = _examples({"field": "k", "detail": "must be a multiple of 128, not 100"})

    field: str | None
    """The part of the request that is at fault."""
    detail: str
