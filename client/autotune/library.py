"""All that this process can know of autotuned kernels: its book, the service, and this host's own results."""

import atexit
import logging
import os
import threading
from collections.abc import Iterator

from tilebook.client.autotune import local
from tilebook.client.autotune.link import Link
from tilebook.client.autotune.nearest import Neighbours
from tilebook.client.remote.book_source import DEADLINE, Source
from tilebook.client.remote.http import ServiceError
from tilebook.client.remote.misses import Misses
from tilebook.client.runtime import session
from tilebook.kernels.config import Fields
from tilebook.kernels.errors import TilebookError
from tilebook.kernels.gpus import gpu_named
from tilebook.tuner.books.book import Book, Entry
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.books.results import Result

log = logging.getLogger("tilebook")


class Library:
    def __init__(self, source: Source, owner: session.Session) -> None:
        self.source, self.owner = source, owner
        self.misses = Misses(source.url)
        self._link = Link(source)
        self._is_live = bool(source.url) and not (source.file or source.book_id)
        self._books: dict[str, Book] = {}
        # Each of these three by kernel, which is a key without its variant.
        self._in_book: dict[Problem, Neighbours] = {}
        self._on_host: dict[Problem, Neighbours] = {}
        self._own: dict[Problem, dict[tuple[str, str], Entry]] = {}
        self._fetching = threading.Lock()

    def measured(self, problem: Problem, revision: str, *, may_wait: bool) -> Iterator[tuple[str, Entry]]:
        """The results of this very key, each with where it is from. The book's comes first, so that ranks agree.

        What the service has acknowledged may have been withdrawn since, so this host's copy of it counts only while
        the service cannot be asked.
        """
        if in_book := self._book(problem.gpu).measured(problem, revision):
            yield "the book", in_book
        own, state = local.kept(problem, revision)
        if state != "unsent" or (may_wait and not in_book and (own or self._is_live)):
            shared = self._link.measured(problem, revision)
            # The service may have had it without this host hearing so, and then takes it no second time.
            if own and state == "unsent" and not shared and self._link.send_now([own]):
                state, shared = "sent", self._link.measured(problem, revision)
            if shared and (self._is_live or state != "unsent"):
                yield "the service", shared
            if own and state == "sent" and self._link.is_up:
                if not shared:
                    local.keep(own, "withdrawn")
                return
        if own and state != "withdrawn":
            yield "this host's cache", Entry.of(own)

    def borrowed(self, problem: Problem, revision: str) -> Iterator[tuple[str, Fields]]:
        """The configs of the kernel's other keys and revisions, each with its label, the most trusted first."""
        kernel = problem._replace(variant="")
        if kernel not in self._in_book:
            self._in_book[kernel] = Neighbours(
                (shape.variant, entry)
                for shape, series in self._book(kernel.gpu).shapes()
                if shape.op == kernel.op and shape._replace(m=kernel.m, variant="") == kernel
                for entry in series.get(kernel.m, ())
            )
        yield from self._in_book[kernel].nearest_first(problem.variant, revision)
        if not (on_host := self._on_host.get(kernel)):
            own = self._own_of(kernel).copy()
            on_host = self._on_host[kernel] = Neighbours((variant, entry) for (variant, _), entry in own.items())
        yield from on_host.nearest_first(problem.variant, revision)

    def _own_of(self, kernel: Problem) -> dict[tuple[str, str], Entry]:
        """By variant and revision: what this process has timed, and what earlier ones left that cannot be withdrawn."""
        if kernel not in self._own:
            self._own[kernel] = {
                (result.problem.variant, result.revision): Entry.of(result)
                for result, state in local.of_kernel(kernel)
                if state == "unsent" or (state == "sent" and not self._link.is_up)
            }
        return self._own[kernel]

    def add(self, result: Result) -> None:
        kernel = result.problem._replace(variant="")
        self._own_of(kernel)[result.problem.variant, result.revision] = Entry.of(result)
        self._on_host.pop(kernel, None)
        local.keep(result, "unsent")
        self._link.send(result)
        if result.problem in self.misses.counts():  # from a graph's capture, and no miss any more
            self.misses.tally_of(result.problem).calls = self.misses.tally_of(result.problem).sent

    def _book(self, gpu: str) -> Book:
        with self._fetching:
            if gpu not in self._books:
                self._books[gpu] = self._fetch(gpu)
            return self._books[gpu]

    def _fetch(self, gpu: str) -> Book:
        if not (self.source.url or self.source.file or self.source.book_id):
            return Book()
        held = [holding.found for (of, _), holding in self.owner.holdings.copy().items() if of.name == gpu]
        try:
            found = held[0] if held and self.owner.source == self.source else self.source.find(gpu_named(gpu))
        except TilebookError as error:
            self._link.warn(error)
            return Book()
        # A service that has never heard of this GPU is up, and learns of it from the first result.
        if found.trouble and not found.trouble.startswith("gpu:"):
            self._link.failed(found.trouble, told=bool(held))
        return found.frozen.book if found.frozen else Book()


_current: Library | None = None
_lock = threading.Lock()


def current() -> Library:
    """It follows `tilebook.use` and `tilebook.refresh`, but starts no session, which would compile our own kernels."""
    global _current
    with _lock:
        owner = session.active
        if _current is None or _current.owner is not owner:
            source = _from_settings() if owner.source == Source() else owner.source
            new = Library(source, owner)
            if _current and _current.source == source:
                new._link, new.misses = _current._link, _current.misses
            elif _current:
                _current.misses.close()
            _current = new
        return _current


def _from_settings() -> Source:
    try:
        return Source.of(None, None, DEADLINE)
    except ServiceError as error:  # only the service can say which book a name stands for
        log.warning("autotuned kernels run without a book: %s", error)
        return Source()


def _start_afresh_in_child() -> None:
    """What waits to be sent is the parent's to send, and its threads are gone."""
    global _current, _lock
    _current, _lock = None, threading.Lock()


os.register_at_fork(after_in_child=_start_afresh_in_child)
atexit.register(lambda: _current.misses.report() if _current else None)
