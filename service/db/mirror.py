"""The stored results, copied into memory so that lookups never wait for the database."""

import threading

import sqlalchemy as sa

from tilebook.service.db import gpu_types, op_outlines, origins, store
from tilebook.service.db.live_book import LiveBook


class Mirror:
    def __init__(self, engine: sa.Engine) -> None:
        self.book = LiveBook()
        self.result_count = 0
        """Without those that are withdrawn."""
        self.version = 0
        """Grows after each change of the book."""
        self.mark = store.Mark()
        """The newest result that the book has."""
        self._engine = engine
        self._withdrawn: frozenset[str] = frozenset()
        self._one_writer = threading.Lock()

    def refresh(self) -> None:
        """Takes in what any process has stored or withdrawn since the last call."""
        with self._one_writer, self._engine.connect() as connection:
            withdrawn, newest = origins.withdrawn_ids(connection), store.newest_mark(connection)
            gpu_types.register_gpus(connection)
            op_outlines.register_ops(connection)
            if (withdrawn, newest) == (self._withdrawn, self.mark):
                return
            # After a restore or a failover, results that were loaded are gone and their ids are given out again.
            goes_on = withdrawn == self._withdrawn and store.has_mark(connection, self.mark)
            entries = store.entries_between(connection, self.mark if goes_on else store.Mark(), newest, withdrawn)
            if goes_on:
                self.result_count += self.book.extend(entries)
            else:
                self.result_count = self.book.replace(entries)
            self.mark, self._withdrawn = newest, withdrawn
            self.version += 1
