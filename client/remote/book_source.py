"""Finds the book that a process runs on: a file, the service's, or the copy of that on disk."""

import hashlib
import logging
import os
import queue
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar

from tilebook.client.remote.http import Client, ServiceError, UnavailableError
from tilebook.kernels.errors import InputError, TilebookError
from tilebook.kernels.gpus import Gpu
from tilebook.kernels.runtime.cubins import cache_folder, keep_file
from tilebook.tuner.books.bookfile import FrozenBook, parse_book
from tilebook.tuner.books.files import read_book_bytes
from tilebook.tuner.books.keys import gpu_of
from tilebook.tuner.books.references import LIVE, is_book_id, is_book_name
from tilebook.tuner.books.shipped import shipped_for, shipped_with_id
from tilebook.tuner.ops import OPS, space_of

T = TypeVar("T")
Origin = Literal["service", "disk", "file", "shipped", "cost model"]

DEADLINE = 10.0

log = logging.getLogger("tilebook")


class Found(NamedTuple):
    frozen: FrozenBook | None
    origin: Origin
    trouble: str | None = None
    """Why the service's live book was not to be had."""


@dataclass(frozen=True)
class Source:
    """Where a process gets its book. With neither a file nor an id, that is the live book at the URL."""

    url: str | None = None
    file: Path | None = None
    book_id: str | None = None
    """For a name of several books, just one of them: `find` gives a GPU its own."""
    deadline: float = DEADLINE
    keeps: bool = False
    """Whether a file or a live book is also cached under its id, which alone is then enough."""
    name: str | None = None
    named: tuple[tuple[str, str], ...] = ()
    """The GPU type and id of each book that the name had when it was resolved."""

    @classmethod
    def of(cls, where: str | os.PathLike[str] | None, book: str | os.PathLike[str] | None, deadline: float) -> "Source":
        """The environment supplies what is None, so that an operator can pin a program that names only a URL."""
        if not (isinstance(deadline, int | float) and 0 < deadline <= threading.TIMEOUT_MAX):
            raise InputError("deadline", f"must be a positive number of seconds, not {deadline!r}")
        place, pin = _text("url_or_book_file", where), _text("book", book)
        url, file = os.environ.get("TILEBOOK_URL") or None, None
        if "://" in place:
            url = place
        elif place:
            file = Path(place).absolute()
        if not file:
            pin = pin or os.environ.get("TILEBOOK_BOOK", "")
        if url:
            Client(url if "://" in place else None).close()  # a mistyped setting is an error, not an outage
        # The spelling alone decides, so that no stray file takes a name's place. Without a service there are no names.
        if url and not file and is_book_name(pin) and not isinstance(book, os.PathLike):
            return cls(url, deadline=deadline)._resolved(pin)
        if pin and not is_book_id(pin):
            if file:
                raise InputError("book", f"must be an id of 16 hex digits when a file is given, not {pin[:80]!r}")
            file, pin = Path(pin).absolute(), ""
        return cls(url, file, pin or None, deadline)

    @classmethod
    def of_argument(cls, book: str | None) -> "Source":
        """A command's one argument, which is an id, a name, a file or a URL."""
        is_pin = book and (is_book_id(book) or is_book_name(book))
        return cls.of(None, book, DEADLINE) if is_pin else cls.of(book, None, DEADLINE)

    def find(self, gpu: Gpu) -> Found:
        """A file or an id gives that book or an error. The live book gives way to the next best."""
        if self.url and not (self.file or self.book_id):
            return self._live(gpu)
        return self.pinned(gpu) if self.file or self.book_id else _shipped(gpu)

    def pinned(self, gpu: Gpu | str | None = None) -> Found:
        """`gpu` chooses among a name's books. It defaults to `TILEBOOK_GPU`, else to this machine's."""
        found = self._of_name(gpu) if len(self.named) > 1 or (self.named and gpu) else self._pinned()
        if found.frozen:
            _warn_if_stale(found.frozen)
        return found

    def _of_name(self, gpu: Gpu | str | None) -> Found:
        """A type without a book of its own gets the closest of its architecture, as from a name of one book."""
        ids = dict(self.named)
        if isinstance(gpu, str) and gpu in ids:  # perhaps a type that only its book describes
            return replace(self, book_id=ids[gpu])._pinned()
        target = gpu if isinstance(gpu, Gpu) else gpu_of(gpu)
        if target.name in ids:
            return replace(self, book_id=ids[target.name])._pinned()
        others = [replace(self, book_id=each)._pinned() for each in ids.values()]
        books = [(each.frozen, each) for each in others if each.frozen and each.frozen.gpu.arch == target.arch]
        lack = f"the name {self.name} has no book for {target.name}, only for {' and '.join(ids)}"
        if not books and not gpu:  # nothing is to run here, as where a plug-in steps aside
            return self._pinned()
        if not books:
            raise InputError("book", f"{lack}, whose configs cannot run on it")
        frozen, found = min(books, key=lambda pair: abs(pair[0].gpu.num_sms - target.num_sms))
        log.warning("%s: falling back to book %s, which is not tuned for this GPU", lack, frozen.id)
        return found

    def _pinned(self) -> Found:
        if self.file:
            try:
                data = read_book_bytes(self.file)
            except OSError as error:
                reason = f"{self.file} is neither an id of 16 hex digits nor a file to read: {error.strerror}"
                if self.file.name == LIVE:
                    reason += "; for the live book, set TILEBOOK_URL and name no book"
                elif not self.url and is_book_name(self.file.name):
                    reason += "; a book's name needs TILEBOOK_URL"
                raise InputError("book", reason) from error
            return Found(self._kept(self._checked(parse_book(data), str(self.file)), data), "file")
        # What an id names never changes, so a copy is as good as the service's word.
        path = pinned_path(str(self.book_id))
        with suppress(OSError, InputError):
            return Found(self._checked(parse_book(read_book_bytes(path)), str(path)), "disk")
        if shipped := shipped_with_id(self.book_id):
            return Found(shipped, "shipped")
        if not self.url:
            raise InputError("book", f"{self.book_id} is not in {path.parent}, and TILEBOOK_URL names no service")
        try:
            fetched = self.ask(lambda client: client.book(book_id=self.book_id))
        except ServiceError as error:
            raise type(error)(f"the pinned book {self.book_id} is not in {path.parent}, and {error}") from error
        data = fetched.data if fetched else b""
        frozen = self._checked(parse_book(data), "the service's answer")
        keep_file(path, data)
        return Found(frozen, "service")

    def _resolved(self, name: str) -> "Source":
        """Asked once, so that a process stays on its books. While the service is down, the last answer holds."""
        place = hashlib.sha256(f"{str(self.url).rstrip('/')} {name}".encode()).hexdigest()[:16]
        path, hint = cache_folder() / "books" / f"name-{place}", file_hint(name)
        try:
            reply = self.ask(lambda client: client.name(name))
            text = "\n".join([str(reply.book), *(f"{book_id} {gpu}" for gpu, book_id in reply.books.items())])
        except InputError as error:
            if error.field != "id":
                raise
            text = ""
        except ServiceError as error:
            with suppress(OSError, ValueError):
                if last := self._with_name(name, path.read_text()):
                    log.warning("using the cached value of the name %s, %s, since %s%s", name, last._ids(), error, hint)
                    return last
            raise type(error)(f"this host has no cached book for the name {name}, and {error}{hint}") from error
        if not (source := self._with_name(name, text)):
            reason = f"{name} is {'not' if hint else 'neither a file nor'} a name that points to a book of the service"
            raise InputError("book", reason + hint)
        log.log(logging.WARNING if hint else logging.INFO, "the name %s is %s%s", name, source._ids(), hint)
        keep_file(path, text.encode())
        return source

    def _with_name(self, name: str, text: str) -> "Source | None":
        """The text has an id, and then a line with the id and GPU type of each book. None if it is damaged."""
        book_id, *lines = text.split("\n")
        ids = {gpu: each for each, _, gpu in (line.partition(" ") for line in lines)}
        is_whole = all(map(is_book_id, [book_id, *ids.values()]))
        return replace(self, book_id=book_id, name=name, named=tuple(ids.items())) if is_whole else None

    def _ids(self) -> str:
        return " and ".join(f"book {book_id} for {gpu}" for gpu, book_id in self.named) or f"book {self.book_id}"

    def _live(self, gpu: Gpu) -> Found:
        name = hashlib.sha256(f"{str(self.url).rstrip('/')} {gpu.name}".encode()).hexdigest()[:16]
        path, copy, etag = cache_folder() / "books" / f"live-{name}", None, None
        with suppress(OSError, ValueError):  # a copy that is damaged is no copy
            first_line, _, data = path.read_bytes().partition(b"\n")
            if first_line == _etag_of(kept := parse_book(data)):
                copy, etag = kept, first_line.decode()
        revisions = [space.revision for op in OPS.values() for space in op.spaces.values()]
        try:
            fetched = self.ask(lambda client: client.book(gpu.name, revisions=revisions, etag=etag))
            if fetched is None and copy:
                return Found(self._kept(copy, data), "service")
            data = fetched.data if fetched else b""
            frozen = parse_book(data)
        except TilebookError as error:
            return (Found(copy, "disk") if copy else _shipped(gpu))._replace(trouble=str(error))
        keep_file(path, _etag_of(frozen) + b"\n" + data)
        return Found(self._kept(frozen, data), "service")

    def _kept(self, frozen: FrozenBook, data: bytes) -> FrozenBook:
        if self.keeps:
            keep_file(pinned_path(frozen.id), data)
        return frozen

    def _checked(self, frozen: FrozenBook, place: str) -> FrozenBook:
        if self.book_id and frozen.id != self.book_id:
            raise InputError("book", f"{place} holds the book {frozen.id}, not {self.book_id}")
        return frozen

    def ask(self, request: Callable[[Client], T]) -> T:
        """In a thread, because httpx limits each read but neither a name's lookup nor an answer that trickles."""
        outcome: queue.SimpleQueue[T | Exception] = queue.SimpleQueue()

        def ask() -> None:
            try:
                with Client(self.url, timeout=2 * self.deadline) as client:
                    outcome.put(request(client))
            except Exception as error:
                outcome.put(error)

        threading.Thread(target=ask, name="tilebook-book", daemon=True).start()
        try:
            answer = outcome.get(timeout=self.deadline)
        except queue.Empty:
            raise UnavailableError(f"the service did not answer within {self.deadline:g} s") from None
        if isinstance(answer, Exception):
            raise answer
        return answer


