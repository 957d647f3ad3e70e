"""The cases, the sides, the race of one case, and the table of all."""

import functools
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from statistics import geometric_mean, median
from typing import Any, NamedTuple

import torch
from torch import Tensor

import tilebook
from tilebook.client.runtime import session
from tilebook.kernels.rows.quantize_config import FP8_MAX
from tilebook.kernels.rows.quantize_reference import quantize_by_row
from tilebook.kernels.sizes import ceil_div
from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.books.variants import variant_of
from tilebook.tuner.measure.graphs import Graph, race
from tilebook.tuner.measure.workload import COLD_BYTES
from tilebook.tuner.ops.formats import ROWWISE_GEMM
from tilebook.tuner.ops.gemm.workload import random_rows

Row = dict[str, Any]

LAYERS = {  # n and k at tp 8
    "Llama-3.1-70B qkv": (1280, 8192),
    "Llama-3.1-70B o": (8192, 1024),
    "Llama-3.1-70B gate_up": (7168, 8192),
    "Llama-3.1-70B down": (8192, 3584),
    "Devstral 2 qkv": (1792, 12288),
    "Devstral 2 o": (12288, 1536),
    "Devstral 2 gate_up": (7168, 12288),
    "Devstral 2 down": (12288, 3584),
}
SCALES = "tensor", "channel"
"""A static scale for the activations and one for the weights, as both models have, or one for each row of both."""
PEERS = "vllm", "cublas", "cublas_fast"

ROUNDS = 5
MAX_ERROR = 0.04  # of the output from that of unquantised activations. fp8 alone costs 0.027
_LEAST_CALLS, _FLOPS_PER_US = 4, 1.4e9


class Case(NamedTuple):
    scales: str
    layer: str
    m: int

    def problems(self) -> tuple[Problem, Problem]:
        (n, k), variant = LAYERS[self.layer], variant_of(static=int(self.scales == "tensor"))
        return make_problem(self.m, n, k, op=ROWWISE_GEMM), make_problem(
            self.m, k, op="quantize_rowwise", variant=variant
        )


def race_layer(case: Case) -> Row:
    (n, k), static = LAYERS[case.layer], case.scales == "tensor"
    x, wide = random_rows(case.m, k), random_rows(n, k)
    scale, b_scale = (each.abs().max().float().view(1) / FP8_MAX if static else None for each in (x, wide))
    b, b_scales = quantize_by_row(wide, b_scale)
    sides = _sides(x, scale, b_scales)

    right = x.float() @ (b.float() * b_scales).T
    errors = {name: float((run(b) - right).norm() / right.norm()) for name, run in sides.items()}
    if not all(error <= MAX_ERROR for error in errors.values()):
        sys.exit(f"{case}: a side is wrong: {errors}")

    weights = [b.clone() for _ in range(max(ceil_div(COLD_BYTES, b.nbytes), _LEAST_CALLS))]
    graphs = [Graph(lambda call, run=run: run(weights[call]), len(weights)) for run in sides.values()]
    rest_us = 10_000 + 4 * len(weights) * case.m * n * k / _FLOPS_PER_US  # keeps the GPU off its power cap
    times = dict(zip(sides, map(median, race(graphs, ROUNDS, rest_us)), strict=True))
    config = session.current().kernel_set(x.device).choose(case.problems()[0])
    row = case._asdict() | {"config": str(config)} | {f"{name}_us": time_us for name, time_us in times.items()}
    return row | {f"over_{peer}": times[peer] / times["tilebook"] for peer in PEERS} | {"error": errors["tilebook"]}


def print_table(rows: Sequence[Row]) -> None:
    print(*rows[0], sep=", ")
    parts = defaultdict(list)
    for row in rows:
        print(*(f"{value:.3f}" if type(value) is float else value for value in row.values()), sep=", ")
        parts[row["scales"], row["m"]].append(row)
    for (scales, m), part in parts.items():
        ratios = {peer: [row[f"over_{peer}"] for row in part] for peer in PEERS}
        means = (f"{geometric_mean(each):.2f}x {peer} (worst {min(each):.2f})" for peer, each in ratios.items())
        print(f"per {scales}, m = {m}:", *means, sep="  ")


def _sides(x: Tensor, scale: Tensor | None, b_scales: Tensor) -> dict[str, Callable[[Tensor], Tensor]]:
    """Each takes a copy of the weights."""
    from vllm import _custom_ops as vllm

    def behind_quantizer(gemm: Callable[..., Tensor]) -> Callable[[Tensor], Tensor]:
        def run(b: Tensor) -> Tensor:
            a, a_scales = vllm.scaled_fp8_quant(x, scale, use_per_token_if_dynamic=True)
            return gemm(a, b.T, a_scales.view(-1, 1), b_scales.view(1, -1), out_dtype=torch.bfloat16)

        return run

    def ours(b: Tensor) -> Tensor:
        return tilebook.fp8_gemm_rowwise(*tilebook.quantize_rowwise(x, scale), b, b_scales, constant_weights=True)

    gemms = vllm.cutlass_scaled_mm, torch._scaled_mm, functools.partial(torch._scaled_mm, use_fast_accum=True)
    return {"tilebook": ours} | dict(zip(PEERS, map(behind_quantizer, gemms), strict=True))
