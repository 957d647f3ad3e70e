"""Reads and writes results. Every function works inside its caller's transaction."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

import sqlalchemy as sa

from tilebook.service.db import origins
from tilebook.service.db.database import chunks
from tilebook.service.db.tables import added_results, key_of, result_counter, result_trials, results
from tilebook.tuner.books.book import Book, Entry
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.books.results import Result, Trial
from tilebook.tuner.ops import space_of
from tilebook.tuner.search.batches import batches

_KEY_LENGTH = len(Problem._fields)
_ENTRIES = sa.select(*key_of(results), *(results.c[name] for name in Entry._fields)).order_by(results.c.id)


class Mark(NamedTuple):
    """A place in the results. The time tells it from one with the same id in a database that has been restored."""

    id: int = 0
    created_at: datetime | None = None


def add_results(connection: sa.Connection, added: Sequence[Result]) -> dict[Problem, int]:
    """Stores results as the newest of their problems, and returns their ids."""
    rows = [
        result.problem._asdict() | {name: value for name, value in vars(result).items() if name in results.c}
        for result in added
    ]
    ids = _insert(connection, rows, [trials_json(result.trials) for result in added])
    return {result.problem: result_id for result, result_id in zip(added, ids, strict=True)}


def add_chosen(connection: sa.Connection, chosen: Sequence[Result]) -> dict[Problem, int]:
    """`add_results` for those that pick another config from the trials of their problems' current results."""
    sources = current_ids(connection, [result.problem for result in chosen])
    ids = add_results(connection, [result for result in chosen if result.problem in sources])
    origins.inherit(connection, {result_id: sources[problem] for problem, result_id in ids.items()})
    return ids


def add_imported(connection: sa.Connection, entries: Sequence[tuple[Problem, Entry]], book_id: str) -> int:
    """Makes the entries the newest of their keys, and returns how many were not. The caller must hold `lock_writes`."""
    held = _ids_holding(connection, entries)
    added = len(entries) - len(held)
    if origins.set_withdrawn(connection, book_id, False):
        held = _ids_holding(connection, entries)
    # A book has neither spreads nor trials, and does not name its compiler or driver.
    origin = {"spread_us": None, "compiler": f"book {book_id}", "driver": f"book {book_id}"}
    new = [(problem, entry) for problem, entry in entries if (problem, entry.revision) not in held]
    for some in chunks(new):  # a row takes twenty times the memory of its line in the book
        rows = [problem._asdict() | entry._asdict() | origin for problem, entry in some]
        origins.record(connection, book_id, "import", _insert(connection, rows, [[]] * len(rows)))
    for ids in chunks(list(held.values())):
        origins.record(connection, book_id, "import", ids, repeated=True)
    return added


def _ids_holding(connection: sa.Connection, entries: Sequence[tuple[Problem, Entry]]) -> dict[tuple[Problem, str], int]:
    """By key and revision, the results that count and are the same as one of these entries."""
    wanted = {(problem, entry.revision): entry for problem, entry in entries}
    query = _ENTRIES.add_columns(results.c.id).where(results.c.gpu.in_({problem.gpu for problem, _ in entries}))
    held = {}
    for widths in chunks(list({problem.n for problem, _ in entries})):
        for *values, result_id in connection.execute(query.where(results.c.n.in_(widths), origins.counts())):
            problem, stored = Problem(*values[:_KEY_LENGTH]), Entry(*values[_KEY_LENGTH:])
            if stored == wanted.get(key := (problem, stored.revision)) and stored.has_config_of(wanted[key]):
                held[key] = result_id
            else:
                held.pop(key, None)
    return held


def count_unknown(connection: sa.Connection, book: Book) -> int:
    """The book's entries that were never stored here. One that has been replaced or withdrawn since is known."""
    shapes, known = book.shapes(), set()
    of_gpu = results.c.gpu.in_({shape.gpu for shape, _ in shapes})
    for widths in chunks(list({shape.n for shape, _ in shapes})):
        for problem, stored in _entries(connection, of_gpu, results.c.n.in_(widths)):
            if (entry := book.measured(problem, stored.revision)) == stored and stored.has_config_of(entry):
                known.add(id(entry))
    return sum(id(entry) not in known for _, entry in book)


def entries_of(connection: sa.Connection, addition_id: str) -> Iterator[tuple[Problem, Entry]]:
    own = sa.select(added_results.c.result_id).where(added_results.c.addition_id == addition_id)
    return _entries(connection, results.c.id.in_(own))


