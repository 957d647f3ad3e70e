"""The book that a command's argument stands for."""

from contextlib import suppress
from pathlib import Path

from tilebook.cli import output
from tilebook.cli.backend import connect, has_database, has_service
from tilebook.client.remote.book_source import Source, file_hint
from tilebook.kernels.errors import InputError
from tilebook.tuner.books.bookfile import FrozenBook, parse_book
from tilebook.tuner.books.references import LIVE, is_book_id, is_book_name


def read_book(reference: str, gpu: str | None) -> FrozenBook:
    """As in `TILEBOOK_BOOK`, a bare word is a file only without a service, and never in the place of a name."""
    if is_book_id(reference):
        with suppress(InputError):  # a shipped or cached book needs neither a service nor a database
            return _local(Source(book_id=reference))
        return _stored(reference, gpu)
    if reference != LIVE and not is_book_name(reference):
        return _local(Source(file=Path(reference)))
    hint = file_hint(reference)
    may_be_file = bool(hint) and not has_service()
    if may_be_file and not has_database():
        return _local(Source(file=Path(reference)))
    try:
        frozen = _stored(reference, gpu)
    except InputError as error:
        if error.field != "id":
            raise
        if not may_be_file:
            raise InputError("id", error.reason + hint) from None
        return _local(Source(file=Path(reference)))
    if hint:
        output.tell(f"{reference} is book {frozen.id}{hint}")
    return frozen


def _local(source: Source) -> FrozenBook:
    frozen = source.pinned().frozen
    assert frozen  # only a live book can be absent
    return frozen


def _stored(reference: str, gpu: str | None) -> FrozenBook:
    with connect("a book that is neither a file nor shipped") as service:
        fetched = service.book(gpu, book_id=None if reference == LIVE else reference)
    return parse_book(fetched.data if fetched else b"")
