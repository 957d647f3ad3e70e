"""Books in and out of the database: the live one, published ones, and imports."""

import threading
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import NamedTuple

import sqlalchemy as sa

from tilebook.kernels.errors import InputError
from tilebook.kernels.gpus import Gpu, gpu_named
from tilebook.service.books.names import list_names, published_id
from tilebook.service.books.schemas import Imported, Published, PublishedBook
from tilebook.service.db import registry, store
from tilebook.service.db.database import count_rows, insert_into, writing
from tilebook.service.db.mirror import Mirror, check_room, too_large
from tilebook.service.db.tables import books
from tilebook.service.errors import ConflictError, NotFoundError
from tilebook.tuner.books.book import Entry, Series
from tilebook.tuner.books.bookfile import FrozenBook, dump_book, dump_readable, id_of, parse_book
from tilebook.tuner.books.files import MAX_BYTES
from tilebook.tuner.books.keys import default_gpu
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.books.references import LIVE
from tilebook.tuner.books.results import MAX_TIME_US, MIN_TIME_US, is_possible

# The ranks of a cluster start together and ask for the same few books.
_CACHED_BOOKS = 8

_SUMMARY = sa.select(*(books.c[name] for name in PublishedBook.model_fields if name != "names"))


class BookFile(NamedTuple):
    id: str
    data: bytes
    entries: int


class _Built(NamedTuple):
    version: int
    """It has every change up to this one."""
    file: BookFile


