"""Times many configs of the Hopper GEMM on this machine's GPU, for `fit_cost_model.py`. It takes about two minutes."""

import argparse
import csv
import json
import random
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import mean

from tilebook.kernels.devices import device_at
from tilebook.kernels.gemm.hopper.config import HopperConfig
from tilebook.tuner.keys import TIMINGS, make_problem
from tilebook.tuner.measure.compiler import Compiler
from tilebook.tuner.measure.rig import GpuRig
from tilebook.tuner.ops import space_of
from tilebook.tuner.problem import Problem

# Layers of Llama 3.1 8B and of the smaller Qwen3 models at several tp. The benchmarks use none of them.
WEIGHTS = [(6144, 4096), (28672, 4096), (4096, 14336), (1536, 4096), (4096, 512), (768, 4096), (4096, 1792)]
WEIGHTS += [(5120, 2048), (2048, 4096), (14336, 1024), (2560, 6144), (2048, 384)]
ROWS = [2, 16, 32, 56, 128, 200, 320, 640, 2048]
FAVOURITES, OTHERS, OTHERS_AMONG = 20, 12, 120


def problems(gpu: str) -> Iterator[Problem]:
    for timing in TIMINGS:
        for n, k in WEIGHTS:
            yield from (make_problem(m, n, k, gpu=gpu, timing=timing) for m in ROWS if m * n * k < 1.5e11)


def configs_of(problem: Problem) -> list[HopperConfig]:
    """Those that the model likes, and a sample of those that it does not, so that a fit can correct it."""
    ranked = space_of(problem).ranked(problem, OTHERS_AMONG)
    rest = ranked[FAVOURITES:]
    return ranked[:FAVOURITES] + random.Random(str(problem)).sample(rest, min(OTHERS, len(rest)))


def sweep(plan: dict[Problem, list[HopperConfig]], output: Path) -> None:
    compiler = Compiler()
    for problem, configs in plan.items():
        for config in configs:
            compiler.submit(space_of(problem).build(config, problem))
    rig = GpuRig(0)
    with output.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow([*Problem._fields, "config", "time_us"])
        for problem, configs in plan.items():
            for config in configs:
                compiler.submit(space_of(problem).build(config, problem)).result()
                if fault := rig.check(problem, config):
                    sys.exit(f"{problem} with {config}: {fault}")
            for config, times in zip(configs, rig.time(problem, configs, rounds=2), strict=True):
                writer.writerow([*problem, json.dumps(config.fields()), round(mean(times), 2)])
            file.flush()
    compiler.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the CSV to write")
    output = parser.parse_args().output
    sweep({problem: configs_of(problem) for problem in problems(device_at(0).gpu.name)}, output)
