"""Gives every refusal one form: the field at fault, and why."""

import json
import logging
from collections.abc import Callable, Mapping

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from sqlalchemy.exc import SQLAlchemyError
from starlette.exceptions import HTTPException

from tilebook.kernels.errors import InputError
from tilebook.service.db.database import cause_of
from tilebook.service.errors import ConflictError, NotFoundError, QueueFullError
from tilebook.service.schemas import Output, examples, input_error
from tilebook.tuner.books.resolve import NoResultError

logger = logging.getLogger(__name__)


class Error(Output):
    model_config = examples({"field": "k", "detail": "must be a multiple of 128, not 100"})

    field: str | None
    """The part of the request that is at fault."""
    detail: str


def refusal(status: int, field: str | None, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    # The text may quote the request, which can hold what UTF-8 cannot encode. `json.dumps` escapes that.
    return Response(json.dumps({"field": field, "detail": detail}), status, headers, "application/json")


def handle_errors(app: FastAPI, on_database_error: Callable[[], None]) -> None:
    @app.exception_handler(InputError)
    async def bad_value(_: Request, error: InputError) -> Response:
        status = 409 if isinstance(error, ConflictError) else 422
        return refusal(404 if isinstance(error, NotFoundError | NoResultError) else status, error.field, error.reason)

    @app.exception_handler(QueueFullError)
    async def too_much(_: Request, error: QueueFullError) -> Response:
        return refusal(429, None, str(error))

    @app.exception_handler(RequestValidationError)
    async def bad_type(request: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        if first["type"] == "json_invalid":
            return refusal(422, "body", f"is not JSON: {first['ctx']['error']} at character {first['loc'][1]}")
        if first["loc"] == ("body",):
            return refusal(422, "body", "must be a JSON object, sent with Content-Type: application/json")
        return await bad_value(request, input_error(first | {"loc": first["loc"][1:]}))

    @app.exception_handler(HTTPException)
    async def bad_request(_: Request, error: HTTPException) -> Response:
        return refusal(error.status_code, None, error.detail, error.headers)

    @app.exception_handler(SQLAlchemyError)
    async def no_database(_: Request, error: SQLAlchemyError) -> Response:
        on_database_error()
        logger.error("The database failed: %s", cause_of(error))
        return refusal(503, None, "the database is unavailable; the service's log says why")
