"""What it costs to keep a row's bits from its batch: python benchmarks/invariance.py MODEL [--tp N]

It tunes the model's plan twice, freely and in the invariant spaces, and then times the two winners of each problem in
turns. A step's time is the sum over the plan's layers. Attention, and whatever else is the engine's, is not in it.
"""

import argparse
import sys
from collections import defaultdict
from contextlib import closing
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).parent))

from racing import books

from tilebook.kernels.runtime.devices import visible_devices
from tilebook.tuner.books.book import Book
from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.books.resolve import resolve
from tilebook.tuner.measure.child import Child
from tilebook.tuner.ops import OPS, space_of
from tilebook.tuner.ops.formats import GATED_GEMM
from tilebook.tuner.ops.invariance import INVARIANT
from tilebook.tuner.plans import Layer, Plan, load_config, plan_model

ROUNDS = 7
DEADLINE_SECONDS = 60.0


def problems_of(plan: Plan, layer: Layer, tokens: int) -> tuple[Problem, Problem]:
    key = plan.rows(layer, tokens) or tokens, layer.n, layer.k, layer.groups
    free, invariant = (make_problem(*key, op=layer.op, variant=layer.variant, space=each) for each in (None, INVARIANT))
    return free, invariant


def _is_ours(layer: Layer) -> bool:
    """In batch-invariant mode, the engine's kernels stand in for the ops that have no such space."""
    return INVARIANT in OPS[layer.op].spaces and layer.op != GATED_GEMM


def race(timer: Child, book: Book, pair: tuple[Problem, Problem]) -> list[float]:
    """An invariant config is legal in the free space too, so both run on the same tensors."""
    configs = [space_of(each).config_type.from_fields(resolve(each, [book]).config) for each in pair]
    return list(map(median, timer.call("time", pair[0], configs, ROUNDS, seconds=DEADLINE_SECONDS)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("--tp", type=int, default=1)
    parser.add_argument("--tokens", type=int, nargs="+", default=[1, 8, 32, 128, 1024, 4096], metavar="M")
    arguments = parser.parse_args()
    if not (devices := visible_devices()):
        sys.exit("timing needs a GPU")
    plan = plan_model(load_config(arguments.model), arguments.tp)
    layers = [layer for layer in plan.layers if plan.calls(layer) and _is_ours(layer)]
    pairs = {(tokens, layer): problems_of(plan, layer, tokens) for tokens in arguments.tokens for layer in layers}
    book = books.tuned_now(list(dict.fromkeys(problem for pair in pairs.values() for problem in pair)))

    print(devices[0].gpu.name, "tokens, layer, free us, invariant us, cost", sep="\n")
    steps: defaultdict[int, list[list[float]]] = defaultdict(list)
    with closing(Child("tilebook.tuner.measure.timer:GpuTimer", 0)) as timer:
        for (tokens, layer), pair in pairs.items():
            free_us, invariant_us = times = race(timer, book, pair)
            steps[tokens].append([time_us * plan.calls(layer) for time_us in times])
            print(f"{tokens}, {layer.name}, {free_us:.2f}, {invariant_us:.2f}, {invariant_us / free_us - 1:+.1%}")
    for tokens, times in steps.items():
        free_us, invariant_us = map(sum, zip(*times, strict=True))
        print(f"{tokens}, a step, {free_us:.0f}, {invariant_us:.0f}, {invariant_us / free_us - 1:+.1%}")


if __name__ == "__main__":
    main()
