"""The race of one shape at a time, in short bursts with rests between them."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import geometric_mean, median
from typing import Any

from racing import peers
from racing.sides import MODES, Side, checked_sides, tuned_config
from tilebook.kernels.sizes import ceil_div, round_up
from tilebook.tuner.books.book import Book
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.measure.graphs import Graph, race
from tilebook.tuner.measure.workload import COLD_BYTES
from tilebook.tuner.ops import OPS
from tilebook.tuner.ops.gemm.workload import GemmWorkload

Row = dict[str, Any]

ROUNDS = 5
CUBLAS_ROUNDS = 3  # it joins only the first, since rests are most of a run's time
FIRST_SEED = 1000  # routings that the tuner has not seen
SPREAD_CALLS = 24  # its draws differ most, since even their sums do


def floor_us(problem: Problem) -> float:
    """At an H100's peak rates."""
    work = OPS[problem.op].work(problem)
    return max(work.flops / 1.55e9, work.bytes / 3e6)


def rest_us(burst_floor_us: float) -> float:
    """Long enough before a burst that it does not meet the power cap."""
    return 3000 + 10 * burst_floor_us


def race_one(problem: Problem, modes: Sequence[str], book: Book, with_cublas: bool, routing: str) -> list[Row]:
    """A row for each mode. Each call of a grouped GEMM has its own draw of the routing."""
    work, floor = OPS[problem.op].work(problem), floor_us(problem)
    calls = min(max(ceil_div(COLD_BYTES, work.bytes), 8 if floor < 500 else 4), 256)
    if routing == "spread" and floor < 500:
        calls = max(calls, SPREAD_CALLS)
    draws = [(routing, FIRST_SEED + call) for call in range(calls)]
    workload, rest = GemmWorkload(problem, calls, draws), rest_us(floor * calls)

    configs = {mode: tuned_config(problem, MODES[mode], book) for mode in modes}
    graphs = {}
    for mode, config in configs.items():
        ours, peer = checked_sides(workload, MODES[mode], config)
        graphs[mode, "ours"], graphs[mode, "peer"] = Graph(ours.run, calls), Graph(peer.run, calls)
    cublas_sides, cublas_note = _cublas_sides(workload, modes) if with_cublas else ({}, "")
    cublas_graphs = {(mode, "cublas"): Graph(side.run, calls) for mode, side in cublas_sides.items()}

    samples: defaultdict[tuple[str, str], list[float]] = defaultdict(list)
    for field, rounds in (graphs | cublas_graphs, CUBLAS_ROUNDS), (graphs, ROUNDS - CUBLAS_ROUNDS):
        for key, some in zip(field, race(list(field.values()), rounds, rest), strict=True):
            samples[key] += some
    times = {key: median(some) for key, some in samples.items()}

    def row(mode: str) -> Row:
        ours, peer, cublas = times[mode, "ours"], times[mode, "peer"], times.get((mode, "cublas"))
        return (
            {"mode": mode, "routing": routing if problem.op != "gemm" else ""}
            | {name: getattr(problem, name) for name in ("op", "m", "n", "k", "groups", "num_sms")}
            | {"config": configs[mode], "us": round(ours, 2)}
            | {"peer_us": round(peer, 2), "speedup": round(peer / ours, 3)}
            | {"cublas_us": cublas and round(cublas, 2), "cublas_speedup": cublas and round(cublas / ours, 3)}
            | {"cublas_note": cublas_note}
            | {"tflops": round(work.flops / ours / 1e6), "gb_per_s": round(work.bytes / ours / 1e3)}
        )

    return [row(mode) for mode in modes]


def _cublas_sides(workload: GemmWorkload, modes: Sequence[str]) -> tuple[dict[str, Side], str]:
    """Its side in each mode, and what a reader must know of them. There are none if it cannot do the shape."""
    problem, note = workload.problem, ""
    if (m := round_up(problem.m, peers.CUBLAS_ALIGNMENT)) != problem.m:
        workload, note = GemmWorkload(problem._replace(m=m), workload.calls), f"ran with m padded to {m}"
    gemm = peers.cublas(workload.operands[0].b_scales)
    sides = {mode: Side(workload, MODES[mode], gemm) for mode in modes}
    for side in sides.values():
        try:
            if fault := side.fault():
                return {}, f"wrong: {fault}"
        except (RuntimeError, ValueError) as error:
            return {}, f"refused: {str(error).strip().splitlines()[0][:100]}"
    return sides, note


def print_summary(rows: Sequence[Row]) -> None:
    """Of one mode: the peers' times over ours, as geometric means, for each routing apart."""
    for routing in dict.fromkeys(row["routing"] for row in rows):
        _print_routing([row for row in rows if row["routing"] == routing])


def _print_routing(rows: Sequence[Row]) -> None:
    mode = "{mode} {routing}".format(**rows[0]).strip()
    for row in rows:
        if row["op"] != "gemm":
            print("{op} {groups}x {m}x{n}x{k}: {config}, {us} us, {tflops} TFLOP/s, {speedup}x".format(**row))
    print(f"{mode}: {_means(rows, 'speedup')}")
    if timed := [row for row in rows if row["cublas_us"]]:
        print(f"{mode}, cuBLAS: {_means(timed, 'cublas_speedup')}")
        both = [row | {"least": min(row["speedup"], row["cublas_speedup"])} for row in timed]
        print(f"{mode}, the faster peer: {_means(both, 'least')}")
    notes = defaultdict(list)
    for row in rows:
        if row["cublas_note"]:
            notes[row["cublas_note"]].append("{m}x{n}x{k}".format(**row))
    for note, shapes in notes.items():
        print(f"{mode}, cuBLAS on {len(shapes)} of {len(rows)} shapes, such as {shapes[0]}: {note}")


def _means(rows: Sequence[Row], column: str) -> str:
    parts = defaultdict(list)
    for row in rows:
        parts[f"m={row['m']}" if row["op"] == "gemm" else row["op"]].append(row[column])
    if decode := [row[column] for row in rows if row["op"] == "gemm" and row["m"] <= 16]:
        parts["m<=16"] = decode
    parts["all"] = ratios = [row[column] for row in rows]
    means = "  ".join(f"{name} {geometric_mean(part):.3f}" for name, part in parts.items())
    return f"{means}  worst {min(ratios):.3f}  lost {sum(ratio < 1 for ratio in ratios)} of {len(ratios)}"
