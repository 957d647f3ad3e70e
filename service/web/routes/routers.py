"""What the routes have in common. A query parameter that a route does not know is refused, never ignored."""

from typing import Annotated, Any
from urllib.parse import parse_qsl

from fastapi import APIRouter, Depends, Path, Query, Request, Security
from fastapi.security import HTTPBearer
from pydantic import BaseModel

from tilebook.kernels.errors import InputError
from tilebook.service import limits
from tilebook.service.web.refusals import Error

Id = Annotated[str, Path(alias="id", pattern=r"^[\w-]{1,64}$")]
_ID_OR_NAME = r"^[\w.-]{1,64}$"
BookId = Annotated[str, Path(alias="id", pattern=_ID_OR_NAME, description="A book's id, or a name.")]
OtherBookId = Annotated[str, Path(alias="other", pattern=_ID_OR_NAME)]
GpuName = Annotated[str, Query(max_length=limits.MAX_TEXT, description="The GPU type. Defaults to the service's.")]
Limit = Annotated[int, Query(ge=1, le=limits.MAX_LISTED)]
Offset = Annotated[int, Query(ge=0, lt=1 << 31, description="How many items to skip, to get a later page.")]

# This only gives the docs their Authorize button. `tilebook.service.web.access` does the checking.
_BEARER = Security(HTTPBearer(auto_error=False, description="The service's token, if it has one"))
TOKEN_IN_DOCS: dict[str, Any] = {"security": [{"HTTPBearer": []}]}
"""The same as `openapi_extra`, for a route that cannot spare the time of a dependency."""

Responses = dict[int | str, dict[str, Any]]

QUEUE_FULL: Responses = {429: {"model": Error, "description": "Too much work is queued"}}


def read_parameters(request: Request) -> dict[str, str]:
    parameters = {}
    for name, value in parse_qsl(request.scope["query_string"].decode("latin-1"), keep_blank_values=True):
        if name in parameters:
            raise InputError(name[: limits.MAX_TEXT] or "query", "is given twice")
        parameters[name] = value
    return parameters


async def _refuse_unknown(request: Request) -> None:
    route = request.scope["route"]
    if "parameters" not in (route.openapi_extra or ()):  # such a route parses them with a model of its own
        known = {parameter.alias for parameter in route.dependant.query_params}
        for name in read_parameters(request):
            if name not in known:
                raise InputError(name[: limits.MAX_TEXT] or "query", "is not a query parameter of this route")


KNOWN_PARAMETERS = Depends(_refuse_unknown)


def documented_parameters(model: type[BaseModel], example: dict[str, int]) -> list[dict[str, Any]]:
    """A model's fields as OpenAPI parameters, those of the example first."""
    schema = model.model_json_schema()
    return [
        {
            "name": name,
            "in": "query",
            "required": name in schema.get("required", ()),
            "description": field.get("description", ""),
            # A query string has no null: a parameter is left out instead.
            "schema": field.get("anyOf", [field])[0],
            **({"example": example[name]} if name in example else {}),
        }
        for name, field in sorted(schema["properties"].items(), key=lambda item: item[0] not in example)
    ]


def refusals(not_found: str, conflict: str | None = None) -> Responses:
    """For the docs of a route."""
    return {status: {"model": Error, "description": why} for status, why in ((404, not_found), (409, conflict)) if why}


def guarded_router(tag: str) -> APIRouter:
    return APIRouter(
        tags=[tag],
        dependencies=[_BEARER, KNOWN_PARAMETERS],
        responses={
            401: {"model": Error, "description": "The token is missing or wrong"},
            403: {"model": Error, "description": "The token allows only reads, or the request is from another site"},
            503: {"model": Error, "description": "The database is unavailable"},
        },
    )
