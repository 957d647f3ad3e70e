"""Where the raced configs come from."""

import sys
from collections.abc import Sequence
from pathlib import Path

from tilebook.kernels.runtime.devices import device_at
from tilebook.tuner.books.book import Book
from tilebook.tuner.books.bookfile import parse_book
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.books.results import Failure
from tilebook.tuner.search.batches import batches
from tilebook.tuner.search.tuner import Tuner


def from_file(path: Path) -> Book:
    return parse_book(path.read_bytes()).book


def from_database() -> Book:
    """The only source that needs the server's libraries."""
    from tilebook.service.db.database import open_database
    from tilebook.service.db.mirror import Mirror
    from tilebook.service.settings import Settings

    with open_database(Settings().db) as engine:
        mirror = Mirror(engine)
        mirror.refresh()
    return mirror.book


def tuned_now(problems: Sequence[Problem]) -> Book:
    book = Book()
    with Tuner(device_at(0)) as tuner:
        tuner.compile_ahead(problems, book)
        for batch in batches(problems):
            for outcome in tuner.tune(batch, book):
                if isinstance(outcome, Failure):
                    sys.exit(f"{outcome.problem} could not be tuned: {outcome.reason}")
    return book