class BookStore:
    def __init__(self, engine: sa.Engine, mirror: Mirror) -> None:
        self._engine = engine
        self._mirror = mirror
        self._built: dict[tuple[Gpu, frozenset[str]], _Built] = {}
        self._one_build = threading.Lock()  # the others wait for it, rather than each making their own

    def live(self, gpu: str | None, revisions: frozenset[str] = frozenset()) -> BookFile:
        """From memory. Where a key has an entry at one of `revisions`, its other entries are left out."""
        target = _gpu_or_default(gpu)
        tally = self._mirror.book.tally(target.name)
        # Callers that differ only in revisions that change nothing share one copy. What lands while one waits is not
        # owed to it, or under a stream of results each would need a build of its own.
        key, owed = (target, revisions & tally.rival_revisions), tally.version
        if not (built := self._built.get(key)) or built.version < owed:
            with self._one_build:
                if not (built := self._built.get(key)) or built.version < owed:
                    built = _Built(self._mirror.book.tally(target.name).version, self._build(*key))
                    others = [pair for pair in self._built.items() if pair[0] != key]
                    self._built = dict([*others, (key, built)][-_CACHED_BOOKS:])
        if len(built.file.data) > MAX_BYTES:  # an earlier release let it grow
            raise too_large(self._mirror, target.name, f"is over the limit of {MAX_BYTES >> 20} MiB")
        return built.file

    def publish(self, gpu: str | None, name: str | None) -> Published:
        self._mirror.refresh()
        target = _gpu_or_default(gpu)
        file = self.live(target.name)
        if not file.entries:
            raise InputError("gpu", f"nothing has been tuned for {target.name}, so there is nothing to publish")
        with writing(self._engine) as connection:
            new = _keep(connection, file, target, name)
            return Published(**vars(_summaries(connection, books.c.id == file.id)[0]), new=new)

    def published(self, id_or_name: str, gpu: str | None = None) -> BookFile:
        query = sa.select(books.c.id, books.c.data, books.c.entries)
        with self._engine.connect() as connection:
            row = connection.execute(query.where(books.c.id == published_id(connection, id_or_name, gpu))).first()
        if row is None:  # it has just been deleted
            raise NotFoundError("published book", id_or_name)
        return BookFile(*row)

    def read(self, reference: str, gpu: str | None) -> FrozenBook:
        """By id, by name or as the live book. `gpu` chooses among a name's books, or the live ones."""
        return parse_book((self.live(gpu) if reference == LIVE else self.published(reference, gpu)).data)

    def delete(self, book_id: str) -> PublishedBook:
        """The live book keeps its results."""
        with writing(self._engine) as connection:
            [book] = _summaries(connection, books.c.id == published_id(connection, book_id))
            if book.names:
                names = " and ".join(book.names)
                raise ConflictError("id", f"book {book.id} has the name {names}; move or remove that first")
            connection.execute(books.delete().where(books.c.id == book.id))
        return book

    def newest(self, count: int, offset: int = 0) -> list[PublishedBook]:
        with self._engine.connect() as connection:
            return _summaries(connection, count=count, offset=offset)

    def total(self) -> int:
        with self._engine.connect() as connection:
            return count_rows(connection, books)

    def take_in(self, data: bytes) -> Imported:
        """Adds a file's entries in one transaction, and publishes it so that ranks can pin its id here too."""
        self._mirror.refresh()
        imported = self._import(data)  # which lets go of the parsed book before the mirror makes its own copy
        self._mirror.refresh()
        return imported

    def _import(self, data: bytes) -> Imported:
        frozen = parse_book(data)
        gpu = gpu_named(frozen.gpu.name)
        if frozen.left_out:
            reason = f"{frozen.left_out:,} entries are for a space, dtype, timing or variant that this release lacks"
            raise InputError("book", reason)
        entries = list(frozen.book)
        if not entries:
            raise InputError("book", "has no entries")
        for problem, entry in entries:
            _check_times(problem, entry)
        file = BookFile(frozen.id, dump_book(frozen.book, frozen.gpu), len(entries))
        with writing(self._engine) as connection:
            self._check_facts(connection, gpu)
            check_room(connection, self._mirror, gpu.name, entries)
            registry.record_gpu(connection, gpu)
            added = store.add_imported(connection, entries, frozen.id)
            _keep(connection, file, frozen.gpu, None)
        return Imported(id=frozen.id, gpu=frozen.gpu.name, entries=len(entries), added=added)

    def count_unknown(self, data: bytes) -> int:
        """The entries of a file that the database never had, and so could not give back."""
        frozen = parse_book(data)
        with self._engine.connect() as connection:
            if count_rows(connection, books, books.c.id == frozen.id):
                return 0
            return frozen.left_out + store.count_unknown(connection, frozen.book)

    def _check_facts(self, connection: sa.Connection, gpu: Gpu) -> None:
        """A book may correct what another has said of a GPU type, but not from under results that rest on that."""
        recorded = registry.recorded_gpu(connection, gpu.name)
        if recorded not in (None, gpu) and any(each.gpu == gpu.name for each, _ in self._mirror.book.shapes()):
            registry.register_gpus(connection)
            raise InputError("book", f"has {gpu}, and the results here are for {recorded}; withdraw those first")

    def _build(self, gpu: Gpu, revisions: frozenset[str]) -> BookFile:
        def rows(series: Series) -> Iterator[tuple[int, Entry]]:
            for m, entries in list(series.items()):
                for entry in reversed([entry for entry in entries if entry.revision in revisions] or entries):
                    yield m, entry

        shapes = (pair for pair in self._mirror.book.shapes() if pair[0].gpu == gpu.name)
        data, count = dump_readable(((shape, list(rows(series))) for shape, series in shapes), gpu)
        return BookFile(id_of(data), data, count)


def _summaries(
    connection: sa.Connection, *conditions: sa.ColumnElement[bool], count: int = 1, offset: int = 0
) -> list[PublishedBook]:
    names = list_names(connection)
    query = _SUMMARY.where(*conditions).order_by(books.c.created_at.desc(), books.c.id).limit(count).offset(offset)
    rows = connection.execute(query).mappings()
    return [
        PublishedBook(**row, names=[each.name for each in names if row["id"] in each.books.values()]) for row in rows
    ]


def _check_times(problem: Problem, entry: Entry) -> None:
    """Only an import is held to this, since a book that was published before must stay readable."""
    for time_us in entry.time_us, entry.baseline_us:
        if time_us is not None and not is_possible(time_us):
            limits = f"from {MIN_TIME_US} to {MAX_TIME_US:,.0f}"
            raise InputError("book", f"{problem} has a time of {time_us} microseconds, and a kernel's is {limits}")


def _gpu_or_default(name: str | None) -> Gpu:
    return gpu_named(name) if name else default_gpu()


def _keep(connection: sa.Connection, file: BookFile, gpu: Gpu, name: str | None) -> bool:
    """False if it was published already."""
    row = file._asdict() | {"gpu": gpu.name, "name": name, "created_at": datetime.now(UTC)}
    return bool(
        connection.scalar(insert_into(connection, books).values(row).on_conflict_do_nothing().returning(books.c.id))
    )
