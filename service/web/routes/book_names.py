"""Names that point to published books."""

from typing import Annotated

from fastapi import APIRouter, Query

from tilebook.service import limits
from tilebook.service.books.names import Names
from tilebook.service.books.schemas import BookName, NameHistory, NameTarget
from tilebook.service.schemas import Output
from tilebook.service.web.routes.parameters import Limit, Offset, only_parameters
from tilebook.service.web.routes.routers import guarded_router, refusals

_NOT_FOUND = refusals("There is no such name")

OnlyGpu = Annotated[str, Query(max_length=limits.MAX_TEXT, description="Change only the book of this GPU type.")]


class BookNames(Output):
    names: list[BookName]


def name_routes(names: Names) -> APIRouter:
    router = guarded_router("names")

    @router.get("/v1/names", dependencies=only_parameters())
    def list_names() -> BookNames:
        """Lists the names, each with its book for each GPU type."""
        return BookNames(names=names.all())

    @router.get("/v1/names/{name}", responses=_NOT_FOUND, dependencies=only_parameters("limit", "offset"))
    def name_history(name: str, limit: Limit = limits.MAX_LISTED, offset: Offset = 0) -> NameHistory:
        """A name's books, and the history of its moves."""
        return names.history(name, limit, offset)

    @router.put("/v1/names/{name}", responses=refusals("There is no such book"), dependencies=only_parameters("gpu"))
    def point_name(name: str, target: NameTarget, gpu: OnlyGpu = "") -> NameHistory:
        """Points a name to a published book. Its books of other GPU types stay."""
        return names.point(name, target.book, gpu)

    @router.post(
        "/v1/names/{name}/back",
        responses=refusals("There is no such name", "It has no earlier book, or that has been deleted"),
        dependencies=only_parameters("gpu"),
    )
    def move_name_back(name: str, gpu: OnlyGpu = "") -> NameHistory:
        """Undoes a name's last move. Repeat it to go further back."""
        return names.move_back(name, gpu)

    @router.delete("/v1/names/{name}", responses=_NOT_FOUND, dependencies=only_parameters("gpu"))
    def remove_name(name: str, gpu: OnlyGpu = "") -> NameHistory:
        """Removes a name. Its history stays, so moving back restores it."""
        return names.remove(name, gpu)

    return router
