from types import SimpleNamespace

import pytest

from tilebook.client.runtime import cap, session
from tilebook.kernels.gpus import gpu_named
from tilebook.tuner.books import shipped
from tilebook.tuner.books.book import Book, Entry
from tilebook.tuner.books.bookfile import dump_book, id_of
from tilebook.tuner.ops import space_of


@pytest.fixture(autouse=True)
def fresh_session(monkeypatch, shipped_folder):
    """Each test starts as a new process would, but with no shipped book, and leaves no book or cap behind."""
    monkeypatch.setattr(cap, "override", None)
    session.hold()
    monkeypatch.setattr(session, "_started", False)
    yield
    session.hold()


@pytest.fixture
def write_book(tmp_path):
    """Writes a book in which each problem has a config that the cost model would not choose."""

    def write(*problems, rank=-1, path=None, ship=False):
        book, configs = Book(), []
        for problem in problems:
            space = space_of(problem)
            configs.append(space.ranked(problem, 12)[rank])
            book.add(problem, Entry(space.revision, space.describe(configs[-1], problem), 1.0, None))
        gpu = gpu_named(problems[0].gpu)
        if ship:
            shipped.write(book, gpu)
        data = dump_book(book, gpu)
        path = path or tmp_path / f"{id_of(data)}.json"
        path.write_bytes(data)
        return SimpleNamespace(path=path, id=id_of(data), data=data, book=book, configs=configs)

    return write
