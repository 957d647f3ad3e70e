"""The web application. It loads neither torch nor CUDA."""

import gc
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Literal

import sqlalchemy as sa
from fastapi import FastAPI, Request

from tilebook.kernels.runtime.devices import visible_devices
from tilebook.service.books.additions import Additions
from tilebook.service.books.book_store import BookStore
from tilebook.service.books.deployments import Deployments
from tilebook.service.books.misses import Misses
from tilebook.service.books.names import Names
from tilebook.service.db.mirror import Mirror
from tilebook.service.db.watch import Watch
from tilebook.service.jobs.board import JobBoard
from tilebook.service.periodic import repeating
from tilebook.service.schemas import Output
from tilebook.service.settings import Settings
from tilebook.service.web.access import Access, Rights
from tilebook.service.web.bodies import limit_bodies
from tilebook.service.web.dashboard.model_routes import model_routes
from tilebook.service.web.dashboard.page import page_routes
from tilebook.service.web.metrics import Metrics
from tilebook.service.web.refusals import Error, handle_errors
from tilebook.service.web.routes.books import addition_routes, book_routes, name_routes, review_routes
from tilebook.service.web.routes.jobs import job_routes
from tilebook.service.web.routes.lookups import lookup_routes
from tilebook.service.web.routes.monitoring import monitoring_routes
from tilebook.service.web.routes.reports import deployment_routes, miss_routes
from tilebook.service.web.routes.results import result_routes
from tilebook.service.web.routes.routers import KNOWN_PARAMETERS, TOKEN_IN_DOCS
from tilebook.service.worker.supervisor import Command, supervising
from tilebook.version import __version__

_SWEEP_SECONDS = 1.0
# A batch holds thousands of objects and no cycles. At Python's default of 700 they would be walked again and again.
_OBJECTS_PER_COLLECTION = 30_000


class Health(Output):
    status: Literal["ok", "degraded"]
    """`degraded` while the database cannot be read or written. Lookups are still answered."""
    reason: str | None
    results: int
    """How many stored results have been loaded, with those that later ones have replaced."""
    problems: int
    """How many keys have a result."""
    version: str
    """Tilebook's, in this web process."""


def create_app(engine: sa.Engine, settings: Settings, workers: Sequence[Command] = ()) -> FastAPI:
    """The worker commands run for as long as the application does."""
    visible_devices()  # it starts a process, so it must be cached before a lookup needs the default GPU
    mirror = Mirror(engine)
    mirror.refresh()
    watch = Watch(engine, mirror)
    book_store = BookStore(engine, mirror)
    board = JobBoard(engine)
    misses = Misses(engine, mirror, board, tune=settings.tune_misses)
    deployments = Deployments(engine, mirror, board, tune=settings.tune_misses)
    access = Access(settings)
    metrics = Metrics(engine, mirror, watch)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        # The modules and the book stay for good. A collection that walked them would stall every lookup.
        gc.freeze()
        gc.set_threshold(_OBJECTS_PER_COLLECTION)
        sweeping = repeating(misses.sweep, _SWEEP_SECONDS, "Cannot store or queue misses")
        queueing = repeating(deployments.sweep, _SWEEP_SECONDS, "Cannot queue deployments")
        with watch.running(), sweeping, queueing, supervising(workers):
            yield

    app = FastAPI(
        title="Tilebook",
        summary="The fastest known launch config of a GPU kernel, for each shape.",
        version=__version__,
        lifespan=lifespan,
        responses={422: {"model": Error, "description": "A field of the request is invalid"}},
        redoc_url=None,
        docs_url=None,  # FastAPI's own needs a CDN, so `page_routes` has it
        servers=[{"url": "./"}],  # relative, for any prefix that a proxy adds
    )
    app.add_middleware(limit_bodies)
    app.add_middleware(access.guard)
    handle_errors(app, watch.note_refusal)
    app.include_router(lookup_routes(mirror.book, misses.note, access, metrics))
    app.include_router(job_routes(board, mirror))
    app.include_router(book_routes(book_store))
    app.include_router(review_routes(book_store))
    app.include_router(name_routes(Names(engine)))
    app.include_router(addition_routes(Additions(engine, mirror)))
    app.include_router(miss_routes(misses))
    app.include_router(deployment_routes(deployments))
    app.include_router(result_routes(engine, mirror))
    app.include_router(monitoring_routes(engine, board, metrics))
    app.include_router(model_routes(engine, mirror))
    app.include_router(page_routes())

    @app.get("/healthz", tags=["operations"])
    async def health() -> Health:
        """Answers 200 whenever lookups work. It needs no token."""
        trouble = watch.trouble
        return Health(
            status="degraded" if trouble else "ok",
            reason=trouble,
            results=mirror.result_count,
            problems=sum(len(series) for _, series in mirror.book.shapes()),
            version=__version__,
        )

    @app.get("/v1/access", tags=["operations"], dependencies=[KNOWN_PARAMETERS], openapi_extra=TOKEN_IN_DOCS)
    async def own_rights(request: Request) -> Rights:
        """What the caller's token is, and what it allows. Anyone may ask."""
        return access.rights(request.scope)

    return app
