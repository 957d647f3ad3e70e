"""The book file that a run adds to, and the timings of its candidates, which a book has no place for."""

import hashlib
import json
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from tilebook.kernels.errors import InputError, TilebookError
from tilebook.kernels.gpus import Gpu
from tilebook.kernels.runtime.cubins import cache_folder
from tilebook.tuner.books.book import Book, Entry
from tilebook.tuner.books.bookfile import dump_book, parse_book
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.books.reading import read_book_bytes
from tilebook.tuner.books.results import Result, Trial
from tilebook.tuner.books.writing import locked, write_whole
from tilebook.tuner.ops import space_of

_WORK_PER_WRITE = 20  # the GPU waits while the file is written, so it gets this many times as long in between


class OutFile:
    """Opening it proves that it is a book of this GPU type, or nothing yet, and that it can be replaced."""

    def __init__(self, path: Path, gpu: Gpu) -> None:
        self.path, self.gpu = path, gpu
        name = hashlib.sha256(os.fsencode(os.path.realpath(path))).hexdigest()[:16]
        self._journal = cache_folder() / "trials" / name
        self._unsaved: dict[Problem, Entry] = {}
        self._next_write = 0.0
        self._data = b""
        self.book = Book()
        self._read()  # so that a file which is refused gets no lock beside it
        with locked(path):
            self._read()
            existed = path.exists()
            if existed and not os.access(path, os.W_OK):
                raise TilebookError(f"cannot write {path}: it is read-only")
            write_whole(path, self._data)
            if not existed:
                path.resolve().unlink()

    def entry(self, problem: Problem) -> Entry | None:
        return self.book.measured(problem, space_of(problem).revision)

    def add(self, result: Result) -> None:
        """The file follows within a moment. `save` makes sure."""
        self._unsaved[result.problem] = Entry.of(result)
        self.book.add(result.problem, Entry.of(result))
        # Without the cache, consolidation just leaves a resumed run's earlier results as they are.
        with suppress(OSError):
            self._journal.parent.mkdir(parents=True, exist_ok=True)
            with self._journal.open("a") as journal:
                journal.write(f"\n{json.dumps(asdict(result))}")  # a killed writer may have left half a line
        if time.monotonic() >= self._next_write:
            self.save()

    def save(self) -> None:
        """What another process has written meanwhile is kept."""
        if not self._unsaved:
            return
        began = time.monotonic()
        with locked(self.path):
            self._read()
            for problem, entry in self._unsaved.items():
                self.book.add(problem, entry)
            data = dump_book(self.book, self.gpu)
            write_whole(self.path, data)
        self._data, self._unsaved = data, {}
        self._next_write = time.monotonic() + _WORK_PER_WRITE * (time.monotonic() - began)

    def recorded(self, problems: Iterable[Problem]) -> dict[Problem, Result]:
        """The whole results behind these problems' entries, as far as the cache still has them."""
        entries, results = {problem: self.entry(problem) for problem in problems}, {}
        with suppress(OSError), self._journal.open("rb") as journal:
            for line in journal:
                with suppress(ValueError, LookupError, TypeError):
                    fields = json.loads(line)
                    trials = tuple(Trial(**trial) for trial in fields["trials"])
                    result = Result(**fields | {"problem": Problem(*fields["problem"]), "trials": trials})
                    if entries.get(result.problem) == Entry.of(result):
                        results[result.problem] = result
        return results

    def _read(self) -> None:
        if self.path.exists() and not self.path.is_file():
            raise InputError(str(self.path), "is not a regular file")
        try:
            data = read_book_bytes(self.path) if self.path.exists() else b""
            if not data or data == self._data:
                return
            frozen = parse_book(data)
        except InputError as error:
            raise InputError(str(self.path), f"{error.reason}. It is left as it is; give another file") from error
        if frozen.gpu.name != self.gpu.name:
            reason = f"is a book for {frozen.gpu.name}, and this run is for {self.gpu.name}; give another file"
            raise InputError(str(self.path), reason)
        if frozen.left_out:
            reason = f"has {frozen.left_out:,} entries of another release, which this one would lose; give another file"
            raise InputError(str(self.path), reason)
        # Into the same object, which a running search also reads.
        for problem, entry in frozen.book:
            self.book.add(problem, entry)
        self._data = data
