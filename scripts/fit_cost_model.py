"""Fits the Hopper GEMM's cost model to this machine's GPU, and writes the constants into the package.

It first times a sweep of configs into the file TIMINGS, which takes about two minutes. If that file exists, it is used
as it is, and no GPU is needed.
"""

import argparse
import csv
import json
import sys
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from tilebook.kernels.gemm.hopper.config import HopperConfig
from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.ops import space_of
from tilebook.tuner.ops.gemm import cost

sys.path.insert(0, str(Path(__file__).parent))

# The model ranks configs within a problem, so an error that all of them share matters little.
SHARED_ERROR_WEIGHT = 0.3
# Keeps the constants that the timings say little about near their physical guesses.
PRIOR_WEIGHT = 0.1


class Timings(NamedTuple):
    problem: Problem
    table: cost.Table
    times_us: cost.Array


def read(path: Path) -> list[Timings]:
    rows: defaultdict[Problem, dict[HopperConfig, float]] = defaultdict(dict)
    with path.open(newline="") as file:
        for row in csv.DictReader(file):
            sizes = (int(row[name]) for name in ("m", "n", "k", "groups"))
            problem = make_problem(*sizes, op=row["op"], gpu=row["gpu"], timing=row["timing"])
            rows[problem][HopperConfig.from_fields(json.loads(row["config"]))] = float(row["time_us"])
    return [
        Timings(problem, cost.Table(space_of(problem).kind, list(times)), np.array(list(times.values())))
        for problem, times in rows.items()
    ]


def fit(sweep: list[Timings]) -> cost.Constants:
    start = np.log(cost.Constants())

    def residuals(logs: cost.Array) -> cost.Array:
        constants, parts = cost.Constants(*np.exp(logs).tolist()), [PRIOR_WEIGHT * (logs - start)]
        for problem, table, times_us in sweep:
            errors = np.log(cost.estimate_us(table, problem, constants) / times_us)
            # It need not know how slow a slow config is, as long as it does not take it for a fast one.
            weights = (times_us.min() / times_us) ** 3
            shared = np.average(errors, weights=weights**2)
            errors -= (1 - SHARED_ERROR_WEIGHT) * shared
            parts.append(errors * np.where(errors < 0, np.sqrt(weights), weights))
        return np.concatenate(parts)

    # Terms that rise together could stand in for each other, so those that the hardware fixes are held near it.
    freedom = np.log([{"tensor": 1.3, "dram_mb": 1.6}.get(name, 20) for name in cost.Constants._fields])
    bounds = start - freedom, start + freedom
    solution = least_squares(residuals, start, bounds=bounds, loss="soft_l1", f_scale=0.05, ftol=1e-4, max_nfev=30)
    return cost.Constants(*(float(f"{value:.3g}") for value in np.exp(solution.x)))


def judge(sweep: list[Timings], constants: cost.Constants) -> str:
    """How much slower than the best the model's favourite is, and the best of its favourites."""
    losses: defaultdict[int, list[float]] = defaultdict(list)
    for problem, table, times_us in sweep:
        in_order = times_us[np.argsort(cost.estimate_us(table, problem, constants))]
        for count in 1, 12:
            losses[count].append(in_order[:count].min() / times_us.min() - 1)
    return "; ".join(
        f"best of {n}: {np.mean(loss):.1%} on average, {max(loss):.1%} at worst" for n, loss in losses.items()
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("timings", type=Path, metavar="TIMINGS")
    parser.add_argument("--judge", action="store_true", help="only score the present constants on the timings")
    arguments = parser.parse_args()
    if not arguments.timings.exists():
        from sweep import sweep as time_sweep

        time_sweep(arguments.timings)

    by_target: defaultdict[tuple[str, str], list[Timings]] = defaultdict(list)
    for timings in read(arguments.timings):
        by_target[timings.problem.gpu, cost.fit_name(timings.problem)].append(timings)
    fits = json.loads(cost.FITTED.read_text())
    for (gpu, name), sweep in by_target.items():
        constants = cost.fitted(sweep[0].problem) if arguments.judge else fit(sweep)
        fits.setdefault(gpu, {})[name] = constants._asdict()
        print(f"{gpu}, {name}, {len(sweep)} problems. {judge(sweep, constants)}")
    if not arguments.judge:
        cost.FITTED.write_text(json.dumps(fits, indent=2) + "\n")


if __name__ == "__main__":
    main()
