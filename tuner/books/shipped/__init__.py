"""The books that come with the package, one for each GPU type. `scripts/ship_books.py` makes them.

They are read through the book file's own reader, when first needed.
"""

import functools
import gzip
import json
import re
from pathlib import Path

from tilebook.kernels.gpus import Gpu
from tilebook.tuner.books.book import Book
from tilebook.tuner.books.bookfile import FrozenBook, dump_book, parse_book
from tilebook.tuner.books.problem import Problem

FOLDER = Path(__file__).parent
_SUFFIX = ".json.gz"


@functools.cache
def shipped_books() -> tuple[FrozenBook, ...]:
    return tuple(map(_read, _paths()))


def shipped_with_id(book_id: str | None) -> FrozenBook | None:
    """Servers may pin a shipped book, so one that a release has had stays in `earlier/`, named by its id."""
    for path in FOLDER.glob(f"earlier/*{_SUFFIX}"):
        if path.name.removesuffix(_SUFFIX) == book_id:
            return _read(path)
    return next((frozen for frozen in map(_read, _paths()) if frozen.id == book_id), None)


def shipped_around(problem: Problem) -> list[Book]:
    """Of each book, only the shapes that could answer the problem. For one answer, that is several times as quick."""
    documents = [json.loads(gzip.decompress(path.read_bytes())) for path in _paths()]
    for document in documents:
        document["shapes"] = [each for each in document["shapes"] if (each["n"], each["k"]) == (problem.n, problem.k)]
    return [parse_book(json.dumps(document).encode()).book for document in documents]


def before_shipped(own: Book) -> tuple[Book, ...]:
    """The books that answer for any GPU, in the order in which they are trusted."""
    return own, *(frozen.book for frozen in shipped_books())


def shipped_for(gpu: Gpu) -> tuple[FrozenBook, ...]:
    """Those of the GPU's own type. A type that has none borrows those of its architecture."""
    if (own := _path_of(gpu)).exists():
        return (_read(own),)
    return tuple(frozen for frozen in shipped_books() if frozen.gpu.arch == gpu.arch)


def write(book: Book, gpu: Gpu) -> Path:
    """Replaces the GPU type's book. The same entries give the same file."""
    path = _path_of(gpu)
    path.write_bytes(gzip.compress(dump_book(book, gpu), mtime=0))
    _read.cache_clear()
    shipped_books.cache_clear()
    return path


def _paths() -> list[Path]:
    return sorted(FOLDER.glob(f"*{_SUFFIX}"))


def _path_of(gpu: Gpu) -> Path:
    return FOLDER / (re.sub(r"\W+", "-", gpu.name.lower()) + _SUFFIX)


@functools.cache
def _read(path: Path) -> FrozenBook:
    return parse_book(gzip.decompress(path.read_bytes()))
