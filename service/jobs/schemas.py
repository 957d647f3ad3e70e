"""What a request for a job holds, and what is told of a job and its results."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from tilebook.service import limits
from tilebook.service.schemas import (
    EXAMPLE_SHAPE,
    ConfigValues,
    Input,
    Key,
    Label,
    Output,
    Shape,
    Text,
    asked_key,
    examples,
)
from tilebook.tuner.books.keys import MAX_GROUPS, MAX_M
from tilebook.tuner.books.problem import SIZES

Priority = Literal["high", "normal", "low"]
JobPriority = Literal[Priority, "idle"]
Ending = Literal["done", "failed", "cancelled"]
ProblemStatus = Literal["pending", "timed", "reused", "failed"]


def _joined(value: object) -> object:
    return ",".join(value) if isinstance(value, list) and all(isinstance(part, str) for part in value) else value


class JobRequest(Input, asked_key(*SIZES)):  # type: ignore[misc]
    """Either `shapes` or `model`. Key fields given here apply to every shape that does not give its own."""

    model_config = examples(
        {"shapes": [EXAMPLE_SHAPE, EXAMPLE_SHAPE | {"m": 128}]},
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

    shapes: Annotated[list[Shape], Field(fail_fast=True)] | None = Field(
        None, min_length=1, max_length=limits.MAX_JOB_PROBLEMS
    )
    model: dict[str, Any] | None = None
    """The object in a model's `config.json`."""
    gpu: Annotated[Text | None, BeforeValidator(_joined, json_schema_input_type=str | list[str] | None)] = None
    """One GPU type or several, as a list or with commas between them. Each problem is tuned on each."""
    priority: Priority = "normal"
    tp: int = Field(1, ge=1, le=MAX_GROUPS)
    ep: int = Field(1, ge=1, le=MAX_GROUPS)
    extra_experts: int = Field(0, ge=0, le=MAX_GROUPS)
    skip_misaligned: bool = False
    m: Annotated[list[Annotated[int, Field(ge=1, le=MAX_M)]], Field(fail_fast=True)] | None = Field(
        None, min_length=1, max_length=limits.MAX_TOKEN_COUNTS
    )
    """The token counts to tune a model for. Defaults to those that vLLM and SGLang capture graphs for."""
    op: Text | None = None
    """Of a model, tune only this op, or these ops with commas between them."""
    force: bool = False
    """Time even the problems that have a result already."""
    name: Label | None = None
    """A label for lists of jobs."""


class SkippedLayer(Output):
    name: str
    reason: str


class Job(Output):
    model_config = examples(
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
    """What the job waits for, or why it or some of its problems failed."""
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


class JobResult(Key):
    status: ProblemStatus
    revision: str | None = None
    config: ConfigValues | None = None
    time_us: float | None = None
    spread_us: float | None = None
    baseline_us: float | None = None
    reason: str | None = None
    """Why the problem failed."""
