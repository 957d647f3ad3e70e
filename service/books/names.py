"""Names such as `prod`, which hold one published book for each GPU type. Each change is one transaction."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from tilebook.kernels.errors import InputError
from tilebook.kernels.gpus import gpu_named
from tilebook.service import limits
from tilebook.service.books.schemas import BookName, NameHistory, NameMove
from tilebook.service.db.database import writing
from tilebook.service.db.tables import books, name_moves
from tilebook.service.errors import ConflictError, NotFoundError
from tilebook.tuner.books.files import MAX_BYTES
from tilebook.tuner.books.references import checked_name, is_book_name

_Books = dict[str, str]
"""Ids by GPU type."""

_LATER = name_moves.alias()
_POINTING = (
    name_moves.select()
    .where(~sa.exists().where(_LATER.c.name == name_moves.c.name, _LATER.c.step > name_moves.c.step))
    .where(name_moves.c.book_id.is_not(None))
    .order_by(name_moves.c.name)
)


def list_names(connection: sa.Connection) -> list[BookName]:
    rows = connection.execute(_POINTING)
    return [BookName(name=row.name, book=row.book_id, books=row.books, moved_at=row.moved_at) for row in rows]


def published_id(connection: sa.Connection, id_or_name: str, gpu: str | None = None) -> str:
    """`gpu` chooses among the books of a name that has several."""
    held = _books_of(connection, id_or_name)
    if len(held) == 1:
        return held.popitem()[1]
    if not gpu:
        raise InputError("gpu", f"must be given, since {id_or_name} has books for {' and '.join(held)}")
    return held[_held_type(id_or_name, held, gpu)]


class Names:
    def __init__(self, engine: sa.Engine) -> None:
        self._engine = engine

    def all(self) -> list[BookName]:
        with self._engine.connect() as connection:
            return list_names(connection)

    def history(self, name: str, limit: int = limits.MAX_LISTED, offset: int = 0) -> NameHistory:
        with self._engine.connect() as connection:
            return _history(connection, name, limit, offset)

    def point(self, name: str, id_or_name: str, gpu: str | None = None) -> NameHistory:
        """Gives a name a book, or those of another name, and leaves its books of other GPU types.

        Pointing it where it is changes nothing, so a request may be sent twice.
        """
        with writing(self._engine) as connection:
            last, given = _last_move(connection, name), _books_of(connection, id_or_name)
            held = last.books if last else {}
            given = _only(id_or_name, given, gpu)
            _check_sizes(connection, given.values())
            if new := {each: book_id for each, book_id in given.items() if held.get(each) != book_id}:
                _add_move(connection, name, "set", held | new, undo={each: held.get(each) for each in new})
            return _history(connection, name)

    def move_back(self, name: str, gpu: str | None = None) -> NameHistory:
        """Undoes the last move that has not been undone, or the last of one GPU type. Again goes further back."""
        with writing(self._engine) as connection:
            held = _known(connection, name).books
            only = gpu and _spelt(gpu, held)
            earlier, left_to_undo = _way_back(connection, name, held, only)
            if not earlier:
                raise ConflictError("name", f"{name} has no earlier book{f' for {only}' if only else ''} to go back to")
            for step, undo in left_to_undo.items():
                connection.execute(name_moves.update().filter_by(name=name, step=step).values(undo=undo))
            _add_move(connection, name, "back", _still_published(connection, name, earlier), undo={})
            return _history(connection, name)

    def remove(self, name: str, gpu: str | None = None) -> NameHistory:
        """All its books, or that of one GPU type. Its history stays, and moving back restores it."""
        with writing(self._engine) as connection:
            if held := _known(connection, name).books:
                gone = _only(name, held, gpu)
                _add_move(
                    connection, name, "remove", {each: held[each] for each in held if each not in gone}, undo=gone
                )
            return _history(connection, name)


def _books_of(connection: sa.Connection, id_or_name: str) -> _Books:
    if is_book_name(id_or_name):
        move = _last_move(connection, id_or_name)
        if not (move and move.books):
            raise NotFoundError("published book or name", id_or_name)
        return dict(move.books)
    if not (gpu := _gpu_of(connection, id_or_name)):
        raise NotFoundError("published book", id_or_name)
    return {gpu: id_or_name}


def _gpu_of(connection: sa.Connection, book_id: str) -> str | None:
    gpu: str | None = connection.scalar(sa.select(books.c.gpu).where(books.c.id == book_id))
    return gpu


def _spelt(gpu: str, held: _Books) -> str:
    return gpu if gpu in held else gpu_named(gpu).name


def _held_type(id_or_name: str, held: _Books, gpu: str) -> str:
    if (exact := _spelt(gpu, held)) not in held:
        raise InputError("gpu", f"{id_or_name} has no book for {exact}, only for {' and '.join(held)}")
    return exact


def _only(id_or_name: str, held: _Books, gpu: str | None) -> _Books:
    return {(exact := _held_type(id_or_name, held, gpu)): held[exact]} if gpu else held


def _check_sizes(connection: sa.Connection, book_ids: Iterable[str]) -> None:
    """Earlier releases published books of any size."""
    too_large = sa.select(books.c.id).where(books.c.id.in_(book_ids), sa.func.length(books.c.data) > MAX_BYTES)
    if book_id := connection.scalar(too_large):
        raise ConflictError("book", f"{book_id} is over the limit of {MAX_BYTES >> 20} MiB, so no server could load it")


def _way_back(connection: sa.Connection, name: str, held: _Books, only: str | None) -> tuple[_Books, dict[int, Any]]:
    """The books to go back to, if any, and for each step on the way what is then left to undo of it."""
    left = {}
    with connection.execute(_moves(name)) as moves:
        for move in moves:
            if undone := {each: book_id for each, book_id in move.undo.items() if not only or each == only}:
                left[move.step] = {each: book_id for each, book_id in move.undo.items() if each not in undone}
                # Going back never removes a name: it goes on to the books from before a removal.
                if held := {each: book_id for each, book_id in (held | undone).items() if book_id}:
                    return held, left
    return {}, {}


def _still_published(connection: sa.Connection, name: str, held: _Books) -> _Books:
    found = {}
    for book_id in held.values():
        if not (gpu := _gpu_of(connection, book_id)):
            reason = f"{name} pointed to {book_id} before, which has been deleted; point it to a book by id"
            raise ConflictError("name", reason)
        found[gpu] = book_id
    return found


def _moves(name: str) -> "sa.Select[*tuple[Any, ...]]":
    return name_moves.select().where(name_moves.c.name == checked_name(name)).order_by(name_moves.c.step.desc())


def _last_move(connection: sa.Connection, name: str) -> Any:
    return connection.execute(_moves(name).limit(1)).first()


def _known(connection: sa.Connection, name: str) -> Any:
    if (last := _last_move(connection, name)) is None:
        raise NotFoundError("name", name)
    return last


def _add_move(connection: sa.Connection, name: str, action: str, held: _Books, *, undo: dict[str, Any]) -> None:
    last = _last_move(connection, name)
    gained = [book_id for book_id in held.values() if not last or book_id not in last.books.values()]
    book_id = next(iter(gained or held.values()), None)
    move = {"name": name, "step": last.step + 1 if last else 1, "action": action, "moved_at": datetime.now(UTC)}
    connection.execute(name_moves.insert(), move | {"book_id": book_id, "books": held, "undo": undo})


def _history(connection: sa.Connection, name: str, limit: int = limits.MAX_LISTED, offset: int = 0) -> NameHistory:
    last = _known(connection, name)
    rows = connection.execute(_moves(name).limit(limit).offset(offset))
    moves = [NameMove(action=row.action, book=row.book_id, books=row.books, moved_at=row.moved_at) for row in rows]
    now = BookName(name=name, book=last.book_id, books=last.books, moved_at=last.moved_at)
    earlier, _ = _way_back(connection, name, last.books, only=None)
    return NameHistory(**vars(now), history=moves, total=last.step, earlier=earlier or None)
