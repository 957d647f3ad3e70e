"""Books as files: fetched, imported, published and deleted."""

import asyncio
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Header, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from tilebook.kernels.errors import InputError
from tilebook.service import limits
from tilebook.service.books.book_store import BookFile, BookStore
from tilebook.service.books.schemas import Imported, Publication, Published, PublishedBook, Unknown
from tilebook.service.schemas import Page
from tilebook.service.web.routes.parameters import BookId, GpuName, Limit, Offset, only_parameters
from tilebook.service.web.routes.routers import guarded_router, refusals
from tilebook.tuner.books.keys import default_gpu

T = TypeVar("T")

Etags = Annotated[str, Header(alias="If-None-Match")]

_BOOK_CONTENT = {"application/json": {"schema": {"type": "object", "description": "A book file"}}}
_TAKES_A_BOOK = {"requestBody": {"required": True, "content": _BOOK_CONTENT}}
_BOOK: dict[int | str, dict[str, Any]] = {
    200: {"content": _BOOK_CONTENT},
    304: {"description": "The book is still the one in `If-None-Match`"},
}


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

    @router.get("/v1/book", responses=_BOOK, dependencies=only_parameters("gpu", "revisions"))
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

    @router.post("/v1/book", dependencies=only_parameters(), openapi_extra=_TAKES_A_BOOK)
    async def import_book(request: Request) -> Imported:
        """Adds a book file's entries to the live book, all or none, and publishes the file under its id."""
        return await read_body(request, book_store.take_in)

    @router.post("/v1/book/unknown", dependencies=only_parameters(), openapi_extra=_TAKES_A_BOOK)
    async def count_unknown(request: Request) -> Unknown:
        """Counts the entries of a book file that the database never had. It changes nothing."""
        return Unknown(unknown=await read_body(request, book_store.count_unknown))

    @router.post("/v1/books", status_code=201, dependencies=only_parameters())
    def publish_book(response: Response, request: Publication | None = None) -> Published:
        """Freezes the live book under the hash of its content. The same content gives the same book again."""
        request = request or Publication()
        book = book_store.publish(request.gpu, request.name)
        response.headers["Location"] = f"/v1/books/{book.id}"
        return book

    @router.get("/v1/books", dependencies=only_parameters("limit", "offset"))
    def list_books(limit: Limit = 50, offset: Offset = 0) -> PublishedBooks:
        """Lists the published books, newest first."""
        return PublishedBooks(
            books=book_store.newest(limit, offset), total=book_store.total(), default_gpu=default_gpu().name
        )

    @router.get(
        "/v1/books/{id}",
        responses=_BOOK | refusals("There is no such book"),
        dependencies=only_parameters("gpu"),
    )
    def published_book(book_id: BookId, gpu: GpuName = "", etags: Etags = "") -> Response:
        """A published book's file, which never changes. A name with several books needs `gpu`."""
        return _served(book_store.published(book_id, gpu), etags)

    @router.delete(
        "/v1/books/{id}",
        responses=refusals("There is no such book", "A name points to it"),
        dependencies=only_parameters(),
    )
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
