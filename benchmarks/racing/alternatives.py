"""Races a tuned GEMM against the alternative that its op names, each behind a short kernel and on cold weights."""

import pkgutil
import sys
from collections.abc import Sequence
from statistics import geometric_mean, median
from typing import Any

from tilebook.kernels.sizes import ceil_div
from tilebook.tuner.books.book import Book
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.books.resolve import prefers_alternative, resolve
from tilebook.tuner.measure.graphs import Graph, race, warm_up
from tilebook.tuner.measure.workload import COLD_BYTES
from tilebook.tuner.ops import OPS, space_of

Row = dict[str, Any]

_ROUNDS, _LEAST_CALLS, _MOST_CALLS = 5, 3, 32
_REST_FLOPS_PER_US = 4e8  # keeps the GPU off its power cap


def race_one(problem: Problem, book: Book) -> Row:
    op, space = OPS[problem.op], space_of(problem)
    work, config = op.work(problem), space.config_type.from_fields(resolve(problem, [book]).config)
    calls = min(max(ceil_div(COLD_BYTES, work.bytes), _LEAST_CALLS), _MOST_CALLS)
    workload = pkgutil.resolve_name(op.workload)(problem, calls)
    if wrong := workload.fault(config):
        sys.exit(f"{problem}: {wrong}")
    warm_up(alternative := workload.alternative())
    graphs = [Graph(run, calls) for run in (workload.bind(config), workload.bind(space.predict(problem)), alternative)]
    ours_us, untuned_us, theirs_us = map(median, race(graphs, _ROUNDS, calls * work.flops / _REST_FLOPS_PER_US))
    chosen = op.alternative if prefers_alternative(problem, [book]) else "ours"
    print(
        f"{problem.m} x {problem.n} x {problem.k}, {config}: {ours_us:.1f} us, {work.bytes / ours_us / 1000:.0f} GB/s,"
        f" {work.flops / ours_us / 1e6:.0f} TFLOPS, {theirs_us / ours_us:.2f}x {op.alternative}; chosen: {chosen}"
    )
    sizes = {"m": problem.m, "n": problem.n, "k": problem.k, "config": str(config), "chosen": chosen}
    return sizes | {"ours_us": ours_us, "untuned_us": untuned_us, "alternative_us": theirs_us}


def print_summary(rows: Sequence[Row]) -> None:
    for m in sorted({row["m"] for row in rows}):
        at_m = [row for row in rows if row["m"] == m]
        gains, untuned = ([row["alternative_us"] / row[side] for row in at_m] for side in ("ours_us", "untuned_us"))
        chosen = sum(row["chosen"] == "ours" for row in at_m)
        print(
            f"m = {m}: {geometric_mean(gains):.2f}x, at worst {min(gains):.2f}x;"
            f" untuned {geometric_mean(untuned):.2f}x; ours is chosen for {chosen} of {len(at_m)}"
        )
