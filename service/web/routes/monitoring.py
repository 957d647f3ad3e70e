"""How the service and its workers are doing. These routes wait for the database, so they run in threads."""

import sqlalchemy as sa
from fastapi import APIRouter
from fastapi.responses import PlainTextResponse
from prometheus_client import generate_latest

from tilebook.service.jobs.board import JobBoard
from tilebook.service.web.dashboard.activity import Overview, Workers, overview, worker_views
from tilebook.service.web.metrics import Metrics
from tilebook.service.web.routes.routers import Offset, guarded_router


def monitoring_routes(engine: sa.Engine, board: JobBoard, metrics: Metrics) -> APIRouter:
    router = guarded_router("operations")

    @router.get("/v1/workers")
    def list_workers() -> Workers:
        """Lists the workers, each with its GPU, host, state and job."""
        with engine.connect() as connection:
            return Workers(workers=worker_views(connection))

    @router.get("/v1/overview")
    def job_overview(offset: Offset = 0) -> Overview:
        """The open jobs, a page of the finished ones, and the jobs for misses."""
        return overview(engine, board, offset)

    @router.get("/metrics", response_class=PlainTextResponse, openapi_extra={"parameters": []})  # a scraper may add any
    def prometheus_metrics() -> PlainTextResponse:
        """Prometheus metrics: lookups and their latency, the queue's depth and the time spent tuning."""
        return PlainTextResponse(generate_latest(metrics.registry), media_type="text/plain; version=0.0.4")

    return router
