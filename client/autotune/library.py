"""All that this process can know of autotuned kernels: its book, the service, and this host's own results."""

import atexit
import logging
import math
import os
import threading
from collections.abc import Iterator

from tilebook.client.autotune import local
from tilebook.client.autotune.link import Link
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
from tilebook.tuner.books.variants import pairs_of

log = logging.getLogger("tilebook")


class Library:
    def __init__(self, source: Source, owner: session.Session) -> None:
        self.source, self.owner = source, owner
        self.misses = Misses(source.url)
        self._link = Link(source)
        self._is_live = bool(source.url) and not (source.file or source.book_id)
        self._books: dict[str, Book] = {}
        self._fetching = threading.Lock()

    def measured(self, problem: Problem, revision: str, *, may_wait: bool) -> Iterator[tuple[str, Entry]]:
        """The results of this very key, each with where it is from. The book's comes first, so that ranks agree."""
        if entry := self._book(problem.gpu).measured(problem, revision):
            yield "the book", entry
        elif self._is_live and may_wait and (entry := self._link.measured(problem, revision)):
            yield "the service", entry
        if result := local.kept(problem, revision):
            if self._is_live and may_wait and not entry:
                self._link.send(result)
            yield "this host's cache", Entry.of(result)

    def borrowed(self, problem: Problem, revision: str) -> Iterator[tuple[str, Fields]]:
        """The configs of the kernel's other keys and revisions, each with its label, the most trusted first."""
        kernel = problem._replace(m=0, variant="")
        in_book = [
            (family.variant, entry)
            for family, series in self._book(problem.gpu).families()
            if family._replace(variant="") == kernel
            for entry in series.get(problem.m, ())
        ]
        on_host = ((result.problem.variant, Entry.of(result)) for result in local.of_kernel(problem))
        wanted = pairs_of(problem.variant)
        for stored in in_book, on_host:
            for _, entry in sorted(stored, key=lambda at: (at[1].revision != revision, _distance(wanted, at[0]))):
                yield "nearest" if entry.revision == revision else "stale", entry.config

    def add(self, result: Result) -> None:
        local.keep(result)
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


def _distance(wanted: dict[str, str], variant: str) -> tuple[int, float, str]:
    """How many dtypes and words differ, and then by what ratio the numbers do. The text settles ties."""
    stored, unlike, octaves = pairs_of(variant), 0, 0.0
    for name in sorted(wanted.keys() | stored.keys()):
        if wanted.get(name) != stored.get(name):
            try:
                octaves += abs(math.log2(1 + int(wanted[name])) - math.log2(1 + int(stored[name])))
            except (KeyError, ValueError):
                unlike += 1
    return unlike, octaves, variant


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
        log.warning("autotuned kernels go on without a book: %s", error)
        return Source()


def _start_afresh_in_child() -> None:
    """What waits to be sent is the parent's to send, and its threads are gone."""
    global _current, _lock
    _current, _lock = None, threading.Lock()


os.register_at_fork(after_in_child=_start_afresh_in_child)
atexit.register(lambda: _current.misses.report() if _current else None)
