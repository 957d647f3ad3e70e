"""The web application. It loads neither torch nor CUDA."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

import sqlalchemy as sa
from fastapi import FastAPI
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from tilebook.kernels.devices import visible_devices
from tilebook.service import limits
from tilebook.service.jobs import JobBoard
from tilebook.service.mirror import Mirror
from tilebook.service.routes.errors import handle_errors
from tilebook.service.routes.jobs import job_routes
from tilebook.service.routes.lookups import lookup_routes
from tilebook.service.schemas import Error, Health
from tilebook.service.supervisor import Command, supervising


def create_app(engine: sa.Engine, workers: Sequence[Command] = ()) -> FastAPI:
    """The worker commands run for as long as the application does."""
    visible_devices()  # it starts a process, so it must be cached before a lookup needs the default GPU
    mirror = Mirror(engine)
    mirror.refresh()

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with mirror.following(), supervising(workers):
            yield

    app = FastAPI(
        title="Tilebook",
        summary="The fastest known launch config of a GPU kernel, for each shape.",
        version="1",
        lifespan=lifespan,
        responses={422: {"model": Error, "description": "A field of the request is at fault"}},
        redoc_url=None,
    )
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=limits.MAX_BODY_BYTES)
    handle_errors(app)
    app.include_router(lookup_routes(mirror.book))
    app.include_router(job_routes(JobBoard(engine), mirror))

    @app.get("/healthz", tags=["operations"])
    async def health() -> Health:
        """Answers 200 whenever lookups do."""
        return Health(status="ok" if mirror.in_touch else "degraded", results=mirror.result_count)

    return app
