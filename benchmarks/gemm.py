"""Races the GEMM configs that the tuner chose against a peer, on one GPU in one run.

python benchmarks/gemm.py SUITE --shapes > shapes.csv
tilebook tune --shapes shapes.csv
python benchmarks/gemm.py SUITE --csv results.csv

The configs come from the database in TILEBOOK_DB, and must be measured ones. The peer of `dense` and `grouped` is
DeepGEMM (sgl-deep-gemm 0.1.4 with apache-tvm-ffi 0.1.11); that of `triton` is the same kernel, untuned.
"""

import argparse
import csv
import functools
import multiprocessing
import os
import sys
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean, median
from typing import NamedTuple

import torch

from tilebook.kernels.gemm.kinds import Kind
from tilebook.kernels.gemm.launch import GemmConfig, launch
from tilebook.kernels.gemm.operands import Launch, Operands
from tilebook.kernels.quantize.config import QuantizeConfig
from tilebook.kernels.quantize.kernel import tilebook_quantize
from tilebook.kernels.sizes import ceil_div
from tilebook.kernels.tensors import VECTOR_BYTES
from tilebook.service.database import open_database
from tilebook.service.mirror import Mirror
from tilebook.service.settings import Settings
from tilebook.tuner.book import Book
from tilebook.tuner.keys import make_problem
from tilebook.tuner.measure.graphs import Graph, race
from tilebook.tuner.measure.workload import COLD_BYTES
from tilebook.tuner.ops import OPS, space_of
from tilebook.tuner.ops.gemm.portable import UNTUNED
from tilebook.tuner.ops.gemm.workload import GemmWorkload
from tilebook.tuner.problem import Problem
from tilebook.tuner.resolve import resolve

# Layers of DeepSeek-V3 and Qwen3.
DENSE_WEIGHTS = [(2112, 7168), (24576, 1536), (32768, 512), (7168, 16384), (4096, 7168), (7168, 2048)]
DENSE_WEIGHTS += [(3072, 1536), (2304, 7168), (7168, 2304), (4608, 4096)]
DENSE_ROWS = [1, 16, 64, 128, 256, 512, 1024, 4096]
EXPERT_WEIGHTS = [(4096, 7168), (7168, 2048)]
CONTIGUOUS = [(4, 8192), (8, 4096), (32, 256)]  # groups, and the mean of their rows
MASKED = [(1, 1024), (2, 512), (4, 256), (8, 64), (32, 16)]
MEAN_PADDING = 64  # rows that a contiguous group takes beyond its own

ROUNDS = 5
FIRST_SEED = 1000  # routings that the tuner has not seen


class Mode(NamedTuple):
    timing: str
    """Which of the tuner's results runs."""
    pdl: bool
    front: Callable[[GemmWorkload, int], None] | None
    """Launches the kernel in front of a call."""


def ordinary_quantize(workload: GemmWorkload, call: int) -> None:
    """The same quantiser as an engine would have it: it neither starts early nor lets the GEMM do so."""
    x, values, scales = workload.front[call]
    blocks, (m, k_blocks), config = scales.numel(), scales.shape, QuantizeConfig()
    sizes = blocks, k_blocks, m, x.stride(0) * x.itemsize // VECTOR_BYTES, scales.stride(1)
    grid = (ceil_div(blocks, config.blocks),)
    tilebook_quantize[grid](x, values, scales, *sizes, config.blocks, GATED=False, PDL=False, num_warps=config.warps)


MODES = {
    "layer": Mode("chained", pdl=True, front=GemmWorkload.quantize),
    "ordinary": Mode("plain", pdl=True, front=ordinary_quantize),
    "plain": Mode("plain", pdl=False, front=None),
}
SUITE_MODES = {"dense": list(MODES), "grouped": ["layer"], "triton": ["plain"]}


def problems_of(suite: str) -> list[Problem]:
    if suite != "grouped":
        space = "triton" if suite == "triton" else "full"
        return [make_problem(m, n, k, space=space) for n, k in DENSE_WEIGHTS for m in DENSE_ROWS]
    cases = [("gemm_contiguous", groups, groups * (rows + MEAN_PADDING)) for groups, rows in CONTIGUOUS]
    cases += [("gemm_masked", groups, rows) for groups, rows in MASKED]
    return [make_problem(m, n, k, groups, op=op) for n, k in EXPERT_WEIGHTS for op, groups, m in cases]


def tuned_config(problem: Problem, book: Book) -> GemmConfig:
    answer = resolve(problem, [book])
    if answer.source != "measured":
        sys.exit(f"{problem} ({problem.timing}) is not tuned: see --help")
    return space_of(problem).config_type.from_fields(answer.config)


