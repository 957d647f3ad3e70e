"""Names such as `prod`, which point to published books. Each change is one transaction, and adds to a history."""

from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from tilebook.service import limits
from tilebook.service.books.schemas import BookName, NameHistory, NameMove
from tilebook.service.db.database import lock_writes
from tilebook.service.db.tables import books, name_moves
from tilebook.service.errors import ConflictError, NotFoundError
from tilebook.tuner.books.review.references import checked_name, is_book_name

_LATER = name_moves.alias()
_POINTING = (
    name_moves.select()
    .where(~sa.exists().where(_LATER.c.name == name_moves.c.name, _LATER.c.step > name_moves.c.step))
    .where(name_moves.c.book_id.is_not(None))
    .order_by(name_moves.c.name)
)


def list_names(connection: sa.Connection) -> list[BookName]:
    return [BookName(name=row.name, book=row.book_id, moved_at=row.moved_at) for row in connection.execute(_POINTING)]


def published_id(connection: sa.Connection, id_or_name: str) -> str:
    if is_book_name(id_or_name):
        move = connection.execute(_POINTING.where(name_moves.c.name == id_or_name)).first()
        if move is None:
            raise NotFoundError("published book or name", id_or_name)
        return str(move.book_id)
    if not _is_published(connection, id_or_name):
        raise NotFoundError("published book", id_or_name)
    return id_or_name


class Names:
    def __init__(self, engine: sa.Engine) -> None:
        self._engine = engine

    def all(self) -> list[BookName]:
        with self._engine.connect() as connection:
            return list_names(connection)

    def history(self, name: str) -> NameHistory:
        with self._engine.connect() as connection:
            return _history(connection, name)

    def point(self, name: str, id_or_name: str) -> NameHistory:
        """Makes or moves a name. Pointing it where it is changes nothing, so a request may be sent twice."""
        with self._engine.begin() as connection:
            lock_writes(connection)
            last, book_id = _last_move(connection, checked_name(name)), published_id(connection, id_or_name)
            if last is None or last["book_id"] != book_id:
                _add_move(connection, name, "set", book_id, _step_to_return_to(last))
            return _history(connection, name)

    def move_back(self, name: str) -> NameHistory:
        """Undoes the last move that has not been undone, so that doing it again goes further back."""
        with self._engine.begin() as connection:
            lock_writes(connection)
            back_step = _known(connection, name)["back_step"]
            if back_step is None:
                raise ConflictError("name", f"{name} has no earlier book to go back to")
            earlier = connection.execute(_moves(name).where(name_moves.c.step == back_step)).one()
            if not _is_published(connection, earlier.book_id):
                reason = f"{name} pointed to {earlier.book_id} before, which has been deleted; point it to a book by id"
                raise ConflictError("name", reason)
            _add_move(connection, name, "back", earlier.book_id, earlier.back_step)
            return _history(connection, name)

    def remove(self, name: str) -> NameHistory:
        """Its history stays, and moving back restores it."""
        with self._engine.begin() as connection:
            lock_writes(connection)
            if (last := _known(connection, name))["book_id"]:
                _add_move(connection, name, "remove", None, last["step"])
            return _history(connection, name)


def _is_published(connection: sa.Connection, book_id: str) -> bool:
    return bool(connection.scalar(sa.select(sa.exists().where(books.c.id == book_id))))


def _moves(name: str) -> "sa.Select[*tuple[Any, ...]]":
    return name_moves.select().where(name_moves.c.name == name).order_by(name_moves.c.step.desc())


def _last_move(connection: sa.Connection, name: str) -> sa.RowMapping | None:
    return connection.execute(_moves(name).limit(1)).mappings().first()


def _known(connection: sa.Connection, name: str) -> sa.RowMapping:
    if (last := _last_move(connection, checked_name(name))) is None:
        raise NotFoundError("name", name)
    return last


def _step_to_return_to(last: sa.RowMapping | None) -> int | None:
    """The last one at which the name had a book."""
    return None if last is None else int(last["step"] if last["book_id"] else last["back_step"])


def _add_move(connection: sa.Connection, name: str, action: str, book_id: str | None, back_step: int | None) -> None:
    last = _last_move(connection, name)
    move = {"name": name, "action": action, "book_id": book_id, "back_step": back_step, "moved_at": datetime.now(UTC)}
    connection.execute(name_moves.insert(), move | {"step": last["step"] + 1 if last else 1})


def _history(connection: sa.Connection, name: str) -> NameHistory:
    _known(connection, name)
    rows = connection.execute(_moves(name).limit(limits.MAX_LISTED))
    moves = [NameMove(action=row.action, book=row.book_id, moved_at=row.moved_at) for row in rows]
    return NameHistory(name=name, book=moves[0].book, moved_at=moves[0].moved_at, history=moves)
