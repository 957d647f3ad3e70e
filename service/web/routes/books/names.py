"""Names that point to published books."""

from fastapi import APIRouter

from tilebook.service.books.names import Names
from tilebook.service.books.schemas import BookName, NameHistory, NameTarget
from tilebook.service.schemas import Output
from tilebook.service.web.routes.parameters import only_parameters
from tilebook.service.web.routes.routers import guarded_router, refusals

_NOT_FOUND = refusals("There is no such name")


class BookNames(Output):
    names: list[BookName]


def name_routes(names: Names) -> APIRouter:
    router = guarded_router("names")

    @router.get("/v1/names", dependencies=only_parameters())
    def list_names() -> BookNames:
        return BookNames(names=names.all())

    @router.get("/v1/names/{name}", responses=_NOT_FOUND, dependencies=only_parameters())
    def name_history(name: str) -> NameHistory:
        """Where a name points, and where it has."""
        return names.history(name)

    @router.put("/v1/names/{name}", responses=refusals("There is no such book"), dependencies=only_parameters())
    def point_name(name: str, target: NameTarget) -> NameHistory:
        """Makes or moves a name."""
        return names.point(name, target.book)

    @router.post(
        "/v1/names/{name}/back",
        responses=refusals("There is no such name", "It has no earlier book, or that has been deleted"),
        dependencies=only_parameters(),
    )
    def move_name_back(name: str) -> NameHistory:
        """Undoes the last move that has not been undone."""
        return names.move_back(name)

    @router.delete("/v1/names/{name}", responses=_NOT_FOUND, dependencies=only_parameters())
    def remove_name(name: str) -> NameHistory:
        """Its history stays."""
        return names.remove(name)

    return router
