"""Times many configs of the Hopper GEMM on this machine's GPU, for `fit_cost_model.py`."""

import csv
import json
import random
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from statistics import mean

from tilebook.kernels.gemm.hopper.config import HopperConfig
from tilebook.kernels.runtime.devices import device_at
from tilebook.tuner.books.keys import TIMINGS, make_problem
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.measure.compiler import Compiler
from tilebook.tuner.measure.timer import GpuTimer
from tilebook.tuner.ops import space_of

# Layers of Llama 3.1 8B and of the smaller Qwen3 models at several tp. The benchmarks use none of them.
WEIGHTS = [(6144, 4096), (28672, 4096), (4096, 14336), (1536, 4096), (4096, 512), (768, 4096), (4096, 1792)]
WEIGHTS += [(5120, 2048), (2048, 4096), (14336, 1024), (2560, 6144), (2048, 384)]
ROUTERS = [(64, 2048), (160, 5120), (384, 7168)]
ROWS = [2, 16, 24, 40, 64, 96, 128, 200, 320, 512, 1024, 3072]
FAVOURITES, PER_TILE, OTHERS, OTHERS_AMONG = 60, 6, 12, 300
ROUNDS = 2


def problems(gpu: str) -> Iterator[Problem]:
    for timing in TIMINGS:
        for n, k in WEIGHTS:
            yield from (make_problem(m, n, k, gpu=gpu, timing=timing) for m in ROWS if m * n * k < 1.5e11)
    for n, k in *WEIGHTS, *ROUTERS:
        yield from (make_problem(m, n, k, op="gemm_bf16", gpu=gpu) for m in ROWS if m <= 320)


def configs_of(problem: Problem) -> list[HopperConfig]:
    """Those that the model likes, and a sample of those that it does not, so that a fit can correct it."""
    if problem.dtype == "bf16":  # it has few
        return list(space_of(problem).table(problem).configs)
    liked, rest, tiles = [], [], Counter()
    for config in space_of(problem).widely_ranked(problem, OTHERS_AMONG):
        tiles[config.block_m, config.block_n] += 1
        is_liked = len(liked) < FAVOURITES and tiles[config.block_m, config.block_n] <= PER_TILE
        (liked if is_liked else rest).append(config)
    return liked + random.Random(str(problem)).sample(rest, OTHERS)


def sweep(output: Path) -> None:
    plan = {problem: configs_of(problem) for problem in problems(device_at(0).gpu.name)}
    with closing(Compiler()) as compiler, output.open("w", newline="") as file:
        compiled = {
            problem: [compiler.submit(space_of(problem).build(config, problem)) for config in configs]
            for problem, configs in plan.items()
        }
        timer, writer = GpuTimer(0), csv.writer(file)
        writer.writerow([*Problem._fields, "config", "time_us"])
        for problem, configs in plan.items():
            for config, future in zip(configs, compiled[problem], strict=True):
                future.result()
                if fault := timer.check(problem, config):
                    sys.exit(f"{problem} with {config}: {fault}")
            for config, times in zip(configs, timer.time(problem, configs, ROUNDS), strict=True):
                writer.writerow([*problem, json.dumps(config.fields()), round(mean(times), 2)])
            file.flush()
