"""Books: their files, contents and names, and taking back what was added to the live ones."""

import asyncio
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Header, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from tilebook.kernels.errors import InputError
from tilebook.service import limits
from tilebook.service.books.additions import Additions
from tilebook.service.books.book_store import BookFile, BookStore
from tilebook.service.books.names import Names
from tilebook.service.books.schemas import (
    Addition,
    BookName,
    Imported,
    NameHistory,
    NameTarget,
    Publication,
    Published,
    PublishedBook,
    Unknown,
)
from tilebook.service.jobs.schemas import JobRequest
from tilebook.service.jobs.specs import make_spec
from tilebook.service.schemas import Output, Page
from tilebook.service.web.routes.routers import (
    BookId,
    GpuName,
    Id,
    Limit,
    Offset,
    OtherBookId,
    guarded_router,
    refusals,
)
from tilebook.tuner.books.keys import default_gpu
from tilebook.tuner.books.review import (
    Contents,
    Coverage,
    Differences,
    contents_of,
    coverage_of,
    differences,
    read_pair,
)

T = TypeVar("T")

Etags = Annotated[str, Header(alias="If-None-Match")]

_BOOK_CONTENT = {"application/json": {"schema": {"type": "object", "description": "A book file"}}}
_TAKES_A_BOOK = {"requestBody": {"required": True, "content": _BOOK_CONTENT}}
_BOOK: dict[int | str, dict[str, Any]] = {
    200: {"content": _BOOK_CONTENT},
    304: {"description": "The book is still the one in `If-None-Match`"},
}

_NO_BOOK = refusals("There is no such book")

_NO_NAME = refusals("There is no such name")

OnlyGpu = Annotated[str, Query(max_length=limits.MAX_TEXT, description="Change only the book of this GPU type.")]

_NO_ADDITION = refusals("There is no such import or job", "The job is still open")


class PublishedBooks(Page):
    books: list[PublishedBook]
    """Newest first."""
    default_gpu: str
    """The type whose live book a request gets if it names none."""


def book_routes(book_store: BookStore) -> APIRouter:
    router = guarded_router("books")
    one_at_a_time = asyncio.Lock()  # a large book takes hundreds of megabytes once it is parsed

    async def read_body(request: Request, read: Callable[[bytes], T]) -> T:
        # A web page can send other types to a loopback service without the browser asking first.
        if request.headers.get("Content-Type", "").partition(";")[0].strip().lower() != "application/json":
            raise InputError("body", "must be a book file, sent with Content-Type: application/json")
        data = await request.body()
        async with one_at_a_time:
            return await run_in_threadpool(read, data)

    @router.get("/v1/book", responses=_BOOK)
    def live_book(
        gpu: GpuName = "",
        revisions: Annotated[str, Query(description="The caller's kernel revisions, with commas.")] = "",
        etags: Etags = "",
    ) -> Response:
        """The live book of one GPU type: all its current results, as a book file."""
        wanted = frozenset(revisions.split(",")) - {""}
        if len(wanted) > limits.MAX_REVISIONS:
            raise InputError("revisions", f"must be at most {limits.MAX_REVISIONS}, not {len(wanted):,}")
        return _served(book_store.live(gpu, wanted), etags)

    @router.post("/v1/book", openapi_extra=_TAKES_A_BOOK)
    async def import_book(request: Request) -> Imported:
        """Adds a book file's entries to the live book, all or none, and publishes the file under its id."""
        return await read_body(request, book_store.take_in)

    @router.post("/v1/book/unknown", openapi_extra=_TAKES_A_BOOK)
    async def count_unknown(request: Request) -> Unknown:
        """Counts the entries of a book file that the database never had. It changes nothing."""
        return Unknown(unknown=await read_body(request, book_store.count_unknown))

    @router.post("/v1/books", status_code=201)
    def publish_book(response: Response, request: Publication | None = None) -> Published:
        """Freezes the live book under the hash of its content. The same content gives the same book again."""
        request = request or Publication()
        book = book_store.publish(request.gpu, request.name)
        response.headers["Location"] = f"/v1/books/{book.id}"
        return book

    @router.get("/v1/books")
    def list_books(limit: Limit = 50, offset: Offset = 0) -> PublishedBooks:
        """Lists the published books, newest first."""
        return PublishedBooks(
            books=book_store.newest(limit, offset), total=book_store.total(), default_gpu=default_gpu().name
        )

    @router.get("/v1/books/{id}", responses=_BOOK | _NO_BOOK)
    def published_book(book_id: BookId, gpu: GpuName = "", etags: Etags = "") -> Response:
        """A published book's file, which never changes. A name with several books needs `gpu`."""
        return _served(book_store.published(book_id, gpu), etags)

    @router.delete("/v1/books/{id}", responses=refusals("There is no such book", "A name points to it"))
    def delete_book(book_id: BookId) -> PublishedBook:
        """Removes a published book. The live book keeps its results."""
        return book_store.delete(book_id)

    return router


