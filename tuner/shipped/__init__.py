"""The books that come with the package: the book files in this folder. A site's own results come before them."""

import functools
from pathlib import Path

from tilebook.kernels.gpus import Gpu
from tilebook.tuner.book import Book
from tilebook.tuner.bookfile import FrozenBook, parse_book

FOLDER = Path(__file__).parent


@functools.cache
def shipped_books() -> tuple[FrozenBook, ...]:
    return tuple(parse_book(path.read_bytes()) for path in sorted(FOLDER.glob("*.json")))


def before_shipped(own: Book) -> tuple[Book, ...]:
    """The books that answer for any GPU, in the order in which they are trusted."""
    return own, *(frozen.book for frozen in shipped_books())


def shipped_for(gpu: Gpu) -> tuple[FrozenBook, ...]:
    """Those of the GPU's own type. A type that has none borrows those of its architecture."""
    siblings = tuple(frozen for frozen in shipped_books() if frozen.gpu.arch == gpu.arch)
    return tuple(frozen for frozen in siblings if frozen.gpu.name == gpu.name) or siblings
