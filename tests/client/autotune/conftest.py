import logging

import pytest
from triton.runtime.autotuner import Autotuner

import tilebook
from tilebook.client import autotune
from tilebook.client.autotune import choice, library, local
from tilebook.kernels.gpus import gpu_named
from tilebook.tuner.books.book import Book, Entry
from tilebook.tuner.books.bookfile import dump_book


class Hosts:
    def __init__(self, folder, monkeypatch):
        self._folder, self._monkeypatch = folder, monkeypatch

    def start(self, name, **settings):
        """Leaves this process as a new one on that host would be after `share_autotune`."""
        for setting in "URL", "BOOK", "TOKEN", "AUTOTUNE", "GPU":
            self._monkeypatch.delenv(f"TILEBOOK_{setting}", raising=False)
        for setting, value in {"cache": self._folder / name, **settings}.items():
            self._monkeypatch.setenv(f"TILEBOOK_{setting.upper()}", str(value))
        self._monkeypatch.setattr(library, "_current", None)
        tilebook.share_autotune()

    def results(self, name):
        return [local.read(path) for path in (self._folder / name).glob("autotune/*/*")]

    def book(self, name, **changes):
        """A book file of a host's results, with those changes to each config."""
        book, path = Book(), self._folder / f"{name}.json"
        for result in self.results(name):
            book.add(result.problem, Entry.of(result)._replace(config=result.config | changes))
        path.write_bytes(dump_book(book, gpu_named(result.problem.gpu)))
        return path


@pytest.fixture
def hosts(tmp_path, monkeypatch):
    """Puts Triton back afterwards."""
    monkeypatch.setattr(Autotuner, "check_disk_cache", Autotuner.check_disk_cache)
    monkeypatch.setattr(choice, "_told", set())
    monkeypatch.setattr(autotune, "failure", None)
    yield Hosts(tmp_path, monkeypatch)
    if "cache_results" in vars(Autotuner):
        del Autotuner.cache_results


@pytest.fixture
def warnings(caplog):
    return lambda: [record.getMessage() for record in caplog.records if record.levelno >= logging.WARNING]