def _served(file: BookFile, etags: str) -> Response:
    headers = {"ETag": f'"{file.id}"', "Cache-Control": "no-cache"}
    # A proxy that compresses the reply weakens its tag.
    if {headers["ETag"], "*"} & {etag.strip().removeprefix("W/") for etag in etags.split(",")}:
        return Response(status_code=304, headers=headers)
    return Response(file.data, headers=headers, media_type="application/json")


def review_routes(book_store: BookStore) -> APIRouter:
    router = guarded_router("books")

    @router.get("/v1/books/{id}/contents", responses=_NO_BOOK)
    def book_contents(book_id: BookId, gpu: GpuName = "") -> Contents:
        """The ops and shapes of a published book or of `live`, and how much is stale for the service's release."""
        return contents_of(book_store.read(book_id, gpu))

    @router.post("/v1/books/{id}/coverage", responses=_NO_BOOK)
    def book_coverage(book_id: BookId, request: JobRequest) -> Coverage:
        """How much of a job's problems a book has. It changes nothing, and `gpu` defaults to the book's."""
        frozen = book_store.read(book_id, request.gpu)
        spec = make_spec(request.model_copy(update={"gpu": request.gpu or frozen.gpu.name}))
        return coverage_of(frozen.book, spec.problems)

    @router.get("/v1/books/{id}/diff/{other}", responses=_NO_BOOK)
    def book_differences(book_id: BookId, other: OtherBookId, gpu: GpuName = "") -> Differences:
        """What is added, removed, faster and slower in the other book. `gpu` defaults to that of either book."""
        return differences(*read_pair(book_store.read, book_id, other, gpu))

    return router


class BookNames(Output):
    names: list[BookName]


def name_routes(names: Names) -> APIRouter:
    router = guarded_router("names")

    @router.get("/v1/names")
    def list_names() -> BookNames:
        """Lists the names, each with its book for each GPU type."""
        return BookNames(names=names.all())

    @router.get("/v1/names/{name}", responses=_NO_NAME)
    def name_history(name: str, limit: Limit = limits.MAX_LISTED, offset: Offset = 0) -> NameHistory:
        """A name's books, and the history of its moves."""
        return names.history(name, limit, offset)

    @router.put("/v1/names/{name}", responses=refusals("There is no such book"))
    def point_name(name: str, target: NameTarget, gpu: OnlyGpu = "") -> NameHistory:
        """Points a name to a published book. Its books of other GPU types stay."""
        return names.point(name, target.book, gpu)

    @router.post(
        "/v1/names/{name}/back",
        responses=refusals("There is no such name", "It has no earlier book, or that has been deleted"),
    )
    def move_name_back(name: str, gpu: OnlyGpu = "") -> NameHistory:
        """Undoes a name's last move. Repeat it to go further back."""
        return names.move_back(name, gpu)

    @router.delete("/v1/names/{name}", responses=_NO_NAME)
    def remove_name(name: str, gpu: OnlyGpu = "") -> NameHistory:
        """Removes a name. Its history stays, so moving back restores it."""
        return names.remove(name, gpu)

    return router


class AdditionList(Page):
    additions: list[Addition]
    """Newest first."""


def addition_routes(additions: Additions) -> APIRouter:
    router = guarded_router("additions")

    @router.get("/v1/additions")
    def list_additions(limit: Limit = 50, offset: Offset = 0, misses: bool = True) -> AdditionList:
        """The imports, jobs and uploads that have added results. `misses=false` leaves out the jobs for misses."""
        return AdditionList(
            additions=additions.newest(limit, offset, misses=misses), total=additions.total(misses=misses)
        )

    @router.put("/v1/additions/{id}/withdrawal", responses=_NO_ADDITION)
    def withdraw(addition_id: Id) -> Addition:
        """Withdraws an import, job or upload, so that earlier results apply again. Published books do not change."""
        return additions.withdraw(addition_id)

    @router.delete("/v1/additions/{id}/withdrawal", responses=_NO_ADDITION)
    def undo_withdrawal(addition_id: Id) -> Addition:
        """Restores the results of a withdrawn import, job or upload."""
        return additions.withdraw(addition_id, undo=True)

    @router.put("/v1/kernels/withdrawal")
    def withdraw_kernel(op: str) -> Addition:
        """Withdraws all of an op's present results, on every GPU type. Later results are not affected."""
        return additions.withdraw_kernel(op)

    @router.delete("/v1/kernels/withdrawal")
    def undo_withdrawal_of_kernel(op: str) -> Addition:
        """Undoes the op's latest withdrawal."""
        return additions.withdraw_kernel(op, undo=True)

    return router
