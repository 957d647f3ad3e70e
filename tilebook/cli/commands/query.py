"""`tilebook query`."""

import os
from dataclasses import asdict
from typing import Annotated, Any

import typer

from tilebook.cli import options, output
from tilebook.cli.backend import database_url, has_database, has_service
from tilebook.cli.figures import gain_text, rate_text
from tilebook.client.remote.book_source import DEADLINE, Source
from tilebook.client.remote.http import Client
from tilebook.client.remote.replies import Answer
from tilebook.client.runtime.kernel_set import books_for
from tilebook.kernels.gpus import gpu_named
from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.books.resolve import Policy, resolve, stored_problem
from tilebook.tuner.books.shipped import shipped_around
from tilebook.tuner.ops import OPS


@options.key_flags()
def query(
    *,
    key: dict[str, Any],
    revision: Annotated[str | None, typer.Option(help="The kernel's revision. Default: the installed one.")] = None,
    policy: Annotated[Policy, typer.Option(help="best, or waves for the untuned heuristic's choice.")] = "best",
    as_json: options.Json = False,
) -> None:
    """Show the best known kernel config for one shape, and its time.

    It needs no GPU. It asks the book in TILEBOOK_BOOK, or else the service at TILEBOOK_URL, or else the database. The
    shipped books and the cost model answer whatever those lack.
    """
    answer = _look_up(options.with_own_space(key), revision, policy)
    if as_json:
        output.print_json({name: value for name, value in asdict(answer).items() if name != "note" or value})
    else:
        _print_answer(answer)


def _look_up(key: dict[str, Any], revision: str | None, policy: Policy) -> Answer:
    fields: dict[str, Any] = key | {"revision": revision, "policy": policy}
    if os.environ.get("TILEBOOK_BOOK"):
        return _look_up_pinned(key, revision, policy)
    if has_service():
        with Client() as client:
            return client.best_config(**fields)
    if not has_database():
        problem = make_problem(**key)
        return Answer.from_json(resolve(problem, shipped_around(problem), revision, policy).to_json())
    url = database_url("query on TILEBOOK_DB")
    from tilebook.service.db.database import open_database
    from tilebook.service.schemas import Query
    from tilebook.service.worker.local import look_up

    with open_database(url) as engine:
        return Answer.from_json(look_up(engine, Query.parse(fields)).to_json())


def _look_up_pinned(key: dict[str, Any], revision: str | None, policy: Policy) -> Answer:
    """As a server with these settings would choose."""
    frozen = Source.of(None, None, DEADLINE).pinned(key["gpu"]).frozen
    assert frozen is not None
    key = key | {"gpu": key["gpu"] or os.environ.get("TILEBOOK_GPU") or frozen.gpu.name}
    problem = stored_problem(key, [frozen.book]) if key["op"] and key["op"] not in OPS else make_problem(**key)
    return Answer.from_json(resolve(problem, books_for(frozen, gpu_named(problem.gpu)), revision, policy).to_json())


def _print_answer(answer: Answer) -> None:
    lines = {
        "problem": f"{answer.problem}, {answer.dtype}",
        "target": f"{answer.gpu}, {answer.num_sms} SMs, {answer.space} space, {answer.timing} timing",
        "config": " ".join(f"{name}={value}" for name, value in answer.config.items()),
        "source": f"{answer.source}, for revision {answer.revision}",
    }
    if answer.time_us:
        gain = gain_text([(answer.time_us, answer.baseline_us)])
        figures = (f"{answer.time_us:.2f} us", rate_text(answer.problem, answer.time_us), gain and f"gain {gain}")
        lines["time"] = ", ".join(filter(None, figures))
    if answer.note:
        lines["note"] = answer.note
    for name, text in lines.items():
        print(f"{name:8} {text}")
