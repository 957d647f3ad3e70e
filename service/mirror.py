"""The stored results, copied into memory so that lookups never wait for the database."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa
from sqlalchemy.exc import SQLAlchemyError

from tilebook.service import fleet, store
from tilebook.tuner.book import Book

_POLL_SECONDS = 0.2

logger = logging.getLogger(__name__)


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
            fleet.register_gpus(connection)
            for result_id, problem, entry in store.entries_after(connection, self._last_id):
                self.book.add(problem, entry)
                self._last_id = result_id
                self.result_count += 1

    @contextmanager
    def following(self) -> Iterator[None]:
        """Keeps the book up to date from a thread."""
        stop = threading.Event()
        thread = threading.Thread(target=self._follow, args=(stop,), name="mirror", daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()

    def _follow(self, stop: threading.Event) -> None:
        while not stop.wait(_POLL_SECONDS):
            try:
                self.refresh()
            except SQLAlchemyError as error:
                if self.in_touch:
                    logger.warning("Cannot read the database, so lookups go on without new results: %s", error)
                self.in_touch = False
            else:
                self.in_touch = True
