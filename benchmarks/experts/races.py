"""The race of one case, and the table of a suite."""

import functools
import sys
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from statistics import geometric_mean, mean, median
from typing import Any

import torch

import tilebook
from experts import peers
from experts.cases import Case, weights_of
from tilebook.client.ops.routed import routed_experts
from tilebook.client.runtime import session
from tilebook.kernels.experts.reference import experts_reference
from tilebook.tuner.measure.graphs import Graph, race

Row = dict[str, Any]

ROUNDS = 5
PEAK_BYTES_PER_US, PEAK_FLOPS_PER_US = 3.35e6, 1.98e9  # an H100's data sheet
MAX_ERROR = 0.06  # of a token's output from an fp32 layer's. fp8 activations alone cost 0.04 to 0.05
ROUTERS = 16


def race_layer(case: Case) -> Row:
    layer, weights, x, routings = case.layer, weights_of(case.layer), case.x(), case.routings()
    ours = functools.partial(tilebook.fp8_experts, total_experts=layer.total)
    rivals = peers.peers_of(case)
    sides = {"tilebook": lambda *batch: ours(*batch, *weights)} | rivals

    ids, shares = routings[0]
    sample = (ids < layer.experts).any(1).nonzero()[:4, 0]
    right = experts_reference(x[sample], ids[sample], shares[sample], *weights, rounded=False)
    errors = {name: float((run(x, ids, shares)[sample] - right).norm() / right.norm()) for name, run in sides.items()}
    if not all(error <= MAX_ERROR for error in errors.values()):
        sys.exit(f"{case}: a side is wrong: {errors}")

    floor_us = mean(_floor_us(case, ids[ids < layer.experts]) for ids, _ in routings)
    runs = {name: lambda call, run=run: run(x, *routings[call]) for name, run in sides.items()}
    times = _times(runs, len(routings), floor_us)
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
    }


def race_routing(case: Case) -> Row:
    """Microseconds that routing adds to Tilebook's layer. Each call has a router of its own, as a model's layers do."""
    layer, weights, x, rule = case.layer, weights_of(case.layer), case.x(), case.layer.rule
    gates = (torch.randn(ROUTERS, layer.total, layer.hidden, device="cuda") / layer.hidden**0.5).bfloat16()
    bias = 0.05 * torch.randn(layer.total, device="cuda") if rule.sigmoid else None
    logits = [x @ gate.T for gate in gates]
    routed = functools.partial(routed_experts, x, rule, layer=tilebook.ExpertWeights(*weights), bias=bias)
    routings = [routed(each)[1:] for each in logits]
    ours, theirs = (ids.sort().values for ids, _ in (routings[0], peers.route(rule, x, logits[0], bias)))
    runs = {
        "given": lambda call: tilebook.fp8_experts(x, *routings[call], *weights),
        "logits": lambda call: routed(logits[call]),
        "peer_logits": lambda call: tilebook.fp8_experts(x, *peers.route(rule, x, logits[call], bias), *weights),
    }
    times = _times(runs, ROUTERS, _floor_us(case, routings[0][0]))
    given_us = times.pop("given")
    row = {"layer": layer.name, "tokens": case.tokens, "same_ids": float((ours == theirs).float().mean())}
    return row | {"given_us": given_us} | {f"{name}_us": time_us - given_us for name, time_us in times.items()}


def print_table(suite: str, rows: Sequence[Row]) -> None:
    print(f"\n{suite}: {', '.join(rows[0])}")
    for row in rows:
        print(
            *(f"{value:.{1 if value > 20 else 3}f}" if type(value) is float else value for value in row.values()),
            sep=", ",
        )
    for column in "speedup", "over_floor":
        parts = defaultdict(list)
        for row in rows:
            if column in row:
                parts[row["tokens"]].append(row[column])
        if every := [value for part in parts.values() for value in part]:
            means = "  ".join(f"{name}: {geometric_mean(part):.3f}" for name, part in {**parts, "all": every}.items())
            print(f"{column}  {means}  from {min(every):.3f} to {max(every):.3f}")


def _floor_us(case: Case, ids: torch.Tensor) -> float:
    """Each expert that has a row is read once, and every row is multiplied."""
    weights = 3 * case.layer.width * case.layer.hidden
    return weights * max(len(ids.unique()) / PEAK_BYTES_PER_US, 2 * ids.numel() / PEAK_FLOPS_PER_US)


def _times(runs: Mapping[str, Callable[[int], object]], calls: int, floor_us: float) -> dict[str, float]:
    graphs = []
    for run in runs.values():
        run(0)
        graphs.append(Graph(run, calls))
    rest_us = 10_000 + 2 * calls * floor_us  # keeps the GPU off its power cap
    return dict(zip(runs, map(median, race(graphs, ROUNDS, rest_us)), strict=True))
