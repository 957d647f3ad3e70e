"""Judges what a finished book answers against a wide sweep on this machine's GPU.

python benchmarks/tuner.py [BOOK.json ...] [--also FILE] [--csv FILE] [--timings FILE]

Without a file, the book is the database in TILEBOOK_DB. It must have DeepSeek-V3 at tp 8 and Qwen3-235B at tp 4, at
the default m. A loss is how much slower a config is than the fastest of its problem's final.
"""

import argparse
import csv
import json
import math
import sys
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import mean
from typing import Any

sys.path.insert(0, str(Path(__file__).parent))  # Python leaves it out under PYTHONSAFEPATH

from judging import entrants
from judging.cases import Case, cases
from judging.sweep import Sweeper, Swept

from tilebook.kernels.gemm.hopper.config import HopperConfig
from tilebook.kernels.gemm.kinds import Kind
from tilebook.service.db import store
from tilebook.service.db.database import open_database
from tilebook.service.db.mirror import Mirror
from tilebook.service.settings import Settings
from tilebook.tuner.books.book import Book, Entry
from tilebook.tuner.books.bookfile import parse_book
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.books.resolve import resolve
from tilebook.tuner.measure.child import Child
from tilebook.tuner.measure.compiler import Compiler
from tilebook.tuner.ops import space_of

Row = dict[str, Any]

GEMM_OPS = [kind.op for kind in Kind]


def current_gemms(book: Book) -> Iterator[tuple[Problem, Entry]]:
    for problem, entry in book:
        if problem.op in GEMM_OPS and entry.revision == space_of(problem).revision:
            yield problem, entry


def read_database() -> Book:
    """Also prints the size of the largest search, which a book file does not record."""
    with open_database(Settings().db) as engine:
        mirror = Mirror(engine)
        mirror.refresh()
        with engine.connect() as connection:
            results = store.current_results(connection, [problem for problem, _ in current_gemms(mirror.book)])
    most = max((len(result.trials) for result in results), default=0)
    print(f"The tuner tried at most {most} configs on each of {len(results):,} GEMM problems")
    return mirror.book


def print_builds(name: str, book: Book) -> None:
    builds = defaultdict(set)
    for problem, entry in current_gemms(book):
        space = space_of(problem)
        builds[problem.op, problem.timing].add(space.build(space.config_type.from_fields(entry.config), problem))
    for op in GEMM_OPS:
        if timings := {timing: some for (other, timing), some in sorted(builds.items()) if other == op}:
            parts = ", ".join(f"{len(some)} {timing}" for timing, some in timings.items())
            print(f"{name} has {len(set().union(*timings.values()))} distinct builds of {op}: {parts}")


def under_judgement(case: Case, books: Sequence[Book]) -> dict[str, HopperConfig]:
    problem, space = case.problem, space_of(case.problem)
    answer = resolve(problem, books)
    if answer.source != case.source:
        sys.exit(f"{case.model}, {case.layer}, {problem}: the book answers {answer.source}, not {case.source}")
    config = HopperConfig.from_fields(answer.config)
    return {"book": config, "predicted": space.predict(problem), "waves": space.baseline(problem)}


def row_of(case: Case, judged: dict[str, HopperConfig], swept: Swept) -> Row:
    times = swept.final_us
    best = min(times, key=times.__getitem__)
    row: Row = {"model": case.model, "layer": case.layer}
    row |= {name: getattr(case.problem, name) for name in ("op", "m", "n", "k", "groups")}
    row |= {"source": case.source, "swept": len(swept.first_us), "best": best, "best_us": round(times[best], 2)}
    for name, config in judged.items():
        time_us = times.get(config, math.inf)  # one that failed has no time
        row |= {name: config, f"{name}_us": round(time_us, 2), f"{name}_loss": round(time_us / times[best] - 1, 4)}
    return row


def print_losses(rows: Sequence[Row]) -> None:
    for source, title in ("measured", "named problems"), ("nearest", "random m off the grid"):
        some = [row for row in rows if row["source"] == source]
        print(f"On {len(some)} {title}, with at least {min(row['swept'] for row in some)} configs each:")
        for name, column in (source, "book_loss"), ("predicted", "predicted_loss"), ("wave rule", "waves_loss"):
            worst = max(some, key=lambda row: row[column])
            losses = f"{mean(row[column] for row in some):.2%} on average, {worst[column]:.2%} at worst"
            print(f"  {name}: {losses} ({worst['model']}, {worst['layer']}, m = {worst['m']})")


def judge(books: Sequence[Book], extras: dict[Problem, list[HopperConfig]]) -> Iterator[tuple[Case, Row, Swept]]:
    judged = {case: under_judgement(case, books) for case in cases()}
    with closing(Child("tilebook.tuner.measure.timer:GpuTimer", 0)) as timer, closing(Compiler()) as compiler:
        timer.start()
        sweeper, fields, builds = Sweeper(timer, compiler), {}, set()
        for case, answers in judged.items():
            configs = *entrants.favourites(case.problem), *extras.get(case.problem, ()), *answers.values()
            fields[case] = list(dict.fromkeys(configs))
            builds.update(sweeper.compile(case.problem, fields[case]))
        print(f"Timing {sum(map(len, fields.values())):,} candidates, of {len(builds):,} builds", flush=True)
        start = time.monotonic()
        for case, answers in judged.items():
            swept = sweeper.sweep(case.problem, fields[case], answers.values())
            yield case, row_of(case, answers, swept), swept
    seconds = f"{time.monotonic() - start:.0f} s, {sweeper.waited_seconds:.0f} s of it waiting for the compiler"
    print(f"That took {seconds}; {len(sweeper.failed)} configs failed")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("books", nargs="*", type=Path, metavar="BOOK", help="book files, the most trusted first")
    parser.add_argument("--also", type=Path, help='more to time: lines of {"problem": fields, "config": fields}')
    parser.add_argument("--csv", type=Path, help="write a row for each problem")
    parser.add_argument(
        "--timings", type=Path, help="write every time of the first pass, as scripts/sweep.py writes its own"
    )
    arguments = parser.parse_args()

    books = {str(path): parse_book(path.read_bytes()).book for path in arguments.books}
    books = books or {"The database": read_database()}
    for name, book in books.items():
        print_builds(name, book)
    extras: dict[Problem, list[HopperConfig]] = {}
    if arguments.also:
        extras, illegal = entrants.read_extras(arguments.also)
        used = sum(len(extras.get(case.problem, ())) for case in cases())
        print(f"{arguments.also} has {used:,} legal configs for these problems, and {illegal:,} illegal ones")

    rows: list[Row] = []
    with ExitStack() as files:
        # Both are written line by line, so that a run that is cut short leaves what it has measured.
        table, timings = (
            path and csv.writer(files.enter_context(path.open("w", buffering=1, newline="")))
            for path in (arguments.csv, arguments.timings)
        )
        if timings:
            timings.writerow([*Problem._fields, "config", "time_us"])
        for case, row, swept in judge(list(books.values()), extras):
            print(f"{case.problem}: {row['best']}, {row['best_us']} us; {case.source} loses {row['book_loss']:.1%}")
            if table:
                table.writerows([row.values()] if rows else [row.keys(), row.values()])
            if timings:
                timings.writerows(
                    [*case.problem, json.dumps(config.fields()), round(us, 2)] for config, us in swept.first_us.items()
                )
            rows.append(row)
    print_losses(rows)


if __name__ == "__main__":
    main()
