"""The race of one case, and the table of a suite."""

import sys
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from statistics import geometric_mean, mean, median
from typing import Any

import torch

import tilebook
from experts import peers
from experts.cases import Case, Routing, weights_of
from tilebook.client.runtime import session
from tilebook.kernels.experts.reference import experts_reference
from tilebook.tuner.measure.graphs import Graph, race, warm_up

Row = dict[str, Any]

ROUNDS = 5
PEAK_BYTES_PER_US, PEAK_FLOPS_PER_US = 3.35e6, {"fp8": 1.98e9, "bf16": 0.99e9}  # an H100's data sheet
MAX_ERROR = 0.06  # of a token's output from an fp32 layer's. fp8 activations alone cost 0.04 to 0.05


def race_layer(case: Case, backends: tuple[str, ...]) -> Row:
    layer, weights, x, routings = case.layer, weights_of(case.layer), case.x(), case.routings()
    router = None if layer.is_routed_before else next(iter(peers.layers_of(layer, backends).values()))

    def ours(x: torch.Tensor, routing: Routing) -> torch.Tensor:
        ids, shares = router.route(x, routing.logits) if router else routing[:2]
        return tilebook.fused_experts(x, ids, shares, weights, total_experts=layer.total)

    rivals = peers.peers_of(case, backends)
    sides = {"tilebook": ours} | rivals

    ids, shares, _ = routings[0]
    sample = (ids < layer.experts).any(1).nonzero()[:4, 0]
    right = experts_reference(x[sample], ids[sample], shares[sample], *weights, rounded=False)
    errors = {name: float((run(x, routings[0])[sample] - right).norm() / right.norm()) for name, run in sides.items()}
    if not all(error <= MAX_ERROR for error in errors.values()):
        sys.exit(f"{case}: a side is wrong: {errors}")

    floor_us = mean(floor_us_of(case, each.ids[each.ids < layer.experts]) for each in routings)
    runs = {name: lambda call, run=run: run(x, routings[call]) for name, run in sides.items()}
    times = times_of(runs, len(routings), floor_us)
    best, default = min(rivals, key=times.__getitem__), next(iter(rivals))
    return {
        "layer": layer.name,
        "tokens": case.tokens,
        "config": str(session.current().kernel_set(x.device).choose(case.problem())),
        "floor_us": floor_us,
        "us": times["tilebook"],
        "default_us": times[default],
        "best": best,
        "best_us": times[best],
        "over_floor": times["tilebook"] / floor_us,
        "speedup": times[best] / times["tilebook"],
        "error": errors["tilebook"],
        "peer_error": errors[default],
        "peers": " / ".join(f"{name} {times[name]:.1f}" for name in rivals),
    }


def print_table(suite: str, rows: Sequence[Row]) -> None:
    print(f"\n{suite}: {', '.join(rows[0])}")
    for row in rows:
        print(
            *(f"{value:.{1 if value > 20 else 3}f}" if type(value) is float else value for value in row.values()),
            sep=", ",
        )
    for column in "speedup", "over_floor":
        every = [row[column] for row in rows]
        print(f"{column}: geometric mean {geometric_mean(every):.3f}, from {min(every):.3f} to {max(every):.3f}")
        for key in "layer", "tokens":
            parts = defaultdict(list)
            for row in rows:
                parts[row[key]].append(row[column])
            print(f"  by {key}", *(f"{name}: {geometric_mean(part):.3f}" for name, part in parts.items()), sep="  ")


def floor_us_of(case: Case, ids: torch.Tensor) -> float:
    """Each expert that has a row is read once, and every row is multiplied."""
    layer, format = case.layer, case.layer.format
    reading = len(ids.unique()) * (format.weight_bytes + format.group_scale_bytes) / PEAK_BYTES_PER_US
    multiplying = 2 * ids.numel() / PEAK_FLOPS_PER_US[format.activation_dtype]
    return (2 + layer.activation.gated) * layer.width * layer.hidden * max(reading, multiplying)


def times_of(runs: Mapping[str, Callable[[int], object]], calls: int, floor_us: float) -> dict[str, float]:
    graphs = []
    for run in runs.values():
        warm_up(run)
        graphs.append(Graph(run, calls))
    rest_us = 10_000 + 2 * calls * floor_us  # keeps the GPU off its power cap
    return dict(zip(runs, map(median, race(graphs, ROUNDS, rest_us)), strict=True))
