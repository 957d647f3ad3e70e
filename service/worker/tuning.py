"""The work itself, the same for a worker and for a local `tune`."""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain

import sqlalchemy as sa

from tilebook.service.db import registry, store
from tilebook.service.db.mirror import Mirror, refusal_of_jobs
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.books.results import Failure, Result
from tilebook.tuner.search.batches import batches
from tilebook.tuner.search.consolidate import consolidate
from tilebook.tuner.search.tuner import Tuner

Note = Callable[[sa.Connection, Result | Failure, int | None], None]
"""Told of each outcome, and of a result's id, inside the transaction that stores it."""


class Bench:
    """A tuner joined to the database."""

    def __init__(self, tuner: Tuner, engine: sa.Engine) -> None:
        self._tuner = tuner
        self._engine = engine
        self._mirror = Mirror(engine)
        with engine.begin() as connection:
            registry.record_gpu(connection, tuner.device.gpu)

    def compile_ahead(self, problems: Iterable[Problem]) -> None:
        """Compiles ahead for problems that are yet to be tuned."""
        self._tuner.compile_ahead(chain.from_iterable(batches(problems)), self._mirror.book)

    def tune(self, problems: Iterable[Problem], note: Note) -> None:
        """Commits each result as it comes, so that stopping at any moment loses only the problem in hand."""
        for batch in batches(problems):
            self._mirror.refresh()
            full = refusal_of_jobs(self._mirror, batch[0].gpu)
            refused = [Failure(problem, full) for problem in batch] if full else None
            for outcome in refused or self._tuner.tune(batch, self._mirror.book):
                with self._engine.begin() as connection:
                    ids = store.add_results(connection, [outcome] if isinstance(outcome, Result) else [])
                    note(connection, outcome, ids.get(outcome.problem))


def consolidated(engine: sa.Engine, problems: Sequence[Problem]) -> list[Result]:
    """The results to add so that a model's problems share a small set of configs."""
    with engine.connect() as connection:
        results = store.current_results(connection, problems)
    return consolidate(results) if results else []