def deep_gemm(operands: Operands, expected_m: int, pdl: bool) -> None:
    import deep_gemm

    deep_gemm.set_pdl(pdl)
    tensors = (operands.a, operands.a_scales), (operands.b, operands.b_scales), operands.out
    if operands.kind is Kind.DENSE:
        deep_gemm.fp8_gemm_nt(*tensors, compiled_dims="nk")
    elif operands.kind is Kind.CONTIGUOUS:
        deep_gemm.m_grouped_fp8_gemm_nt_contiguous(*tensors, operands.routing, compiled_dims="nk")
    else:
        deep_gemm.fp8_m_grouped_gemm_nt_masked(*tensors, operands.routing, expected_m, compiled_dims="nk")


def warm_deep_gemm(problem: Problem) -> None:
    """It compiles for seconds on most shapes, so that is done from many processes first."""
    deep_gemm(GemmWorkload(problem, 1).operands[0], problem.m, False)
    torch.cuda.empty_cache()


def race_one(suite: str, problem: Problem, book: Book) -> list[dict[str, object]]:
    work = OPS[problem.op].work(problem)
    floor_us = max(work.flops / 1.55e9, work.bytes / 3e6)
    calls = min(max(ceil_div(COLD_BYTES, work.bytes), 8 if floor_us < 500 else 4), 256)
    workload = GemmWorkload(problem, calls, FIRST_SEED)

    def graph_of(name: str, mode: Mode, gemm: Callable[[Operands], None]) -> Graph:
        def run(call: int) -> None:
            if mode.front:
                mode.front(workload, call)
            gemm(workload.operands[call])

        workload.poison()
        run(0)
        if fault := workload.verdict():
            sys.exit(f"{problem}, {name}: {fault}")
        return Graph(run, calls)

    graphs, configs = [], []
    for mode in (MODES[name] for name in SUITE_MODES[suite]):
        config = tuned_config(problem._replace(timing=mode.timing), book)
        how = Launch(problem.num_sms, mode.pdl, constant_weights=mode.pdl)
        peer = functools.partial(deep_gemm, expected_m=problem.m, pdl=mode.pdl)
        if suite == "triton":
            peer = functools.partial(launch, UNTUNED, how=how)
        configs.append(config)
        graphs += graph_of(str(config), mode, functools.partial(launch, config, how=how)), graph_of("peer", mode, peer)
    times = [median(samples) for samples in race(graphs, ROUNDS, rest_us=3000 + 10 * floor_us * calls)]
    return [
        {"mode": mode, "op": problem.op, "m": problem.m, "n": problem.n, "k": problem.k, "groups": problem.groups}
        | {"config": config, "us": round(ours, 2), "peer_us": round(peer, 2), "speedup": round(peer / ours, 3)}
        | {"tflops": round(work.flops / ours / 1e6), "gb_per_s": round(work.bytes / ours / 1e3)}
        for mode, config, ours, peer in zip(SUITE_MODES[suite], configs, times[::2], times[1::2], strict=True)
    ]


def print_summary(suite: str, rows: list[dict]) -> None:
    """The peer's time over ours, as geometric means."""
    print(torch.cuda.get_device_name())
    for mode in SUITE_MODES[suite]:
        parts = defaultdict(list)
        for row in (row for row in rows if row["mode"] == mode):
            if suite == "grouped":
                print("{op} {groups}x {m}x{n}x{k}: {config}, {us} us, {tflops} TFLOP/s, {speedup}x".format(**row))
            parts[row["op"] if suite == "grouped" else f"m={row['m']}"].append(row["speedup"])
        everything = [speedup for part in parts.values() for speedup in part]
        if suite != "grouped":
            parts["m<=16"] = parts["m=1"] + parts["m=16"]
        means = "  ".join(f"{name} {geometric_mean(part):.3f}" for name, part in parts.items())
        print(f"{mode}: {means}  all {geometric_mean(everything):.3f}  worst {min(everything):.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("suite", choices=SUITE_MODES)
    parser.add_argument("--shapes", action="store_true", help="print the suite's shapes for `tilebook tune`")
    parser.add_argument("--csv", type=Path, help="write a row for each shape and mode")
    parser.add_argument("--no-warm", action="store_true", help="DeepGEMM's cache already has these shapes")
    arguments = parser.parse_args()
    suite, problems = arguments.suite, problems_of(arguments.suite)

    if arguments.shapes:
        timings = sorted({MODES[mode].timing for mode in SUITE_MODES[suite]})
        keys = [problem._replace(timing=timing) for timing in timings for problem in problems]
        csv.writer(sys.stdout).writerows([Problem._fields, *keys])
        return
    with open_database(Settings().db) as engine:
        mirror = Mirror(engine)
        mirror.refresh()
    if suite != "triton" and not arguments.no_warm:
        with multiprocessing.get_context("spawn").Pool(min(os.cpu_count() or 1, 12)) as pool:
            pool.map(warm_deep_gemm, problems, chunksize=1)
    rows = [row for problem in problems for row in race_one(suite, problem, mirror.book)]
    print_summary(suite, rows)
    if arguments.csv:
        with arguments.csv.open("w", newline="") as file:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows(rows)


if __name__ == "__main__":
    main()
