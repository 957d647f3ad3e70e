"""Books in and out of the database: the live one, published ones, and imports."""

import functools
import threading
from datetime import UTC, datetime
from typing import NamedTuple

import sqlalchemy as sa

from tilebook.kernels.errors import InputError
from tilebook.kernels.gpus import Gpu, gpu_named
from tilebook.service.books.schemas import Imported, PublishedBook
from tilebook.service.db import gpu_types, store
from tilebook.service.db.database import insert_into, lock_writes
from tilebook.service.db.mirror import Mirror
from tilebook.service.db.tables import books
from tilebook.service.errors import NotFoundError
from tilebook.tuner.books.book import Book
from tilebook.tuner.books.bookfile import FORMAT, dump_book, format_1_test, id_of, parse_book
from tilebook.tuner.books.keys import default_gpu

# The ranks of a cluster start together and ask for the same few books.
_CACHED_BOOKS = 8

_SUMMARY = sa.select(*(books.c[name] for name in PublishedBook.model_fields))


class BookFile(NamedTuple):
    id: str
    data: bytes
    entries: int


class BookStore:
    def __init__(self, engine: sa.Engine, mirror: Mirror) -> None:
        self._engine = engine
        self._mirror = mirror
        self._dump = functools.lru_cache(_CACHED_BOOKS)(self._dump_afresh)
        self._one_dump = threading.Lock()  # the others wait for it, rather than each making their own

    def live(self, gpu: str | None, revisions: frozenset[str] = frozenset(), highest_format: int = FORMAT) -> BookFile:
        """From memory. Where a key has an entry at one of `revisions`, its other entries are left out.

        So are the entries that `highest_format` cannot express.
        """
        with self._one_dump:
            return self._dump(_gpu_or_default(gpu), revisions, highest_format == 1, self._mirror.result_count)

    def publish(self, gpu: str | None, name: str | None) -> PublishedBook:
        self._mirror.refresh()
        target = _gpu_or_default(gpu)
        file = self.live(target.name)
        if not file.entries:
            raise InputError("gpu", f"nothing has been tuned for {target.name}, so there is nothing to publish")
        with self._engine.begin() as connection:
            _keep(connection, file, target, name)
            return PublishedBook(**connection.execute(_SUMMARY.where(books.c.id == file.id)).mappings().one())

    def published(self, book_id: str) -> BookFile:
        query = sa.select(books.c.id, books.c.data, books.c.entries).where(books.c.id == book_id)
        with self._engine.connect() as connection:
            row = connection.execute(query).first()
        if row is None:
            raise NotFoundError("published book", book_id)
        return BookFile(*row)

    def newest(self, count: int) -> list[PublishedBook]:
        with self._engine.connect() as connection:
            rows = connection.execute(_SUMMARY.order_by(books.c.created_at.desc()).limit(count)).mappings()
            return [PublishedBook(**row) for row in rows]

    def take_in(self, data: bytes) -> Imported:
        """Adds a file's entries in one transaction, and publishes it so that ranks can pin its id here too."""
        self._mirror.refresh()
        frozen = parse_book(data)
        if frozen.left_out:
            reason = f"{frozen.left_out:,} entries are for a space, dtype, timing or variant that this release lacks"
            raise InputError("book", reason)
        entries = list(frozen.book)
        if not entries:
            raise InputError("book", "has no entries")
        live = self._mirror.book
        new = [(problem, entry) for problem, entry in entries if live.measured(problem, entry.revision) != entry]
        file = BookFile(frozen.id, dump_book(frozen.book, frozen.gpu), len(entries))
        with self._engine.begin() as connection:
            lock_writes(connection)
            gpu_types.record_gpu(connection, gpu_named(frozen.gpu.name))
            store.add_imported(connection, new, frozen.id)
            _keep(connection, file, frozen.gpu, None)
        self._mirror.refresh()
        return Imported(id=frozen.id, gpu=frozen.gpu.name, entries=len(entries), added=len(new))

    def _dump_afresh(self, gpu: Gpu, revisions: frozenset[str], format_1: bool, _result_count: int) -> BookFile:
        book, count, fits_format_1 = Book(), 0, format_1_test()
        for family, series in self._mirror.book.families():
            for m, entries in list(series.items()) if family.gpu == gpu.name else ():
                readable = [entry for entry in entries if not format_1 or fits_format_1(family, entry.config)]
                for entry in reversed([entry for entry in readable if entry.revision in revisions] or readable):
                    book.add(family._replace(m=m), entry)
                    count += 1
        data = dump_book(book, gpu)
        return BookFile(id_of(data), data, count)


def _gpu_or_default(name: str | None) -> Gpu:
    return gpu_named(name) if name else default_gpu()


def _keep(connection: sa.Connection, file: BookFile, gpu: Gpu, name: str | None) -> None:
    row = file._asdict() | {"gpu": gpu.name, "name": name, "created_at": datetime.now(UTC)}
    connection.execute(insert_into(connection, books).values(row).on_conflict_do_nothing())
