"""Tunes the usual deployments on this machine's GPU, and writes its book into the package.

python scripts/ship_books.py

What the shipped book has at today's revisions is kept, unless `--anew` is given. Results go into TILEBOOK_DB as they
come, and what is there is not timed again. So a run that was killed goes on where it stopped, and one with nothing
left to time needs no GPU: TILEBOOK_GPU then names the type.
"""

import argparse
import sys
from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import groupby
from pathlib import Path

import sqlalchemy as sa

from tilebook.cli.tuning.progress import TuningProgress
from tilebook.kernels.errors import TilebookError
from tilebook.kernels.gpus import Gpu
from tilebook.kernels.runtime.cubins import Build
from tilebook.kernels.runtime.devices import visible_devices
from tilebook.service.db import registry, store
from tilebook.service.db.database import open_database
from tilebook.service.settings import Settings
from tilebook.service.worker.tuning import Bench, consolidated
from tilebook.tuner.books import shipped
from tilebook.tuner.books.book import Book, Entry
from tilebook.tuner.books.keys import TIMINGS, default_gpu, make_problem
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.books.results import Failure, Result
from tilebook.tuner.books.shipped.deployments import DEPLOYMENTS, Deployment
from tilebook.tuner.jobs.free_gpu import gpu_lock
from tilebook.tuner.ops import OPS, space_of
from tilebook.tuner.ops.experts import EXPERTS
from tilebook.tuner.plans import load_config, plan_model
from tilebook.tuner.plans.plan import ENGINES
from tilebook.tuner.search.tuner import Tuner

EXAMPLES = Path(__file__).parents[1] / "examples"


def planned(gpu: Gpu) -> list[Problem]:
    return list(dict.fromkeys(problem for deployment in DEPLOYMENTS for problem in problems_for(deployment, gpu)))


def problems_for(deployment: Deployment, gpu: Gpu) -> Iterator[Problem]:
    config = load_config(str(EXAMPLES / f"{deployment.model}-sizes.json"))
    for engine in ENGINES:
        plan = plan_model(config, deployment.tp, deployment.ep, engine=engine)
        for shape in plan.shapes(ops=plan.ops if deployment.everything else None):
            both = deployment.everything and shape.op != EXPERTS  # whose two timings run the same
            for timing in TIMINGS if both else plan.timings(shape.op):
                yield make_problem(**vars(shape), gpu=gpu.name, num_sms=deployment.num_sms, timing=timing)


def stage_of(problem: Problem) -> int:
    """The most valuable come first. Of the plain results, the client runs only those of the GEMMs."""
    return 0 if problem.chained else 1 if OPS[problem.op].uses_k else 2


def tune(engine: sa.Engine, gpu: Gpu, problems: list[Problem]) -> None:
    device = next((device for device in visible_devices() if device.gpu.name == gpu.name), None)
    if device is None:
        raise TilebookError(f"{len(problems):,} problems are not measured yet, and this machine has no {gpu.name}")

    def note(_connection: sa.Connection, outcome: Result | Failure, _id: int | None) -> None:
        if isinstance(outcome, Failure):
            print(f"{outcome.problem}, {outcome.problem.timing}, failed: {outcome.reason}", file=sys.stderr)
        progress.advance()

    with gpu_lock(device), Tuner(device) as tuner, TuningProgress(len(problems)) as progress:
        bench = Bench(tuner, engine)
        for _, of_stage in groupby(sorted(problems, key=stage_of), stage_of):
            bench.compile_ahead(stage := list(of_stage))
            bench.tune(stage, note)


def still_current(gpu: Gpu, problems: list[Problem]) -> dict[Problem, Entry]:
    books = [frozen.book for frozen in shipped.shipped_for(gpu)]
    found = ((each, book.measured(each, space_of(each).revision)) for book in books for each in problems)
    return {problem: entry for problem, entry in found if entry}


def book_of(engine: sa.Engine, problems: list[Problem], kept: dict[Problem, Entry]) -> Book:
    """What is measured of them, consolidated. That is not stored, so one database always gives one book."""
    with engine.connect() as connection:
        results = store.current_results(connection, problems)
    results += consolidated(engine, [result.problem for result in results])
    book = Book()
    book.extend([*kept.items(), *((result.problem, Entry.of(result)) for result in results)])
    return book


def cubins_by_op(book: Book) -> dict[str, int]:
    builds: defaultdict[str, set[Build]] = defaultdict(set)
    for problem, entry in book:
        space = space_of(problem)
        builds[problem.op].add(space.build(space.config_type.from_fields(entry.config), problem))
    return {op: len(each) for op, each in builds.items()}


def ship(engine: sa.Engine, *, partial: bool = False, anew: bool = False, ops: Collection[str] = ()) -> None:
    with engine.connect() as connection:
        registry.register_gpus(connection)
        gpu = default_gpu()
        problems = planned(gpu)
        measured = store.current_ids(connection, problems)
    kept = {} if anew else still_current(gpu, problems)
    missing = [each for each in problems if each not in measured and each not in kept and (not ops or each.op in ops)]
    if missing and not partial:
        tune(engine, gpu, missing)
    book = book_of(engine, problems, kept)
    count = len(list(book))
    if not count or (count < len(problems) and not (partial or ops)):
        raise TilebookError(f"no book is written: {gpu.name} has results for {count:,} of {len(problems):,} problems")
    path = shipped.write(book, gpu)
    print(f"{path}: {count:,} of {len(problems):,} problems in {path.stat().st_size:,} bytes")
    print("Cubins:", ", ".join(f"{op} {cubins}" for op, cubins in cubins_by_op(book).items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--partial", action="store_true", help="time nothing, and write what is measured so far")
    parser.add_argument("--anew", action="store_true", help="keep nothing of the shipped book")
    parser.add_argument("--op", action="append", default=[], dest="ops", help="time only this op; may be repeated")
    options = parser.parse_args()
    try:
        with open_database(Settings.read().db) as engine:
            ship(engine, **vars(options))
    except TilebookError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
