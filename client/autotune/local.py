"""This host's own results, in `TILEBOOK_CACHE`. Each has a file, so that processes need no lock."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Literal

from tilebook.kernels.revisions import digest_of
from tilebook.kernels.runtime.cubins import cache_folder, keep_file
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.books.results import Result, Trial

State = Literal["unsent", "sent", "withdrawn"]
"""A result is `sent` once the service has acknowledged it, and `withdrawn` if it later lacks it."""


def keep(result: Result, state: State) -> None:
    document = asdict(result) | {"problem": result.problem._asdict(), "state": state}
    keep_file(_path(result.problem, result.revision), json.dumps(document).encode())


def kept(problem: Problem, revision: str) -> tuple[Result | None, State]:
    return _read(_path(problem, revision))


def of_kernel(problem: Problem) -> Iterator[tuple[Result, State]]:
    """Those of every key and revision of the problem's kernel on its GPU."""
    return ((result, state) for result, state in map(_read, sorted(_folder(problem).glob("*.json"))) if result)


def read(path: Path) -> Result | None:
    return _read(path)[0]


def _read(path: Path) -> tuple[Result | None, State]:
    with suppress(OSError, ValueError, LookupError, TypeError):  # a file that is damaged is no result
        document = json.loads(path.read_bytes())
        trials = tuple(Trial(**trial) for trial in document["trials"])
        state = document.pop("state", "unsent")
        return Result(**document | {"problem": Problem(**document["problem"]), "trials": trials}), state
    return None, "unsent"


def _folder(problem: Problem) -> Path:
    return cache_folder() / "autotune" / digest_of(f"{problem.op} {problem.gpu} {problem.num_sms}")[:16]


def _path(problem: Problem, revision: str) -> Path:
    return _folder(problem) / f"{digest_of(f'{problem.variant} {revision}')[:16]}.json"
