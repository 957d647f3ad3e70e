"""Tunes the norms in bf16, and races the winners against their peers on one GPU in one run, with L2 cold.

LayerNorm's peers are torch.compile, specialised for each shape, eager torch, and a copy of the same bytes. The peer
of the fused add, RMSNorm and quantisation is the same three run apart, of which the last two are tuned.
"""

import argparse
import csv
import functools
import multiprocessing
import os
import sys
import time
from collections.abc import Callable, Sequence
from itertools import product
from pathlib import Path
from statistics import geometric_mean, median

import torch

from tilebook.kernels.config import Config
from tilebook.kernels.rows import quantize_launch as quantizer
from tilebook.kernels.rows.launch import launch
from tilebook.kernels.rows.operands import Operands, check_operands
from tilebook.kernels.rows.steps import NORMS
from tilebook.kernels.runtime.devices import device_at
from tilebook.kernels.sizes import ceil_div
from tilebook.tuner.books.book import Book
from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.books.results import Failure
from tilebook.tuner.measure.compiler import Compiler
from tilebook.tuner.measure.graphs import Graph, race
from tilebook.tuner.measure.workload import COLD_BYTES
from tilebook.tuner.ops import OPS, space_of
from tilebook.tuner.ops.expected import Expected
from tilebook.tuner.ops.rows.workload import EPS, StepWorkload
from tilebook.tuner.search.tuner import Tuner

WIDTHS = [768, 1024, 2048, 4096, 7168, 16384]
ROWS = [16, 1024, 16384]
SHAPES = list(product(ROWS, WIDTHS))
FUSED = "add_rmsnorm_quantize"
TUNED = [("layernorm", "chained"), ("layernorm", "plain"), *product((FUSED, "rmsnorm", "quantize"), ["chained"])]
ROUNDS = 7
WARMING_PROCESSES = 9

Row = dict[str, object]


def problem_of(op: str, m: int, n: int, timing: str = "chained") -> Problem:
    return make_problem(m, n, op=op, dtype="bf16", gpu=device_at(0).gpu.name, timing=timing)


def torch_layer_norm(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
    return torch.nn.functional.layer_norm(x, weight.shape, weight, bias, EPS)


def compiled_layer_norm(backend: str | Callable = "inductor") -> Callable[..., torch.Tensor]:
    torch._dynamo.config.recompile_limit = len(SHAPES) + 1
    return torch.compile(torch_layer_norm, dynamic=False, fullgraph=True, backend=backend)


def warm_inductor(shapes: Sequence[tuple[int, int]]) -> None:
    """Fills Inductor's cache. No kernel runs, so this disturbs neither our tuning nor, later, Inductor's own."""

    def compile_only(graph: torch.fx.GraphModule, inputs: list[torch.Tensor]) -> Callable:
        torch._dynamo.lookup_backend("inductor")(graph, inputs)
        return lambda *arguments: arguments[:1]

    os.nice(5)
    function = compiled_layer_norm(compile_only)
    for m, n in shapes:
        function(*(torch.empty(shape, dtype=torch.bfloat16, device="cuda") for shape in ((m, n), n, n)))


def tune() -> Book:
    book = Book()
    with Tuner(device_at(0)) as tuner:
        for outcome in tuner.tune([problem_of(op, m, n, timing) for op, timing in TUNED for m, n in SHAPES], book):
            if isinstance(outcome, Failure):
                sys.exit(f"{outcome.problem}: {outcome.reason}")
            for trial in outcome.trials:
                if trial.reason:
                    print(f"{outcome.problem} dropped {trial.config}: {trial.reason}", file=sys.stderr)
    return book


def winner(problem: Problem, book: Book) -> Config:
    return space_of(problem).config_type.from_fields(book.series(problem)[problem.m][0].config)


def workload_of(problem: Problem) -> StepWorkload:
    """Within a graph no two calls share a tensor unless L2 has turned over between them."""
    return StepWorkload(problem, min(max(ceil_div(2 * COLD_BYTES, OPS[problem.op].work(problem).bytes), 4), 100))


def race_calls(workload: StepWorkload, calls: dict[object, Callable[[Operands], object]]) -> dict[object, float]:
    """Microseconds per call of each."""

    def graph_of(call: Callable[[Operands], object]) -> Graph:
        kept = [None] * len(workload.sets)  # so that a peer's outputs rotate as ours do

        def run(index: int) -> None:
            kept[index % len(kept)] = call(workload.sets[index % len(kept)])

        return Graph(run, workload.calls)

    samples = race([graph_of(call) for call in calls.values()], ROUNDS, rest_us=1000)
    return {name: median(each) for name, each in zip(calls, samples, strict=True)}


def check(workload: StepWorkload, name: object, fault: str | None) -> None:
    if fault:
        sys.exit(f"{workload.problem}, {name}: {fault}")


def race_layer_norm(m: int, n: int, book: Book, compiled: Callable[..., torch.Tensor]) -> Row:
    problem = problem_of("layernorm", m, n)
    workload = workload_of(problem)
    chained, plain = (winner(problem._replace(timing=timing), book) for timing in ("chained", "plain"))
    untuned = space_of(problem).baseline(problem)
    for config in chained, plain, untuned:
        check(workload, config, workload.fault(config))
    calls = {
        "pdl": functools.partial(launch, chained, pdl=True),
        "plain": functools.partial(launch, plain, pdl=False),
        "untuned": functools.partial(launch, untuned, pdl=False),
        "compile": lambda each: compiled(each.x.tensor, each.weight, each.bias),
        "eager": lambda each: torch_layer_norm(each.x.tensor, each.weight, each.bias),
        "copy": lambda each: each.out.copy_(each.x.tensor),
    }
    for name in "compile", "eager":
        check(workload, name, workload.expected_float.fault(calls[name](workload.sets[0])))
    times = race_calls(workload, calls)
    return {"m": m, "n": n, "pdl_config": chained, "plain_config": plain} | {f"{k}_us": v for k, v in times.items()}


def race_fused(m: int, n: int, book: Book) -> Row:
    workload = workload_of(problem_of(FUSED, m, n))
    fused, norm, quantize = (winner(problem_of(op, m, n), book) for op in (FUSED, "rmsnorm", "quantize"))

    def apart(each: Operands, pdl: bool) -> torch.Tensor:
        summed = torch.add(each.x.tensor, each.other.tensor, out=each.summed)
        middle = check_operands(NORMS["rmsnorm"], summed, None, each.weight, None, EPS)
        launch(norm, middle, pdl)
        quantizer.launch(quantize, middle.out, each.values, each.scales, pdl)
        return middle.out

    first = workload.sets[0]
    check(workload, fused, workload.fault(fused))
    fused_scales = first.scales.clone()
    apart(first, pdl=True)
    check(workload, "apart", Expected(fused_scales, torch.bfloat16).fault(first.scales))  # it rounds to bf16 between
    calls = {
        "fused": functools.partial(launch, fused, pdl=True),
        "apart": functools.partial(apart, pdl=True),
        "fused_plain": functools.partial(launch, fused, pdl=False),
        "apart_plain": functools.partial(apart, pdl=False),
    }
    return {"fused_config": fused} | {f"{name}_us": us for name, us in race_calls(workload, calls).items()}


def print_report(rows: list[Row]) -> None:
    def ratios(over: str, under: str, m: int | None = None) -> list[float]:
        return [row[f"{over}_us"] / row[f"{under}_us"] for row in rows if m in (None, row["m"])]

    def summary(over: str, under: str) -> str:
        by_m = " ".join(f"{geometric_mean(ratios(over, under, m)):.2f}" for m in ROWS)
        return f"{geometric_mean(ratios(over, under)):.3f}x {over} (by m: {by_m}; worst {min(ratios(over, under)):.3f})"

    names = "pdl", "plain", "untuned", "compile", "eager", "copy", "fused", "apart"
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}, microseconds")
    print(f"{'m':>5} {'n':>5}", *(f"{name:>7}" for name in names), " configs: pdl | plain | fused")
    for row in rows:
        times = (f"{row[f'{name}_us']:7.2f}" for name in names)
        print("{m:5} {n:5}".format(**row), *times, " {pdl_config} | {plain_config} | {fused_config}".format(**row))
    for ours in "pdl", "plain":
        copy = ratios(ours, "copy", ROWS[-1])
        print(f"LayerNorm, {ours}: {summary('compile', ours)}, {summary('eager', ours)}")
        print(f"  at m = {ROWS[-1]} it takes {geometric_mean(copy):.3f}x a copy's time, and at worst {max(copy):.3f}x")
    print(f"Fused, pdl: {summary('apart', 'fused')}; plain: {summary('apart_plain', 'fused_plain')}")


