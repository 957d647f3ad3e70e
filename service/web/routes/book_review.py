"""What a book holds, and how two differ."""

from fastapi import APIRouter

from tilebook.service.books.book_store import BookStore
from tilebook.service.jobs.schemas import JobRequest
from tilebook.service.jobs.specs import make_spec
from tilebook.service.web.routes.parameters import BookId, GpuName, OtherBookId, only_parameters
from tilebook.service.web.routes.routers import guarded_router, refusals
from tilebook.tuner.books.contents import Contents, Coverage, contents_of, coverage_of
from tilebook.tuner.books.differences import Differences, differences, read_pair

_NOT_FOUND = refusals("There is no such book")


def review_routes(book_store: BookStore) -> APIRouter:
    router = guarded_router("books")

    @router.get("/v1/books/{id}/contents", responses=_NOT_FOUND, dependencies=only_parameters("gpu"))
    def book_contents(book_id: BookId, gpu: GpuName = "") -> Contents:
        """The ops and shapes of a published book or of `live`, and how much is stale for the service's release."""
        return contents_of(book_store.read(book_id, gpu))

    @router.post("/v1/books/{id}/coverage", responses=_NOT_FOUND, dependencies=only_parameters())
    def book_coverage(book_id: BookId, request: JobRequest) -> Coverage:
        """How much of a job's problems a book has. It changes nothing, and `gpu` defaults to the book's."""
        frozen = book_store.read(book_id, request.gpu)
        spec = make_spec(request.model_copy(update={"gpu": request.gpu or frozen.gpu.name}))
        return coverage_of(frozen.book, spec.problems)

    @router.get("/v1/books/{id}/diff/{other}", responses=_NOT_FOUND, dependencies=only_parameters("gpu"))
    def book_differences(book_id: BookId, other: OtherBookId, gpu: GpuName = "") -> Differences:
        """What is added, removed, faster and slower in the other book. `gpu` defaults to that of either book."""
        return differences(*read_pair(book_store.read, book_id, other, gpu))

    return router
