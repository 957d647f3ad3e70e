"""Races the GEMM configs that the tuner chose against their peers, on one GPU in one run.

python benchmarks/gemm.py SUITE [--mode MODE] [--num-sms N] --shapes > shapes.csv
tilebook tune --shapes shapes.csv
python benchmarks/gemm.py SUITE [--mode MODE] [--num-sms N] [--sustained] --csv results.csv

The configs must be measured ones. They come from the database in TILEBOOK_DB, from `--book`, or with `--tune` from a
tuning just before the race; the last two need none of the server's libraries. `routings` races grouped GEMMs under each
kind of routing apart.

The peer is DeepGEMM (sgl-deep-gemm 0.1.4 with apache-tvm-ffi 0.1.11), or for `triton` the same kernel, untuned. cuBLAS
joins the rested race of `dense` when there is no cap. `--sustained` reads the clock and the power with nvidia-ml-py.
`bf16` races cuBLAS instead, and `swiglu` the gated GEMM's two separate kernels.
"""

import argparse
import csv
import multiprocessing
import os
import sys
from itertools import product
from pathlib import Path

import torch

sys.path.insert(0, str(Path(__file__).parent))  # Python leaves it out under PYTHONSAFEPATH

from racing import alternatives, books, peers, rested, sustained
from racing.sides import MODES, tuned_config
from racing.suites import SUITE_MODES, WITH_ALTERNATIVES, problems_of, routings_of

from tilebook.kernels.errors import TilebookError
from tilebook.kernels.gpus import gpu_named
from tilebook.tuner.books.problem import Problem

MAX_WARMING_PROCESSES = 16  # each holds a CUDA context and one problem's tensors


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("suite", choices=SUITE_MODES)
    parser.add_argument("--mode", action="append", choices=MODES, help="race only this mode; may be repeated")
    parser.add_argument("--num-sms", type=int, metavar="N", help="cap both sides at this many SMs")
    parser.add_argument("--sustained", action="store_true", help="race chains of all the dense weights without rests")
    parser.add_argument("--shapes", action="store_true", help="print the shapes for `tilebook tune`")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--book", type=Path, metavar="FILE", help="take the configs from this book file")
    source.add_argument("--tune", action="store_true", help="tune the shapes first, and store nothing")
    parser.add_argument("--csv", type=Path, help="write a row for each mode and shape, or each mode and chain")
    parser.add_argument("--no-warm", action="store_true", help="DeepGEMM's cache already has these shapes at this cap")
    arguments = parser.parse_args()
    if not set(arguments.mode or ()) <= set(SUITE_MODES[arguments.suite]):
        parser.error(f"{arguments.suite} has only the mode {', '.join(SUITE_MODES[arguments.suite])}")
    if arguments.sustained and arguments.suite != "dense":
        parser.error("--sustained is for the dense suite")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    suite, problems = arguments.suite, problems_of(arguments.suite, arguments.num_sms)
    modes = [mode for mode in SUITE_MODES[suite] if not arguments.mode or mode in arguments.mode]
    timings = sorted({MODES[mode].timing for mode in modes})
    keys = [problem._replace(timing=timing) for timing in timings for problem in problems]
    if arguments.shapes:
        csv.writer(sys.stdout).writerows([Problem._fields, *keys])
        return

    try:
        if arguments.tune:
            book = books.tuned_now(keys)
        else:
            book = books.from_file(arguments.book) if arguments.book else books.from_database()
    except (OSError, TilebookError) as error:
        sys.exit(str(error))
    for mode in modes:
        for problem in problems:
            tuned_config(problem, MODES[mode], book)  # a missing one ends the run before it has cost anything
    if suite not in ("triton", *WITH_ALTERNATIVES) and not arguments.no_warm:
        processes = min(len(os.sched_getaffinity(0)), MAX_WARMING_PROCESSES)
        with multiprocessing.get_context("spawn").Pool(processes) as pool:
            pool.map(peers.warm_deep_gemm, problems, chunksize=1)

    gpu, num_sms = gpu_named(problems[0].gpu), problems[0].num_sms
    if suite in WITH_ALTERNATIVES:
        rows = [alternatives.race_one(problem, book) for problem in problems]
    elif arguments.sustained:
        rows = [row for mode in modes for row in sustained.race_chains(problems, mode, book)]
    else:
        with_cublas = suite == "dense" and num_sms == gpu.num_sms
        races = product(problems, routings_of(suite))
        rows = [
            row for problem, routing in races for row in rested.race_one(problem, modes, book, with_cublas, routing)
        ]
    if arguments.csv:
        with arguments.csv.open("w", newline="") as file:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows(rows)
    print(f"{torch.cuda.get_device_name()}, {num_sms} SMs")
    if suite in WITH_ALTERNATIVES:
        alternatives.print_summary(rows)
        return
    for mode in modes:
        (sustained if arguments.sustained else rested).print_summary([row for row in rows if row["mode"] == mode])


if __name__ == "__main__":
    main()
