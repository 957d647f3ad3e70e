"""Turns a request for a job into the problems that it asks for."""

from dataclasses import dataclass, field
from typing import Any

from tilebook.kernels.errors import InputError
from tilebook.service import limits
from tilebook.service.jobs.schemas import JobPriority, JobRequest, SkippedLayer
from tilebook.service.schemas import Shape
from tilebook.tuner.books.keys import CHOICES, make_problem
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.ops import op_named
from tilebook.tuner.plans import Plan, plan_model

_MODEL_ONLY = ("tp", "ep", "extra_experts", "skip_misaligned", "m")


@dataclass(frozen=True)
class JobSpec:
    problems: list[Problem]
    """Checked, and each once."""
    force: bool
    for_model: bool
    name: str | None
    priority: JobPriority
    skipped: list[SkippedLayer] = field(default_factory=list)


def make_spec(request: JobRequest) -> JobSpec:
    if request.shapes is not None and request.model is None:
        return _shapes_spec(request, request.shapes)
    if request.model is not None and request.shapes is None:
        return _model_spec(request, request.model)
    raise InputError("shapes", "a job takes either shapes or a model")


def _shapes_spec(request: JobRequest, shapes: list[Shape]) -> JobSpec:
    for name in _MODEL_ONLY:
        if getattr(request, name) != JobRequest.model_fields[name].default:
            raise InputError(name, "applies to a model, not to shapes")
    defaults = request.model_dump(include=set(CHOICES), exclude_none=True)
    gpus = _gpus(request)
    _check_size("shapes", sum(1 if shape.gpu else len(gpus) for shape in shapes))
    problems = []
    for index, shape in enumerate(shapes):
        own = shape.model_dump(exclude_none=True)
        try:
            for gpu in [shape.gpu] if shape.gpu else gpus:
                fields: dict[str, Any] = defaults | own | {"gpu": gpu}
                problems.append(make_problem(**fields))
        except InputError as error:
            if error.field in defaults and error.field not in own:
                raise
            raise InputError(f"shapes[{index}].{error.field}", error.reason) from error
    return JobSpec(
        list(dict.fromkeys(problems)), request.force, for_model=False, name=request.name, priority=request.priority
    )


def _model_spec(request: JobRequest, model: dict[str, Any]) -> JobSpec:
    if request.groups is not None:
        raise InputError("groups", "applies to shapes: a model's groups follow from its experts and ep")
    if request.variant:
        raise InputError("variant", "applies to shapes: a model's variants follow from its config")
    plan = plan_model(
        model, request.tp, request.ep, extra_experts=request.extra_experts, skip_misaligned=request.skip_misaligned
    )
    wanted = _wanted_ops(request, plan)
    shapes = plan.shapes(request.m, wanted)
    choices = _choices(request, wanted)
    target = request.model_dump(include={"num_sms", "timing"})
    gpus = _gpus(request)
    _check_size("m", len(shapes) * len(gpus))
    problems = [make_problem(**vars(shape), gpu=gpu, **target, **choices[shape.op]) for gpu in gpus for shape in shapes]
    return JobSpec(
        list(dict.fromkeys(problems)),
        request.force,
        for_model=True,
        name=request.name,
        priority=request.priority,
        skipped=[SkippedLayer(name=layer.name, reason=layer.reason) for layer in plan.skipped],
    )


def _gpus(request: JobRequest) -> list[str | None]:
    if not request.gpu:
        return [None]
    names = [name.strip() for name in request.gpu.split(",")]
    if not all(names):
        raise InputError("gpu", f"{request.gpu!r} has an empty name in it")
    return list(dict.fromkeys(names))


def _check_size(field_at_fault: str, count: int) -> None:
    if count > limits.MAX_JOB_PROBLEMS:
        raise InputError(
            field_at_fault, f"a job may hold {limits.MAX_JOB_PROBLEMS:,} problems, and these make {count:,}"
        )


def _wanted_ops(request: JobRequest, plan: Plan) -> list[str]:
    names = request.op.split(",") if request.op else [layer.op for layer in plan.layers]
    wanted, planned = list(dict.fromkeys(name.strip() for name in names)), plan.ops
    for name in wanted:
        if name not in planned:
            raise InputError("op", f"this model's plan has no {name!r}, only {', '.join(planned)}")
    if not wanted:
        raise InputError("model", "nothing is left to tune: every layer was skipped")
    return wanted


def _choices(request: JobRequest, names: list[str]) -> dict[str, dict[str, Any]]:
    """The space and dtype of each op: the requested one if the op has it, else its default."""
    choices: dict[str, dict[str, Any]] = {name: {} for name in names}
    offers = {
        "space": {name: tuple(op_named(name).spaces) for name in names},
        "dtype": {name: op_named(name).dtypes for name in names},
    }
    for key_field, offered in offers.items():
        if not (value := getattr(request, key_field)):
            continue
        takers = [name for name in names if value in offered[name]]
        if not takers:
            known = dict.fromkeys(choice for name in names for choice in offered[name])
            raise InputError(key_field, f"the ops of this job take {' or '.join(known)}, not {value!r}")
        for name in takers:
            choices[name][key_field] = value
    return choices
