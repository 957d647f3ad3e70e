"""The stored results, copied into memory so that lookups never wait for the database."""

import threading
from contextlib import AbstractContextManager

import sqlalchemy as sa
from sqlalchemy.exc import SQLAlchemyError

from tilebook.service.db import gpu_types, store
from tilebook.service.periodic import repeating
from tilebook.tuner.books.book import Book

_POLL_SECONDS = 0.2


class Mirror:
    def __init__(self, engine: sa.Engine) -> None:
        self.book = Book()
        self.result_count = 0
        self.in_touch = True
        """Whether the last poll reached the database."""
        self._engine = engine
        self._last_id = 0
        self._one_writer = threading.Lock()

    def refresh(self) -> None:
        """Takes in the results and GPU types that any process has stored since the last call."""
        with self._one_writer, self._engine.connect() as connection:
            gpu_types.register_gpus(connection)
            for result_id, problem, entry in store.entries_after(connection, self._last_id):
                self.book.add(problem, entry)
                self._last_id = result_id
                self.result_count += 1

    def following(self) -> AbstractContextManager[None]:
        """Keeps the book up to date from a thread."""
        return repeating(self._poll, _POLL_SECONDS, "Cannot read the database, so lookups go on without new results")

    def _poll(self) -> None:
        try:
            self.refresh()
        except SQLAlchemyError:
            self.in_touch = False
            raise
        self.in_touch = True
