"""Turns a request for a job into the problems that it asks for.

A request has the fields of `POST /v1/jobs`, each of its right type. One that is missing or None takes its default.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

from tilebook.kernels.errors import InputError
from tilebook.kernels.sizes import GROUP_ALIGNMENT
from tilebook.tuner.books.grids import TOKENS
from tilebook.tuner.books.keys import CHOICES, gpu_of, make_problem, problem_maker
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.ops import invariance, op_named
from tilebook.tuner.plans import Layer, Left, Plan, Skipped, plan_model
from tilebook.tuner.plans.plan import check_tokens
from tilebook.tuner.plans.rows import rows_of_op

MAX_JOB_PROBLEMS = 50_000
"""A large model has about 3,000."""

_Request = Mapping[str, Any]

# The arguments of `plan_model`, with their defaults.
_SHARDING: dict[str, Any] = {
    "tp": 1,
    "ep": 1,
    "dp": None,
    "extra_experts": 0,
    "skip_misaligned": False,
    "format": "auto",
    "engine": "vllm",
}


class Asked(NamedTuple):
    problems: list[Problem]
    """Checked, and each once."""
    for_model: bool
    skipped: Sequence[Skipped] = ()
    layers: Sequence[Layer | Left] = ()
    plan: Plan | None = None


def problems_of(request: _Request, *, preview: bool = False) -> Asked:
    """A model with nothing to tune is refused, except in a `preview`, which shows why."""
    request = _given(request)
    if ("shapes" in request) == ("model" in request):
        raise InputError("shapes", "a job takes either shapes or a model")
    asked = _of_shapes(request) if "shapes" in request else _of_model(request, preview=preview)
    if not (asked.problems or preview) and request.get("shapes") != []:
        raise InputError("m" if "m" in request else "gpu", "none of these ops runs at these token counts on this GPU")
    return asked


def _given(fields: _Request) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def default_problems(fields: _Request, tokens: Sequence[int] | None = None) -> list[Problem]:
    """Those of a key without m, for batches of these token counts, by default the sizes that the engines capture."""
    make = problem_maker(*map(fields.get, CHOICES))
    one = make(GROUP_ALIGNMENT, fields["n"], fields.get("k"))  # every op takes that many rows
    return [make(m, one.n, fields.get("k")) for m in sorted(rows_of_op(one.op, one.groups, tokens))]


def _of_shapes(request: _Request) -> Asked:
    for name, default in _SHARDING.items():
        if request.get(name, default) != default:
            raise InputError(name, "applies to a model, not to shapes")
    shapes = list(map(_given, request["shapes"]))
    if "m" in request:
        if all("m" in shape for shape in shapes):
            raise InputError("m", "applies to a model, or to shapes that have no m")
        check_tokens(request["m"])
    defaults = {name: request[name] for name in CHOICES if name in request}
    targets = {"gpu": _names(request, "gpu"), "timing": _names(request, "timing"), "num_sms": _caps(request)}
    choices = [
        {name: [own[name]] if own.get(name, "") != "" else values for name, values in targets.items()} for own in shapes
    ]
    rows = len(set(request.get("m") or TOKENS))
    counts = (
        math.prod(map(len, each.values())) * (1 if "m" in own else rows)
        for own, each in zip(shapes, choices, strict=True)
    )
    _check_size("shapes", sum(counts))
    problems = []
    for index, (own, each) in enumerate(zip(shapes, choices, strict=True)):
        try:
            if "n" not in own:
                raise InputError("n", "is required")
            for target in product(*each.values()):
                fields: dict[str, Any] = defaults | own | dict(zip(each, target, strict=True))
                problems += [make_problem(**fields)] if "m" in own else default_problems(fields, request.get("m"))
        except InputError as error:
            if error.field in request and error.field in (*CHOICES, "m") and error.field not in own:
                raise
            raise InputError(f"shapes[{index}].{error.field}", error.reason) from error
    # Shapes without any m are a recorded model, whose configs are chosen together like a planned one's.
    return Asked(list(dict.fromkeys(problems)), for_model=not any("m" in shape for shape in shapes))


def _of_model(request: _Request, *, preview: bool) -> Asked:
    if "groups" in request:
        raise InputError("groups", "applies to shapes: a model's groups follow from its experts and ep")
    if request.get("variant"):
        raise InputError("variant", "applies to shapes: a model's variants follow from its config")
    plan = plan_model(request["model"], **{name: request.get(name, default) for name, default in _SHARDING.items()})
    if not (plan.layers or (request.get("op") and plan.ops)):
        if preview:
            return Asked([], for_model=True, skipped=plan.skipped, layers=plan.left, plan=plan)
        raise InputError("model", " ".join((f"there is nothing to tune, as {plan.why_empty()}.", *plan.notes)))
    wanted = _wanted_ops(request, plan)
    ops = wanted if request.get("op") else None
    shapes, choices = plan.shapes(request.get("m"), ops), _choices(request, wanted)
    gpus, caps = _names(request, "gpu"), _caps(request)
    timings = {op: _names(request, "timing") if request.get("timing") else plan.timings(op) for op in wanted}
    _check_size("m", sum(len(timings[shape.op]) for shape in shapes) * len(gpus) * len(caps))
    problems = [
        make_problem(**vars(shape) | choices[shape.op], gpu=gpu, num_sms=cap, timing=timing)
        for gpu, cap in product(gpus, caps)
        for timing in dict.fromkeys(each for op in wanted for each in timings[op])
        for shape in shapes
        if timing in timings[shape.op] and (ops or _runs(shape.op, gpu, request.get("space")))
    ]
    return Asked(list(dict.fromkeys(problems)), True, plan.skipped, (*plan.layers_of(ops), *plan.left), plan)


def _runs(op: str, gpu: str | None, space: str | None) -> bool:
    """A model's job passes over the ops that stay with the engine on this GPU, or in batch-invariant mode."""
    record = op_named(op)
    spaces = [record.spaces[name] for name in record.spaces_on(gpu_of(gpu))]
    return any(each.same_bits or space not in invariance.NAMES for each in spaces)


def _names(request: _Request, field: str) -> Sequence[str | None]:
    """Those with commas between them."""
    if not request.get(field):
        return [None]
    names = [name.strip() for name in request[field].split(",")]
    if not all(names):
        raise InputError(field, f"{request[field]!r} has an empty name in it")
    return list(dict.fromkeys(names))


def _caps(request: _Request) -> Sequence[int | None]:
    caps = request.get("num_sms")
    return list(dict.fromkeys(caps)) if isinstance(caps, list) else [caps]


def _check_size(field: str, count: int) -> None:
    if count > MAX_JOB_PROBLEMS:
        raise InputError(field, f"a job may hold {MAX_JOB_PROBLEMS:,} problems, and these make {count:,}")


def _wanted_ops(request: _Request, plan: Plan) -> list[str]:
    names = request["op"].split(",") if request.get("op") else [layer.op for layer in plan.layers]
    wanted, planned = list(dict.fromkeys(name.strip() for name in names)), plan.ops
    for name in wanted:
        if name not in planned:
            raise InputError("op", f"this model's plan has no {name!r}, only {', '.join(planned)}")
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
        for_all = key_field == "space" and value in invariance.NAMES
        takers = [name for name in names if for_all or value in offered[name]]
        if not takers:
            known = dict.fromkeys(choice for name in names for choice in offered[name])
            raise InputError(key_field, f"the ops of this job take {' or '.join(known)}, not {value!r}")
        for name in takers:
            choices[name][key_field] = value
    return choices
