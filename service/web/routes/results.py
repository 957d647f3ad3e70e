"""Results that clients send, and stored ones for people to look at. These routes are slow, so they run in threads."""

from typing import Any

import sqlalchemy as sa
from fastapi import APIRouter, HTTPException, Request
from pydantic import BaseModel

from tilebook.service.books.uploads import Upload, Uploaded, take_upload
from tilebook.service.db.mirror import Mirror
from tilebook.service.web.dashboard import curves
from tilebook.service.web.dashboard.model_subjects import layer_names
from tilebook.service.web.dashboard.schemas import (
    Candidates,
    CandidatesQuery,
    Curve,
    CurveQuery,
    ShapesQuery,
    Source,
    TunedShapes,
)
from tilebook.service.web.refusals import Error
from tilebook.service.web.routes.routers import documented_parameters, guarded_router, read_parameters
from tilebook.tuner.books.book import Book


def _taking(model: type[BaseModel], **example: int) -> dict[str, Any]:
    return {"parameters": documented_parameters(model, example)}


def result_routes(engine: sa.Engine, mirror: Mirror) -> APIRouter:
    router, book = guarded_router("results"), mirror.book

    def book_of(source: Source) -> Book:
        return book if source == "site" else curves.shipped_book()

    @router.post("/v1/results")
    def upload_results(upload: Upload) -> Uploaded:
        """Adds what a client's own `@triton.autotune` kernels have timed to the live book, all or none."""
        return take_upload(engine, mirror, upload)

    @router.get("/v1/shapes", openapi_extra=_taking(ShapesQuery))
    def list_shapes(request: Request) -> TunedShapes:
        """The weight shapes that have stored results, or shipped ones."""
        query = ShapesQuery.parse(read_parameters(request), from_text=True)
        with engine.connect() as connection:
            names = layer_names(connection)
        return curves.tuned_shapes(book_of(query.source), query, names)

    @router.get("/v1/curve", openapi_extra=_taking(CurveQuery, n=2112, k=7168))
    def shape_curve(request: Request) -> Curve:
        """One weight shape's times against m: tuned, untuned, and the least that the hardware allows."""
        query = CurveQuery.parse(read_parameters(request), from_text=True)
        return curves.curve(book_of(query.source), query.family(book))

    @router.get(
        "/v1/candidates",
        openapi_extra=_taking(CandidatesQuery, m=16, n=2112, k=7168),
        responses={404: {"model": Error, "description": "The problem has no stored result"}},
    )
    def result_candidates(request: Request) -> Candidates:
        """Every config that was tried for a problem, with its time or why it failed."""
        query = CandidatesQuery.parse(read_parameters(request), from_text=True)
        problem = query.problem([book])
        with engine.connect() as connection:
            if found := curves.candidates_of(connection, problem, query.revision):
                return found
        raise HTTPException(404, f"{problem} has no stored result at this revision")

    return router