def file_hint(name: str) -> str:
    """For a message about a name, where a file could have been meant."""
    return f"; for the file of that name, write ./{name}" if os.path.isfile(name) else ""  # noqa: PTH113 (never raises)


def pinned_path(book_id: str) -> Path:
    return cache_folder() / "books" / f"{book_id}.json"


def _etag_of(frozen: FrozenBook) -> bytes:
    """The service's own. The header itself will not do as a checksum, since proxies rewrite it."""
    return f'"{frozen.id}"'.encode()


def _warn_if_stale(frozen: FrozenBook) -> None:
    """An old entry does not count where the same key has a current one too."""
    stale = total = 0
    for shape, series in frozen.book.shapes():
        total += len(series)
        if shape.op in OPS:
            revision = space_of(shape).revision
            stale += sum(all(entry.revision != revision for entry in entries) for entries in series.values())
    if stale:
        log.warning(
            "%d of the %d entries of book %s are stale: they were timed on other revisions of the kernels. Tune again",
            *(stale, total, frozen.id),
        )


def _shipped(gpu: Gpu) -> Found:
    books = shipped_for(gpu)
    return Found(books[0], "shipped") if books else Found(None, "cost model")


def _text(field: str, value: object) -> str:
    if not isinstance(value, str | os.PathLike | None):
        raise InputError(field, f"must be a string or a path, not {type(value).__name__}")
    return "" if value is None else str(os.fspath(value))
