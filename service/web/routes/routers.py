"""What the routes that use the database have in common."""

from typing import Any

from fastapi import APIRouter, Security
from fastapi.security import HTTPBearer

from tilebook.service.web.refusals import Error

# This only gives the docs their Authorize button. `tilebook.service.web.access` does the checking.
_BEARER = Security(HTTPBearer(auto_error=False, description="The service's token, if it has one"))
TOKEN_IN_DOCS: dict[str, Any] = {"security": [{"HTTPBearer": []}]}
"""The same as `openapi_extra`, for a route that cannot spare the time of a dependency."""

Responses = dict[int | str, dict[str, Any]]

QUEUE_FULL: Responses = {429: {"model": Error, "description": "Too much work is queued"}}


def refusals(not_found: str, conflict: str | None = None) -> Responses:
    """For the docs of a route."""
    return {status: {"model": Error, "description": why} for status, why in ((404, not_found), (409, conflict)) if why}


def guarded_router(tag: str) -> APIRouter:
    return APIRouter(
        tags=[tag],
        dependencies=[_BEARER],
        responses={
            401: {"model": Error, "description": "The token is missing or wrong"},
            403: {"model": Error, "description": "The token allows only reads, or the request is from another site"},
            503: {"model": Error, "description": "The database is unavailable"},
        },
    )
