"""The books that come with the package, one for each GPU type. `scripts/ship_books.py` makes them."""

import functools
import gzip
import re
from pathlib import Path

from tilebook.kernels.gpus import Gpu
from tilebook.tuner.book import Book
from tilebook.tuner.bookfile import FrozenBook, dump_book, parse_book

FOLDER = Path(__file__).parent
_SUFFIX = ".json.gz"


@functools.cache
def shipped_books() -> tuple[FrozenBook, ...]:
    return tuple(parse_book(gzip.decompress(path.read_bytes())) for path in sorted(FOLDER.glob(f"*{_SUFFIX}")))


def before_shipped(own: Book) -> tuple[Book, ...]:
    """The books that answer for any GPU, in the order in which they are trusted."""
    return own, *(frozen.book for frozen in shipped_books())


def shipped_for(gpu: Gpu) -> tuple[FrozenBook, ...]:
    """Those of the GPU's own type. A type that has none borrows those of its architecture."""
    siblings = tuple(frozen for frozen in shipped_books() if frozen.gpu.arch == gpu.arch)
    return tuple(frozen for frozen in siblings if frozen.gpu.name == gpu.name) or siblings


def write(book: Book, gpu: Gpu) -> Path:
    """Replaces the GPU type's book. The same entries give the same file."""
    path = FOLDER / (re.sub(r"\W+", "-", gpu.name.lower()) + _SUFFIX)
    path.write_bytes(gzip.compress(dump_book(book, gpu), mtime=0))
    shipped_books.cache_clear()
    return path