def race_pools() -> list[Row]:
    """Times every config that the tuner's shortlists are drawn from, and prints what the shortlists lose."""
    problems = [problem_of(op, m, n, timing) for op, timing in TUNED[:3] for m, n in SHAPES]
    compiler, rows = Compiler(), []
    builds = [space_of(each).build(config, each) for each in problems for config in space_of(each).pool(each)]
    for future in [compiler.submit(build) for build in builds]:
        future.result()
    compiler.close()
    for problem in problems:
        space, workload = space_of(problem), workload_of(problem)
        configs, listed = space.pool(problem), space.ranked(problem, 16)
        for config in configs:
            check(workload, config, workload.fault(config))
        times = race_calls(workload, {each: functools.partial(launch, each, pdl=problem.chained) for each in configs})
        best, found = min(configs, key=times.get), min(listed, key=times.get)
        loss = times[found] / times[best]
        print(f"{problem} {problem.timing}: {best} {times[best]:.2f} us; shortlist {found} {loss:.3f}x")
        key = {"op": problem.op, "timing": problem.timing, "m": problem.m, "n": problem.n}
        rows += [key | {"config": config, "listed": config in listed, "us": us} for config, us in times.items()]
        torch.cuda.empty_cache()
    return rows


def race_peers() -> list[Row]:
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"  # the processes are the parallelism
    began, context = time.monotonic(), multiprocessing.get_context("spawn")
    shares = [SHAPES[first::WARMING_PROCESSES] for first in range(WARMING_PROCESSES)]
    warmers = [context.Process(target=warm_inductor, args=[share], daemon=True) for share in shares]
    for warmer in warmers:
        warmer.start()
    book, compiled = tune(), compiled_layer_norm()
    print(f"Tuned after {time.monotonic() - began:.0f} s", file=sys.stderr)
    for warmer in warmers:
        warmer.join()
    print(f"Inductor's cache filled after {time.monotonic() - began:.0f} s", file=sys.stderr)
    rows = []
    for m, n in SHAPES:
        rows.append(race_layer_norm(m, n, book, compiled) | race_fused(m, n, book))
        torch.cuda.empty_cache()
    print_report(rows)
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--csv", type=Path, help="write a row for each shape")
    parser.add_argument("--pools", action="store_true", help="instead, time every config that the search leaves out")
    arguments = parser.parse_args()
    rows = race_pools() if arguments.pools else race_peers()
    if arguments.csv:
        with arguments.csv.open("w", newline="") as file:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows({k: round(v, 3) if isinstance(v, float) else v for k, v in row.items()} for row in rows)


if __name__ == "__main__":
    main()
