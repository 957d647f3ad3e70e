"""Query strings. A parameter that a route does not know is refused, never ignored."""

from typing import Annotated, Any
from urllib.parse import parse_qsl

from fastapi import Depends, Path, Query, Request
from pydantic import BaseModel

from tilebook.kernels.errors import InputError
from tilebook.service import limits

Id = Annotated[str, Path(alias="id", pattern=r"^[\w-]{1,64}$")]
_ID_OR_NAME = r"^[\w.-]{1,64}$"
BookId = Annotated[str, Path(alias="id", pattern=_ID_OR_NAME, description="A book's id, or a name.")]
OtherBookId = Annotated[str, Path(alias="other", pattern=_ID_OR_NAME)]
GpuName = Annotated[str, Query(max_length=limits.MAX_TEXT, description="The GPU type. Defaults to the service's.")]
Limit = Annotated[int, Query(ge=1, le=limits.MAX_LISTED)]
Offset = Annotated[int, Query(ge=0, lt=1 << 31, description="How many items to skip, to get a later page.")]


def read_parameters(request: Request) -> dict[str, str]:
    parameters = {}
    for name, value in parse_qsl(request.scope["query_string"].decode("latin-1"), keep_blank_values=True):
        if name in parameters:
            raise InputError(name[: limits.MAX_TEXT] or "query", "is given twice")
        parameters[name] = value
    return parameters


def only_parameters(*known: str) -> list[Any]:
    """The dependencies of a route that takes no other parameters than these."""

    async def check(request: Request) -> None:
        for name in read_parameters(request):
            if name not in known:
                raise InputError(name[: limits.MAX_TEXT] or "query", "is not a query parameter of this route")

    return [Depends(check)]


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
