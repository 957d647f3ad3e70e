"""The routes that show models. They plan, or wait for the database, so they run in threads."""

import functools
from typing import Annotated

import sqlalchemy as sa
from fastapi import APIRouter, Path, Request

from tilebook.kernels.gpus import Gpu
from tilebook.service.db import store
from tilebook.service.db.database import count_rows
from tilebook.service.db.mirror import Mirror
from tilebook.service.db.tables import jobs
from tilebook.service.jobs.schemas import JobRequest, PlanLayer
from tilebook.service.jobs.specs import make_spec
from tilebook.service.web.dashboard import model_subjects as subjects
from tilebook.service.web.dashboard import schemas
from tilebook.service.web.dashboard.curves import shipped_book, shipped_gpu
from tilebook.service.web.dashboard.model_times import measured, times_of
from tilebook.service.web.routes.routers import (
    GpuName,
    Limit,
    Offset,
    documented_parameters,
    guarded_router,
    read_parameters,
    refusals,
)
from tilebook.tuner.books.shipped import shipped_books

ModelId = Annotated[str, Path(alias="id", pattern=r"^[\w.-]{1,64}$")]


def model_routes(engine: sa.Engine, mirror: Mirror) -> APIRouter:
    router = guarded_router("models")

    @router.get("/v1/models")
    def list_models(gpu: GpuName = "", limit: Limit = 20, offset: Offset = 0) -> schemas.Models:
        """The models of a GPU's shipped book, and those of the newest jobs."""
        chosen = shipped_gpu(gpu)
        submitted = jobs.c.for_model & (jobs.c.priority != "idle")
        query = (
            sa.select(*(jobs.c[name] for name in schemas.ModelJob.model_fields))
            .where(submitted)
            .limit(limit)
            .offset(offset)
        )
        with engine.connect() as connection:
            rows = connection.execute(query.order_by(jobs.c.created_at.desc(), jobs.c.id)).mappings()
            newest, total = [schemas.ModelJob(**row) for row in rows], count_rows(connection, jobs, submitted)
        gpus = [frozen.gpu.name for frozen in shipped_books()]
        return schemas.Models(gpu=chosen.name, gpus=gpus, shipped=_shipped_models(chosen), jobs=newest, total=total)

    @router.get(
        "/v1/models/{kind}/{id}",
        responses=refusals("There is no such job, deployment or shipped model"),
        openapi_extra={"parameters": documented_parameters(schemas.ModelQuery, {})},
    )
    def model_times(kind: schemas.ModelKind, model_id: ModelId, request: Request) -> schemas.ModelTimes:
        """A model's layers at one batch, each with its time and its share of them all."""
        query = schemas.ModelQuery.parse(read_parameters(request), from_text=True)
        if kind == "shipped":
            subject = subjects.of_shipped(model_id, shipped_gpu(query.gpu))
            return times_of(subject, {"shipped": shipped_book()}, query)
        with engine.connect() as connection:
            subject = (subjects.of_job if kind == "job" else subjects.of_deployment)(connection, model_id)
        return times_of(subject, {"site": mirror.book, "shipped": shipped_book()}, query)

    @router.post("/v1/plan")
    def preview_job(request: JobRequest) -> schemas.Preview:
        """What a job with this body would tune. It queues nothing, and counts as a read."""
        spec = make_spec(request, preview=True)
        subject = subjects.subject_of("", spec.layers, spec.problems)
        with engine.connect() as connection:
            stored = {} if spec.force else store.current_ids(connection, spec.problems)
        layers = [
            PlanLayer(**layer, problems=len(own), tuned=sum(each in stored for each in own))
            for layer in subject.layers
            for own in [subject.problems_of(layer)]
        ]
        count = len(spec.problems)
        return schemas.Preview(
            problems=count,
            to_time=count - len(stored),
            targets=subject.targets,
            layers=layers,
            skipped=spec.skipped,
            share=spec.share,
            notes=list(spec.notes),
        )

    return router


@functools.cache
def _shipped_models(gpu: Gpu) -> list[schemas.ShippedModel]:
    models, ops = [], {family.op for family, _ in shipped_book().shapes() if family.gpu == gpu.name}
    for model_id in subjects.SHIPPED:
        subject = subjects.of_shipped(model_id, gpu)
        tuned = sum(measured(problem, {"shipped": shipped_book()}) is not None for problem in subject.problems)
        # Models share some shapes, which does not make one a model of the book.
        if tuned > 0.75 * sum(problem.op in ops for problem in subject.problems):
            count = len(subject.problems)
            models.append(schemas.ShippedModel(id=model_id, name=subject.name, problems=count, tuned=tuned))
    return models
