"""The methods of `Client` that `books` and `jobs` use, straight on the database. This needs the server's libraries."""

import os
import time
from collections.abc import Iterator
from functools import cached_property

import sqlalchemy as sa

from tilebook.client.remote.replies import Addition, BookName, FetchedBook, Imported, Job, PublishedBook
from tilebook.service.books.additions import Additions
from tilebook.service.books.book_store import BookStore
from tilebook.service.books.names import Names
from tilebook.service.books.schemas import Publication
from tilebook.service.db.mirror import Mirror
from tilebook.service.jobs.board import JobBoard

_FOLLOW_SECONDS = 0.25


class Direct:
    def __init__(self, engine: sa.Engine) -> None:
        self._engine = engine
        self._mirror = Mirror(engine)
        self._book_store = BookStore(engine, self._mirror)
        self._additions = Additions(engine)
        self._names = Names(engine)

    @cached_property
    def _board(self) -> JobBoard:
        return JobBoard(self._engine)

    def jobs(self, limit: int, offset: int) -> list[Job]:
        return [Job.from_json(job.model_dump(mode="json")) for job in self._board.newest(limit, offset)]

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
        file = (
            self._book_store.live(gpu)
            if book_id is None
            else self._book_store.published(book_id, gpu or os.environ.get("TILEBOOK_GPU"))
        )
        return FetchedBook(file.data, f'"{file.id}"')

    def publish(self, gpu: str | None, *, name: str | None) -> PublishedBook:
        request = Publication.parse({"gpu": gpu, "name": name})
        return PublishedBook.from_json(self._book_store.publish(request.gpu, request.name).model_dump(mode="json"))

    def books(self, limit: int, offset: int = 0) -> list[PublishedBook]:
        return [
            PublishedBook.from_json(book.model_dump(mode="json")) for book in self._book_store.newest(limit, offset)
        ]

    def import_book(self, data: bytes) -> Imported:
        return Imported.from_json(self._book_store.take_in(data).model_dump())

    def count_unknown(self, data: bytes) -> int:
        return self._book_store.count_unknown(data)

    def delete_book(self, book_id: str) -> PublishedBook:
        return PublishedBook.from_json(self._book_store.delete(book_id).model_dump(mode="json"))

    def additions(self, limit: int, offset: int = 0) -> list[Addition]:
        return [Addition.from_json(each.model_dump(mode="json")) for each in self._additions.newest(limit, offset)]

    def withdraw(self, addition_id: str, *, undo: bool) -> Addition:
        return Addition.from_json(self._additions.withdraw(addition_id, undo=undo).model_dump(mode="json"))

    def withdraw_kernel(self, op: str, *, undo: bool) -> Addition:
        return Addition.from_json(self._additions.withdraw_kernel(op, undo=undo).model_dump(mode="json"))

    def names(self) -> list[BookName]:
        return [BookName.from_json(name.model_dump(mode="json")) for name in self._names.all()]

    def name(self, name: str, limit: int, offset: int = 0) -> BookName:
        return BookName.from_json(self._names.history(name, limit, offset).model_dump(mode="json"))

    def point_name(self, name: str, book: str, *, gpu: str | None) -> BookName:
        return BookName.from_json(self._names.point(name, book, gpu).model_dump(mode="json"))

    def move_name_back(self, name: str, *, gpu: str | None) -> BookName:
        return BookName.from_json(self._names.move_back(name, gpu).model_dump(mode="json"))

    def remove_name(self, name: str, *, gpu: str | None) -> BookName:
        return BookName.from_json(self._names.remove(name, gpu).model_dump(mode="json"))
