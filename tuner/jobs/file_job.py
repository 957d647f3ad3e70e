"""A job whose results go into a book file, with no database and no service."""

import hashlib
import importlib.util
import json
import os
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

from tilebook.kernels.errors import InputError, TilebookError
from tilebook.kernels.gpus import Gpu, gpu_named
from tilebook.kernels.runtime.cubins import cache_folder
from tilebook.tuner.books.book import Book, Entry
from tilebook.tuner.books.bookfile import dump_book, parse_book
from tilebook.tuner.books.files import locked, read_book_bytes, write_whole
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.books.results import Failure, Result, Trial
from tilebook.tuner.jobs.free_gpu import devices_of_type, first_free
from tilebook.tuner.jobs.request import Asked
from tilebook.tuner.measure.child import CannotStart
from tilebook.tuner.ops import space_of
from tilebook.tuner.search.batches import batches
from tilebook.tuner.search.consolidate import consolidate
from tilebook.tuner.search.tuner import Tuner

# The GPU waits while the file is written, so in between it gets this many times as long, and at least these seconds.
_WORK_PER_WRITE, _SECONDS_PER_WRITE = 20, 2.0


class OutFile:
    """The book file, and in the cache a journal of the candidates' timings, which a book has no place for.

    Opening it proves that it is a book of this GPU type, or nothing yet, and that it can be replaced.
    """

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
        """The file follows within seconds. `save` makes sure."""
        self._unsaved[result.problem] = Entry.of(result)
        self.book.add(result.problem, Entry.of(result))
        # Without the cache, consolidation just leaves a resumed run's earlier results as they are.
        with suppress(OSError):
            self._journal.parent.mkdir(parents=True, exist_ok=True)
            with self._journal.open("a") as journal:
                journal.write(f"\n{json.dumps(result, default=vars)}")  # a killed writer may have left half a line
        if time.monotonic() >= self._next_write:
            self.save()

    def save(self) -> None:
        """What another process has written meanwhile is kept."""
        if not self._unsaved:
            return
        began = time.monotonic()
        with locked(self.path):
            self._read()
            self.book.extend(self._unsaved.items())
            data = dump_book(self.book, self.gpu)
            write_whole(self.path, data)
        self._data, self._unsaved = data, {}
        self._next_write = time.monotonic() + max(_WORK_PER_WRITE * (time.monotonic() - began), _SECONDS_PER_WRITE)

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
        self.book.extend(frozen.book)  # into the same object, which a running search also reads
        self._data = data


class FileJob:
    """Run again after any kind of stop, it times only what the file lacks."""

    def __init__(self, asked: Asked, path: Path, *, force: bool) -> None:
        gpu, *others = dict.fromkeys(problem.gpu for problem in asked.problems)
        if others:
            raise InputError("gpu", f"a book file holds one GPU type, so tune {gpu} and {others[0]} into two")
        self._asked, self._file = asked, OutFile(path, gpu_named(gpu))
        self.to_time = [problem for problem in asked.problems if force or not self._file.entry(problem)]
        self._devices = devices_of_type(gpu) if self.to_time else []
        self._results = self._file.recorded(asked.problems)
        self._statuses = dict.fromkeys(asked.problems, "reused") | dict.fromkeys(self.to_time, "pending")
        self._reasons: dict[Problem, str] = {}

    def run(self, on_outcome: Callable[[], None]) -> None:
        try:
            if self.to_time:
                self._tune(on_outcome)
            if self._asked.for_model:
                solved = [self._results[problem] for problem in self._solved() if problem in self._results]
                for result in consolidate(solved):
                    self._keep(result)
        except CannotStart as error:
            if all(map(importlib.util.find_spec, ("torch", "triton"))):
                raise
            raise TilebookError("tuning needs torch and Triton: run it where your inference server runs") from error
        finally:
            self._file.save()

    def results(self) -> list[dict[str, Any]]:
        """What has become of each problem, whether or not `run` came to its end, in the fields of a job's results."""
        solved, rows = set(self._solved()), []
        for problem, status in self._statuses.items():
            row = dict.fromkeys(("revision", "config", "time_us", "spread_us", "baseline_us"))
            if problem in solved and (entry := self._file.entry(problem)):
                result = self._results.get(problem)
                row = entry._asdict() | {"spread_us": result and result.spread_us}
            rows.append(problem._asdict() | row | {"status": status, "reason": self._reasons.get(problem)})
        return rows

    def _tune(self, on_outcome: Callable[[], None]) -> None:
        with first_free(self._devices) as device, Tuner(device) as tuner:
            tuner.compile_ahead(chain.from_iterable(batches(self.to_time)), self._file.book)
            for batch in batches(self.to_time):
                for outcome in tuner.tune(batch, self._file.book):
                    if isinstance(outcome, Failure):
                        self._statuses[outcome.problem], self._reasons[outcome.problem] = "failed", outcome.reason
                    else:
                        self._statuses[outcome.problem] = "timed"
                        self._keep(outcome)
                    on_outcome()

    def _keep(self, result: Result) -> None:
        self._results[result.problem] = result
        self._file.add(result)

    def _solved(self) -> list[Problem]:
        return [problem for problem, status in self._statuses.items() if status in ("timed", "reused")]
