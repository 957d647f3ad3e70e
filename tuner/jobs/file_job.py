"""A job whose results go into a book file, with no database and no service."""

import importlib.util
from collections.abc import Callable
from itertools import chain
from pathlib import Path
from typing import Any

from tilebook.kernels.errors import InputError, TilebookError
from tilebook.kernels.gpus import gpu_named
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.books.results import Failure, Result
from tilebook.tuner.jobs.free_gpu import devices_of_type, first_free
from tilebook.tuner.jobs.out_file import OutFile
from tilebook.tuner.jobs.request import Asked
from tilebook.tuner.measure.child import CannotStart
from tilebook.tuner.search.batches import batches
from tilebook.tuner.search.consolidate import consolidate
from tilebook.tuner.search.tuner import Tuner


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
