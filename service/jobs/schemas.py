"""What a request for a job holds, and what is told of a job and its results."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field
from pydantic_core import PydanticCustomError

from tilebook.service import limits
from tilebook.service.schemas import (
    EXAMPLE_SHAPE,
    ConfigValues,
    Input,
    Key,
    Label,
    Output,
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
    if isinstance(value, list) and len(value) > limits.MAX_LISTED:
        raise PydanticCustomError("too_long", f"may have {limits.MAX_LISTED} names at most, not {len(value):,}")
    return ",".join(value) if isinstance(value, list) and all(isinstance(part, str) for part in value) else value


_AT_MOST = Field(min_length=1, max_length=limits.MAX_LISTED)
_NAMES = BeforeValidator(_joined, json_schema_input_type=str | Annotated[list[str], _AT_MOST] | None)
_ONE_OR_MORE = BeforeValidator(
    lambda value: [value] if type(value) is int else value,
    json_schema_input_type=int | Annotated[list[int], _AT_MOST] | None,
)


class JobShape(Input, asked_key("m")):  # type: ignore[misc]
    m: int | None = None
    """Rows. A shape without any stands for each of the job's token counts."""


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
                "quantization_config": {"quant_method": "fp8", "weight_block_size": [128, 128]},
            },
            "tp": 2,
            "m": [1, 16, 128],
        },
    )

    shapes: Annotated[list[JobShape], Field(fail_fast=True)] | None = Field(
        None, min_length=1, max_length=limits.MAX_JOB_PROBLEMS
    )
    """The keys to tune, each with at least its sizes. One without `m` stands for every token count."""
    model: dict[str, Any] | None = None
    """The object in a model's `config.json`, with any `hf_quant_config.json` as its `quantization_config`."""
    gpu: Annotated[Text | None, _NAMES] = None
    """One GPU type or several, as a list or with commas between them. Each problem is tuned on each."""
    timing: Annotated[Text | None, _NAMES] = None
    """`chained`, `plain` or a list of both. A model's default is what its engine's plug-in asks for."""
    num_sms: Annotated[list[int] | None, _AT_MOST, _ONE_OR_MORE] = None
    """The most SMs that a kernel may use, or a list of such caps. Each problem is tuned under each."""
    priority: Priority = "normal"
    """Jobs for misses and deployments come after all three priorities."""
    tp: int = Field(1, ge=1, le=MAX_GROUPS)
    """The tensor parallel size."""
    ep: int = Field(1, ge=1, le=MAX_GROUPS)
    """The expert parallel size."""
    dp: int | None = Field(None, ge=1, le=MAX_GROUPS)
    """The data parallel size. All replicas share the experts, so ep becomes tp x dp."""
    format: Literal["auto", "block", "rowwise"] = "auto"
    """The checkpoint's own formats, or the fp8 to plan the model in."""
    engine: Literal["vllm", "sglang"] = "vllm"
    """The engine that will serve the model."""
    extra_experts: int = Field(0, ge=0, le=MAX_GROUPS)
    """Extra experts on each GPU, such as a load balancer's."""
    skip_misaligned: bool = False
    """Skip the layers whose shards do not fit the scale blocks."""
    m: Annotated[list[Annotated[int, Field(ge=1, le=MAX_M)]], Field(fail_fast=True)] | None = Field(
        None, min_length=1, max_length=limits.MAX_TOKEN_COUNTS
    )
    """The token counts of a model, or of shapes that have no m. Defaults to those that vLLM and SGLang capture."""
    op: Text | None = None
    """Of a model, tune only this op, or these ops with commas between them."""
    force: bool = False
    """Tune again even where a result exists."""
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
            "summary": "DeepseekV3ForCausalLM, tp 8, on H200",
            "priority": "normal",
            "status": "running",
            "message": None,
            "total": 640,
            "timed": 212,
            "reused": 80,
            "failed": 0,
            "skipped": [],
            "notes": [],
            "withdrawn": False,
            "created_at": "2026-01-05T09:30:00Z",
            "started_at": "2026-01-05T09:30:01Z",
            "finished_at": None,
        }
    )

    id: str
    name: str | None
    summary: str | None
    """The model and its split, or the shapes, and the GPU types."""
    priority: JobPriority
    """`idle` is that of the jobs that tune misses and deployments."""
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
    notes: list[str]
    """What a model's plan had to assume."""
    withdrawn: bool
    """Whether the results that it has added no longer count."""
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


class PlanLayer(Output):
    name: str | None = None
    op: str | None = None
    """Null for a layer that stays on the engine's kernels."""
    n: int = 0
    k: int = 0
    groups: int = 1
    variant: str = ""
    format: str | None = None
    reason: str | None = None
    """Why it stays there."""
    problems: int = 0
    """Layers of one op and shape have the same ones."""
    tuned: int = 0
    """Those of its problems that have a result."""