def _insert(connection: sa.Connection, rows: list[dict[str, Any]], trials: list[list[dict[str, Any]]]) -> range:
    if not rows:
        return range(0)
    reserve = result_counter.update().values(last_id=result_counter.c.last_id + len(rows))
    last_id = connection.execute(reserve.returning(result_counter.c.last_id)).scalar_one()
    ids, now = range(last_id - len(rows) + 1, last_id + 1), datetime.now(UTC)
    connection.execute(
        results.insert(), [row | {"id": id_, "created_at": now} for id_, row in zip(ids, rows, strict=True)]
    )
    connection.execute(
        result_trials.insert(), [{"result_id": id_, "trials": each} for id_, each in zip(ids, trials, strict=True)]
    )
    return ids


def trials_json(trials: Iterable[Trial]) -> list[dict[str, Any]]:
    return [{name: value for name, value in vars(trial).items() if value is not None} for trial in trials]


def current_ids(connection: sa.Connection, problems: Iterable[Problem]) -> dict[Problem, int]:
    """The id of the newest result of each problem that has one at this installation's revision."""
    found = {}
    for batch in batches(problems):
        revisions = {problem: space_of(problem).revision for problem in batch}
        query = (
            sa.select(*key_of(results), results.c.revision, results.c.id)
            .where(results.c.n.in_({problem.n for problem in batch}), results.c.k.in_({problem.k for problem in batch}))
            .where(results.c.m.between(min(problem.m for problem in batch), max(problem.m for problem in batch)))
            .where(origins.counts())
            .order_by(results.c.id)
        )
        for *key, revision, result_id in connection.execute(query):
            if revisions.get(problem := Problem(*key)) == revision:
                found[problem] = result_id
    return found


def current_results(connection: sa.Connection, problems: Iterable[Problem]) -> list[Result]:
    """The results that `current_ids` names, with their trials."""
    ids = list(current_ids(connection, problems).values())
    query = sa.select(*key_of(results), results, result_trials.c.trials).join(result_trials).order_by(results.c.id)
    return [
        Result(
            problem=Problem(*row[:_KEY_LENGTH]),
            revision=row.revision,
            config=row.config,
            time_us=row.time_us,
            spread_us=row.spread_us or 0.0,
            baseline_us=row.baseline_us,
            trials=tuple(Trial(**trial) for trial in row.trials),
            compiler=row.compiler,
            driver=row.driver,
        )
        for some in chunks(ids)
        for row in connection.execute(query.where(results.c.id.in_(some)))
    ]


def newest_mark(connection: sa.Connection) -> Mark:
    newest = sa.select(results.c.id, results.c.created_at).order_by(results.c.id.desc()).limit(1)
    return Mark(*connection.execute(newest).first() or ())


def has_mark(connection: sa.Connection, mark: Mark) -> bool:
    return bool(connection.scalar(sa.select(results.c.created_at).where(results.c.id == mark.id)) == mark.created_at)


def entries_between(
    connection: sa.Connection, after: Mark, last: Mark, withdrawn: Collection[str]
) -> Iterator[tuple[Problem, Entry]]:
    """Oldest first, and without those of the withdrawn additions."""
    counted = [origins.counts(withdrawn)] if withdrawn else []
    return _entries(connection, results.c.id > after.id, results.c.id <= last.id, *counted)


def withdrawn_entries(connection: sa.Connection, problems: Collection[Problem]) -> list[tuple[Problem, Entry]]:
    """Those of these problems, and perhaps of others with the same ops and variants."""
    if not (problems and origins.withdrawn_ids(connection)):
        return []
    ops, variants = {problem.op for problem in problems}, {problem.variant for problem in problems}
    return list(_entries(connection, results.c.op.in_(ops), results.c.variant.in_(variants), ~origins.counts()))


def book_around(connection: sa.Connection, problem: Problem) -> Book:
    """A book of only the results that could answer one problem."""
    return _book(connection, results.c.n == problem.n, results.c.k == problem.k)


def has_results_of(connection: sa.Connection, gpu: str) -> bool:
    return connection.execute(sa.select(results.c.id).where(results.c.gpu == gpu).limit(1)).first() is not None


def book_of_op(connection: sa.Connection, op: str) -> Book:
    return _book(connection, results.c.op == op)


def _book(connection: sa.Connection, *conditions: sa.ColumnElement[bool]) -> Book:
    book = Book()
    book.extend(_entries(connection, origins.counts(), *conditions))
    return book


def _entries(connection: sa.Connection, *conditions: sa.ColumnElement[bool]) -> Iterator[tuple[Problem, Entry]]:
    for values in connection.execute(_ENTRIES.where(*conditions)):
        yield Problem(*values[:_KEY_LENGTH]), Entry(*values[_KEY_LENGTH:])
