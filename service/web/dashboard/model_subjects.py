"""Jobs, deployments and shipped models, in the one form that a model's page is drawn from."""

import functools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import sqlalchemy as sa

from tilebook.kernels.errors import InputError
from tilebook.kernels.gpus import H100, Gpu
from tilebook.service import limits
from tilebook.service.db.tables import deployments, job_plans, job_problems, jobs, key_of
from tilebook.service.errors import NotFoundError
from tilebook.service.jobs.schemas import JobRequest, SkippedLayer
from tilebook.service.jobs.specs import make_spec
from tilebook.service.web.dashboard.schemas import Target
from tilebook.tuner.books import grids
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.books.shipped.deployments import DEPLOYMENTS, SIZES, Deployment
from tilebook.tuner.jobs.request import default_problems
from tilebook.tuner.plans import load_config

Layer = Mapping[str, Any]
"""Some fields of a `PlanLayer`. It may also have `calls`, and `rows`: its m for each batch."""

_SHAPE = {"op": None, "n": 0, "k": 0, "groups": 1, "variant": ""}

SHIPPED = {
    f"{each.model}-tp{each.tp}-ep{each.ep}" + (f"-sms{each.num_sms}" if each.num_sms else ""): each
    for each in DEPLOYMENTS
}


@dataclass(frozen=True)
class Subject:
    name: str
    layers: Sequence[Layer]
    problems: Sequence[Problem]
    batches: Sequence[int]
    job_id: str | None = None
    is_open: bool = False
    share: float | None = None
    notes: Sequence[str] = ()
    skipped: Sequence[SkippedLayer] = ()

    @functools.cached_property
    def targets(self) -> list[Target]:
        """An op that ignores a cap on SMs has all of them in its key, which makes no target of its own."""
        capped = [each for each in self.problems if each.k] or self.problems
        pairs = dict.fromkeys((each.gpu, each.num_sms) for each in capped)
        return [Target(gpu=gpu, num_sms=num_sms) for gpu, num_sms in pairs]

    def problems_of(self, layer: Layer) -> list[Problem]:
        return self._by_shape.get(shape_of(layer), [])

    @functools.cached_property
    def _by_shape(self) -> dict[tuple[Any, ...], list[Problem]]:
        found = defaultdict(list)
        for problem in self.problems:
            found[shape_of(problem._asdict())].append(problem)
        return found


def shape_of(layer: Layer) -> tuple[Any, ...]:
    return tuple(layer.get(name, default) for name, default in _SHAPE.items())


def subject_of(name: str, layers: Sequence[Layer], problems: Sequence[Problem], job_id: str | None = None) -> Subject:
    """Without layers, each weight shape stands for one, and its values of m for the batches."""
    if planned := next((layer["rows"] for layer in layers if "rows" in layer), None):
        return Subject(name, layers, problems, sorted(map(int, planned)), job_id)
    shapes = dict.fromkeys(shape_of(problem._asdict()) for problem in problems)
    layers = layers or [dict(zip(_SHAPE, shape, strict=True)) for shape in shapes]
    dense = [problem for problem in problems if problem.groups == 1] or problems
    return Subject(name, layers, problems, sorted({problem.m for problem in dense}), job_id)


def of_job(connection: sa.Connection, job_id: str) -> Subject:
    job = connection.execute(jobs.select().where(jobs.c.id == job_id)).first()
    if job is None:
        raise NotFoundError("job", job_id)
    # A deployment's job holds only what the books lacked of it.
    if deployment_id := connection.scalar(sa.select(deployments.c.id).where(deployments.c.job_id == job_id)):
        return of_deployment(connection, deployment_id)
    keys = sa.select(*key_of(job_problems)).where(job_problems.c.job_id == job_id).order_by(job_problems.c.position)
    problems = [Problem(*key) for key in connection.execute(keys)]
    layers = connection.scalar(sa.select(job_plans.c.layers).where(job_plans.c.job_id == job_id))
    subject = subject_of(job.name or job.summary or job_id, layers or (), problems, job_id)
    skipped = [SkippedLayer(**layer) for layer in job.skipped]
    return replace(subject, is_open=job.ending is None, share=job.share, notes=job.notes, skipped=skipped)


def of_deployment(connection: sa.Connection, deployment_id: str) -> Subject:
    row = connection.execute(deployments.select().where(deployments.c.id == deployment_id)).first()
    if row is None:
        raise NotFoundError("deployment", deployment_id)
    layers: dict[tuple[Any, ...], Layer] = {}
    problems: dict[Problem, None] = {}
    for layer in row.layers:
        own, shown = _reported(layer, row.gpu)
        problems |= dict.fromkeys(own)
        layers.setdefault((layer.get("name"), shape_of(shown)), shown)  # SGLang's come once for each timing
    return Subject(row.name, list(layers.values()), list(problems), grids.TOKENS, row.job_id)


def _reported(layer: Layer, gpu: str) -> tuple[list[Problem], Layer]:
    if "op" not in layer:
        return [], layer
    try:
        problems = default_problems({"n": 0, **layer, "gpu": gpu})
    except InputError as error:
        return [], {**layer, "op": None, "reason": f"the service cannot tune it: {error}"}
    return problems, {**layer, **problems[0]._asdict()}


@functools.cache
def of_shipped(model_id: str, gpu: Gpu) -> Subject:
    """As vLLM's plug-in runs it."""
    if (model := SHIPPED.get(model_id)) is None:
        raise NotFoundError("shipped model", model_id)
    config = load_config(str(SIZES / f"{model.model}-sizes.json"))
    fields = {"model": config, "tp": model.tp, "ep": model.ep, "num_sms": model.num_sms, "gpu": gpu.name}
    spec = make_spec(JobRequest.parse(fields))
    return replace(subject_of(_title(model), spec.layers, spec.problems), share=spec.share)


def layer_names(connection: sa.Connection) -> dict[tuple[Any, ...], set[str]]:
    """By `shape_of`, in the shipped models and in the newest jobs and deployments."""
    planned = sa.select(job_plans.c.layers).join(jobs).order_by(jobs.c.created_at.desc())
    reported = sa.select(deployments.c.layers).order_by(deployments.c.seen_at.desc())
    models = [of_shipped(model_id, H100).layers for model_id in SHIPPED]
    models += (layers for query in (planned, reported) for layers in connection.scalars(query.limit(limits.MAX_LISTED)))
    names = defaultdict(set)
    for layer in (layer for layers in models for layer in layers if layer.get("name")):
        names[shape_of(layer)].add(layer["name"])
    return dict(names)


def _title(model: Deployment) -> str:
    settings = f"tp {model.tp}", model.ep > 1 and f"ep {model.ep}", model.num_sms and f"{model.num_sms} SMs"
    return ", ".join(map(str, filter(None, (model.model, *settings))))
