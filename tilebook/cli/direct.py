"""The methods of `Client` that `books` and `jobs` use, straight on the database. This needs the server's libraries."""

import time
from collections.abc import Iterator
from functools import cached_property

import sqlalchemy as sa

from tilebook.client.remote.replies import FetchedBook, Imported, Job, PublishedBook
from tilebook.service.books.book_store import BookStore
from tilebook.service.books.schemas import Publication
from tilebook.service.db.mirror import Mirror
from tilebook.service.jobs.board import JobBoard

_FOLLOW_SECONDS = 0.25


class Direct:
    def __init__(self, engine: sa.Engine) -> None:
        self._engine = engine
        self._mirror = Mirror(engine)
        self._book_store = BookStore(engine, self._mirror)

    @cached_property
    def _board(self) -> JobBoard:
        return JobBoard(self._engine)

    def jobs(self, limit: int) -> list[Job]:
        return [Job.from_json(job.model_dump(mode="json")) for job in self._board.newest(limit)]

    def job(self, job_id: str) -> Job:
        return Job.from_json(self._board.job(job_id).model_dump(mode="json"))

    def cancel(self, job_id: str) -> Job:
        return Job.from_json(self._board.cancel(job_id).model_dump(mode="json"))

    def follow(self, job_id: str) -> Iterator[Job]:
        while not (job := self.job(job_id)).ended:
            yield job
            time.sleep(_FOLLOW_SECONDS)
        yield job

    def book(self, gpu: str | None, *, book_id: str | None) -> FetchedBook:
        self._mirror.refresh()
        file = self._book_store.live(gpu) if book_id is None else self._book_store.published(book_id)
        return FetchedBook(file.data, f'"{file.id}"')

    def publish(self, gpu: str | None, *, name: str | None) -> PublishedBook:
        request = Publication.parse({"gpu": gpu, "name": name})
        return PublishedBook.from_json(self._book_store.publish(request.gpu, request.name).model_dump(mode="json"))

    def books(self, limit: int) -> list[PublishedBook]:
        return [PublishedBook.from_json(book.model_dump(mode="json")) for book in self._book_store.newest(limit)]

    def import_book(self, data: bytes) -> Imported:
        return Imported.from_json(self._book_store.take_in(data).model_dump())
