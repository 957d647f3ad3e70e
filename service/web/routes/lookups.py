"""Which config to use. These routes run on the event loop and read only memory."""

import asyncio
import functools
import time
from collections.abc import Callable
from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import Field
from pydantic_core import to_json

from tilebook.kernels.errors import InputError
from tilebook.service import limits
from tilebook.service.schemas import EXAMPLE_SHAPE, ConfigValues, Input, Key, Output, Query, choices_of, examples
from tilebook.service.web.access import Access
from tilebook.service.web.metrics import Metrics
from tilebook.service.web.refusals import Error
from tilebook.service.web.routes.routers import KNOWN_PARAMETERS, TOKEN_IN_DOCS, documented_parameters, read_parameters
from tilebook.tuner.books import resolve
from tilebook.tuner.books.book import Book
from tilebook.tuner.books.keys import make_problem, problem_maker
from tilebook.tuner.books.resolve import Source
from tilebook.tuner.books.shipped import before_shipped
from tilebook.tuner.ops import OPS, OUTLINED

# A long batch lets other requests in after this many queries.
_QUERIES_PER_TURN = 1000
_NO_RESULT: dict[int | str, dict[str, Any]] = {
    404: {"model": Error, "description": "The service lacks both the op's code and a result for this key"}
}


class Batch(Input):
    model_config = examples({"queries": [EXAMPLE_SHAPE, {"m": 32, "n": 4096, "k": 7168, "groups": 8, "num_sms": 112}]})

    queries: list[Query] = Field(max_length=limits.MAX_BATCH_QUERIES, fail_fast=True)


class Answer(Key):
    model_config = examples(
        make_problem(**EXAMPLE_SHAPE, gpu="h100")._asdict()
        | {
            "config": {"block_m": 64, "block_n": 16, "stages": 8, "multicast": 1, "smem_bytes": 86368},
            "source": "predicted",
            "revision": "5f1c0e6b2a9d",
            "time_us": None,
            "baseline_us": None,
        }
    )

    config: ConfigValues
    source: Source
    revision: str
    time_us: float | None
    """Null unless the source is `measured`."""
    baseline_us: float | None
    """The time of the wave rule's config, or of the op's untuned one."""
    note: str | None = None
    """Present only if nothing has run on the GPU type, so that the config is untested."""


class Answers(Output):
    results: list[Answer]
    """In the order of the queries."""


def lookup_routes(book: Book, note_misses: Callable[..., None], access: Access, metrics: Metrics) -> APIRouter:
    router = APIRouter(tags=["lookups"], responses=_NO_RESULT)
    books = before_shipped(book)

    def answer_some(queries: list[Query], first_index: int, *, may_queue: bool) -> list[dict[str, Any]]:
        recalled, unknown, maker_of = [], [], functools.cache(problem_maker)
        for index, query in enumerate(queries, first_index):
            try:
                try:
                    problem = maker_of(*choices_of(query))(query.m, query.n, query.k)
                except InputError:
                    problem = query.problem(books)  # only the books may know its op
                recalled.append(found := resolve.recall(problem, books, query.revision, query.policy))
            except InputError as error:
                raise type(error)(f"queries[{index}].{error.field}", error.reason) from error
            if found is None:
                unknown.append((problem, query.revision))
        predicted = iter(resolve.predict_all(unknown))
        answers = [found or next(predicted) for found in recalled]
        if may_queue:
            note_misses(*[each.problem for query, each in zip(queries, answers, strict=True) if _missed(query, each)])
        return [resolve.noted(found, books).to_json() for found in answers]

    # FastAPI's own handling of a dozen parameters and of a response model would cost more than the lookup does.
    # So these routes parse and serialise in one call each, and name their models for the docs.
    @router.get(
        "/v1/config",
        response_model=Answer,
        openapi_extra=TOKEN_IN_DOCS | {"parameters": documented_parameters(Query, EXAMPLE_SHAPE)},
    )
    async def best_config(request: Request) -> Response:
        """The best known config for one problem. `m`, `n` and `k` alone are a whole query."""
        began = time.perf_counter()
        query = Query.parse(read_parameters(request), from_text=True)
        found = resolve.resolve(query.problem(books), books, query.revision, query.policy)
        if _missed(query, found) and access.may_queue(request.scope):
            note_misses(found.problem)
        response = _json(found.to_json())
        metrics.looked_up(found.source, time.perf_counter() - began)
        return response

    @router.post(
        "/v1/config/batch", response_model=Answers, dependencies=[KNOWN_PARAMETERS], openapi_extra=TOKEN_IN_DOCS
    )
    async def best_configs(batch: Batch, request: Request) -> Response:
        """Answers many lookups, in order. One invalid lookup fails the whole batch."""
        began, may_queue = time.perf_counter(), access.may_queue(request.scope)
        results: list[dict[str, Any]] = []
        for start in range(0, len(batch.queries), _QUERIES_PER_TURN):
            results += answer_some(batch.queries[start : start + _QUERIES_PER_TURN], start, may_queue=may_queue)
            await asyncio.sleep(0)
        response = _json({"results": results})
        metrics.looked_up_batch((result["source"] for result in results), time.perf_counter() - began)
        return response

    return router


def _missed(query: Query, found: resolve.Answer) -> bool:
    op = found.problem.op
    return found.source != "measured" and query.policy == "best" and (op in OPS or op in OUTLINED)


def _json(content: dict[str, Any]) -> Response:
    return Response(to_json(content), media_type="application/json")
