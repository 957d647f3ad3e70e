"""The race without rests, on a hot GPU. For each m, a chain goes through all the weight shapes, as a model does."""

import math
from collections.abc import Iterator, Sequence
from statistics import geometric_mean, mean, median
from typing import NamedTuple

import torch

from racing.rested import Row, floor_us, rest_us
from racing.sides import MODES, Side, checked_sides, tuned_config
from tilebook.tuner.books.book import Book
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.measure.graphs import Graph, race
from tilebook.tuner.ops.gemm.workload import GemmWorkload

PASSES = 2  # through the chain in one graph, so that even the shortest takes far longer than its launch
RESTED_ROUNDS = 3

# A turn is a run of slices. The first few do not count, since the clock is still settling from the other side's turn.
SLICE_US = 50_000
SLICES, SETTLING_SLICES = 12, 4
HEATING_SLICES = 40


class _Chain(NamedTuple):
    """One side's. Its weights together are several times L2, so one copy of each is always cold."""

    sides: Sequence[Side]
    graph: Graph


class _Slice(NamedTuple):
    pass_us: float
    mhz: float
    watts: float


def race_chains(problems: Sequence[Problem], mode: str, book: Book) -> Iterator[Row]:
    """A row for each m. Times are of one pass through the chain, and the same chains are first raced with rests."""
    layers = {m: [problem for problem in problems if problem.m == m] for m in sorted({each.m for each in problems})}
    chains = {m: _chains(layer, mode, book) for m, layer in layers.items()}
    rested = {}
    for m, pair in chains.items():
        rest = rest_us(PASSES * sum(map(floor_us, layers[m])))
        rested[m] = [median(samples) for samples in race([chain.graph for chain in pair], RESTED_ROUNDS, rest)]

    # The longest chain draws the most power, so it does the heating and goes first.
    _turn(chains[max(chains)][1].graph, rested[max(chains)][1], HEATING_SLICES)
    for m in reversed(chains):
        ours: list[_Slice] = []
        peer: list[_Slice] = []
        for side in 0, 1, 1, 0:  # a steady drift touches both alike
            (ours, peer)[side].extend(_turn(chains[m][side].graph, rested[m][side], SLICES)[SETTLING_SLICES:])
        our_us, peer_us = (mean(each.pass_us for each in slices) for slices in (ours, peer))
        our_mhz, peer_mhz = (median(each.mhz for each in slices) for slices in (ours, peer))
        yield (
            {"mode": mode, "m": m, "num_sms": problems[0].num_sms}
            | {"us": round(our_us, 1), "peer_us": round(peer_us, 1), "speedup": round(peer_us / our_us, 3)}
            | {"rested_us": round(rested[m][0], 1), "rested_speedup": round(rested[m][1] / rested[m][0], 3)}
            # The sensor averages power over a second, which is longer than a turn, so this is of both sides.
            | {"mhz": our_mhz, "peer_mhz": peer_mhz, "watts": round(ours[-1].watts, 0)}
        )


def _chains(layer: Sequence[Problem], mode: str, book: Book) -> list[_Chain]:
    """Tilebook's and its peer's."""

    def chain(sides: Sequence[Side]) -> _Chain:
        def run(_: int) -> None:
            for side in sides:
                side.run(0)

        return _Chain(sides, Graph(run, PASSES))

    pairs = [checked_sides(GemmWorkload(each, 1), MODES[mode], tuned_config(each, MODES[mode], book)) for each in layer]
    return [chain(sides) for sides in zip(*pairs, strict=True)]


def _turn(graph: Graph, pass_us: float, slices: int) -> list[_Slice]:
    replays = math.ceil(SLICE_US / (pass_us * PASSES))
    marks = [torch.Event("cuda", enable_timing=True) for _ in range(slices + 1)]
    readings = []
    marks[0].record()
    for at in range(slices):
        for _ in range(replays):
            graph.replay()
        marks[at + 1].record()
        marks[at].synchronize()  # the sensors are then read during this slice, with the rest of it queued
        readings.append(_sensors())
    marks[-1].synchronize()
    return [
        _Slice(1000 * marks[at].elapsed_time(marks[at + 1]) / (replays * PASSES), *readings[at]) for at in range(slices)
    ]


def _sensors() -> tuple[float, float]:
    """The SM clock in MHz and the power in watts."""
    try:
        return torch.cuda.clock_rate(), torch.cuda.power_draw() / 1000
    except Exception:  # nvidia-ml-py is missing, or raised an error of its own for a GPU that hides its sensors
        return math.nan, math.nan


def print_summary(rows: Sequence[Row]) -> None:
    """Of one mode."""
    for row in sorted(rows, key=lambda row: row["m"]):
        print(
            "{mode} m={m}: {speedup:.3f} sustained ({us} us), {rested_speedup:.3f} rested ({rested_us} us); "
            "{mhz:.0f} MHz, the peer {peer_mhz:.0f} MHz; {watts:.0f} W".format(**row)
        )
    sustained, rested = (geometric_mean(row[column] for row in rows) for column in ("speedup", "rested_speedup"))
    print(f"{rows[0]['mode']} all: {sustained:.3f} sustained, {rested:.3f} rested")
