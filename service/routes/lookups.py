"""Which config to use. These routes run on the event loop and read only memory."""

import asyncio
from collections.abc import Callable
from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic_core import to_json

from tilebook.kernels.errors import InputError
from tilebook.service.routes.parameters import documented_parameters, only_parameters, read_parameters
from tilebook.service.schemas import Answer, Answers, Batch, Query
from tilebook.tuner.book import Book
from tilebook.tuner.problem import Problem
from tilebook.tuner.resolve import resolve

# A long batch lets other requests in after this many queries.
_QUERIES_PER_TURN = 32
_EXAMPLE = {"m": 16, "n": 2112, "k": 7168}


def lookup_routes(book: Book, note_miss: Callable[[Problem], None]) -> APIRouter:
    router = APIRouter(tags=["lookups"])
    books = (book,)

    def answer(query: Query) -> dict[str, Any]:
        found = resolve(query.problem(), books, query.revision, query.policy)
        if found.source != "measured" and query.policy == "best":
            note_miss(found.problem)
        return found.to_json()

    # FastAPI's own handling of a dozen parameters and of a response model would cost more than the lookup does.
    # So these routes parse and serialise in one call each, and name their models for the docs.
    @router.get(
        "/v1/config", response_model=Answer, openapi_extra={"parameters": documented_parameters(Query, _EXAMPLE)}
    )
    async def best_config(request: Request) -> Response:
        """The best known config for one problem. `m`, `n` and `k` alone are a whole query."""
        return _json(answer(Query.parse(read_parameters(request), from_text=True)))

    @router.post("/v1/config/batch", response_model=Answers, dependencies=only_parameters())
    async def best_configs(batch: Batch) -> Response:
        """Answers many queries, in order. One that is at fault fails the whole batch."""
        results = []
        for index, query in enumerate(batch.queries):
            try:
                results.append(answer(query))
            except InputError as error:
                raise InputError(f"queries[{index}].{error.field}", error.reason) from error
            if len(results) % _QUERIES_PER_TURN == 0:
                await asyncio.sleep(0)
        return _json({"results": results})

    return router


def _json(content: dict[str, Any]) -> Response:
    return Response(to_json(content), media_type="application/json")
