"""Turns a request for a job into the problems that it asks for.

A request has the fields of `POST /v1/jobs`, each of its right type. One that is missing or None takes its default.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from tilebook.kernels.errors import InputError
from tilebook.tuner.books.keys import CHOICES, make_problem
from tilebook.tuner.books.problem import FIELDS, Problem
from tilebook.tuner.ops import op_named
from tilebook.tuner.plans import Plan, Skipped, plan_model

MAX_JOB_PROBLEMS = 50_000
"""A large model has about 3,000."""

_Request = Mapping[str, Any]

# The arguments of `plan_model`, with their defaults.
_SHARDING: dict[str, Any] = {"tp": 1, "ep": 1, "extra_experts": 0, "skip_misaligned": False}
_REQUIRED = [name for name, field in FIELDS.items() if field.about.required]


class Asked(NamedTuple):
    problems: list[Problem]
    """Checked, and each once."""
    for_model: bool
    skipped: Sequence[Skipped] = ()


def problems_of(request: _Request) -> Asked:
    request = _given(request)
    if ("shapes" in request) == ("model" in request):
        raise InputError("shapes", "a job takes either shapes or a model")
    return _of_shapes(request) if "shapes" in request else _of_model(request)


def _given(fields: _Request) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def _of_shapes(request: _Request) -> Asked:
    for name in (*_SHARDING, "m"):
        if name in request and request[name] != _SHARDING.get(name):
            raise InputError(name, "applies to a model, not to shapes")
    defaults = {name: request[name] for name in CHOICES if name in request}
    gpus = _gpus(request)
    _check_size("shapes", sum(1 if shape.get("gpu") else len(gpus) for shape in request["shapes"]))
    problems = []
    for index, own in enumerate(map(_given, request["shapes"])):
        try:
            if missing := [name for name in _REQUIRED if name not in own]:
                raise InputError(missing[0], "is required")
            for gpu in [own["gpu"]] if own.get("gpu") else gpus:
                fields: dict[str, Any] = defaults | own | {"gpu": gpu}
                problems.append(make_problem(**fields))
        except InputError as error:
            if error.field in defaults and error.field not in own:
                raise
            raise InputError(f"shapes[{index}].{error.field}", error.reason) from error
    return Asked(list(dict.fromkeys(problems)), for_model=False)


def _of_model(request: _Request) -> Asked:
    if "groups" in request:
        raise InputError("groups", "applies to shapes: a model's groups follow from its experts and ep")
    if request.get("variant"):
        raise InputError("variant", "applies to shapes: a model's variants follow from its config")
    plan = plan_model(request["model"], **{name: request.get(name, default) for name, default in _SHARDING.items()})
    wanted = _wanted_ops(request, plan)
    shapes = plan.shapes(request.get("m"), wanted if request.get("op") else None)
    choices = _choices(request, wanted)
    target: dict[str, Any] = {name: request.get(name) for name in ("num_sms", "timing")}
    gpus = _gpus(request)
    _check_size("m", len(shapes) * len(gpus))
    problems = [make_problem(**vars(shape), gpu=gpu, **target, **choices[shape.op]) for gpu in gpus for shape in shapes]
    return Asked(list(dict.fromkeys(problems)), for_model=True, skipped=plan.skipped)


def _gpus(request: _Request) -> list[str | None]:
    if not request.get("gpu"):
        return [None]
    names = [name.strip() for name in request["gpu"].split(",")]
    if not all(names):
        raise InputError("gpu", f"{request['gpu']!r} has an empty name in it")
    return list(dict.fromkeys(names))


def _check_size(field_at_fault: str, count: int) -> None:
    if count > MAX_JOB_PROBLEMS:
        raise InputError(field_at_fault, f"a job may hold {MAX_JOB_PROBLEMS:,} problems, and these make {count:,}")


def _wanted_ops(request: _Request, plan: Plan) -> list[str]:
    names = request["op"].split(",") if request.get("op") else [layer.op for layer in plan.layers]
    wanted, planned = list(dict.fromkeys(name.strip() for name in names)), plan.ops
    for name in wanted:
        if name not in planned:
            raise InputError("op", f"this model's plan has no {name!r}, only {', '.join(planned)}")
    if not wanted:
        raise InputError("model", f"there is nothing to tune, as {plan.why_empty()}")
    return wanted


def _choices(request: _Request, names: list[str]) -> dict[str, dict[str, Any]]:
    """The space and dtype of each op: the requested one if the op has it, else its default."""
    choices: dict[str, dict[str, Any]] = {name: {} for name in names}
    offers = {
        "space": {name: tuple(op_named(name).spaces) for name in names},
        "dtype": {name: op_named(name).dtypes for name in names},
    }
    for key_field, offered in offers.items():
        if not (value := request.get(key_field)):
            continue
        takers = [name for name in names if value in offered[name]]
        if not takers:
            known = dict.fromkeys(choice for name in names for choice in offered[name])
            raise InputError(key_field, f"the ops of this job take {' or '.join(known)}, not {value!r}")
        for name in takers:
            choices[name][key_field] = value
    return choices
