"""Times the stages of the attention layer in three variants: the baseline, tuned, and eager PyTorch."""

import functools
from collections.abc import Callable, Iterator, Sequence
from statistics import median
from typing import Any, NamedTuple

import torch

from tilebook.kernels.attention import baseline_launch as baseline
from tilebook.kernels.attention import matmul_launch as matmul
from tilebook.kernels.attention import softmax_launch as softmax
from tilebook.kernels.attention import transpose_launch as transpose
from tilebook.kernels.attention.layer import Steps, attend, attend_reference
from tilebook.kernels.errors import TilebookError
from tilebook.kernels.sizes import ceil_div
from tilebook.tuner.books.book import Book
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.books.resolve import resolve
from tilebook.tuner.measure.graphs import Graph, race
from tilebook.tuner.measure.workload import COLD_BYTES
from tilebook.tuner.ops import space_of

# Each stage rounds to fp16, which leaves about 1e-3 of the output's size. A wrong mask or scale leaves 0.1 or more.
_TOLERANCE = 1e-2
_ROUNDS, _MIN_CALLS, _MAX_CALLS = 5, 2, 12
_REST_US = 2000

Inputs = tuple[torch.Tensor, torch.Tensor, torch.Tensor]


class Timing(NamedTuple):
    variant: str
    stages_us: Sequence[float]
    total_us: float
    """The whole layer, timed as one. Its stages find each other's outputs in L2, so it is less than their sum."""
    error: float
    """The largest of any row's distance from the reference, as a share of that row's length."""


def compare(seq: int, dim: int, problems: Sequence[Problem], book: Book, device: str = "cuda") -> Iterator[Timing]:
    """`problems` are the layer's, and the book has their results."""
    calls = min(max(ceil_div(COLD_BYTES, 2 * seq * dim), _MIN_CALLS), _MAX_CALLS, max(2**27 // seq**2, _MIN_CALLS))
    inputs = [_random_inputs(seq, dim, device) for _ in range(calls)]
    expected = attend_reference(*inputs[0])
    variants = {"baseline": baseline.STEPS, "tuned": _tuned_steps(problems, book), "pytorch": _torch_steps(seq, device)}

    errors, stages, graphs = [], [], []
    for name, steps in variants.items():
        errors.append(float(((attend(steps, *inputs[0]) - expected).norm(dim=1) / expected.norm(dim=1)).max()))
        if not errors[-1] <= _TOLERANCE:
            raise TilebookError(f"{name} attention at {seq}x{dim} is {errors[-1]:.2g} away from torch's")
        # A graph does not keep its inputs alive, so these must outlive the race.
        stages.append(list(zip(*(_stage_calls(steps, each) for each in inputs), strict=True)))
        whole = [functools.partial(attend, steps, *each) for each in inputs]
        graphs += [_graph(each) for each in (*stages[-1], whole)]
    times = iter(median(samples) for samples in race(graphs, _ROUNDS, _REST_US))
    for name, error, own in zip(variants, errors, stages, strict=True):
        yield Timing(name, [next(times) for _ in own], next(times), error)


def _random_inputs(seq: int, dim: int, device: str) -> Inputs:
    randn = functools.partial(torch.randn, dtype=torch.float16, device=device)
    return randn(seq, dim), randn(dim, 3 * dim) * dim**-0.5, randn(dim, dim) * dim**-0.5


def _stage_calls(steps: Steps, inputs: Inputs) -> list[Callable[[], object]]:
    """Runs the layer, and returns each of its stages with the arguments that it had."""
    calls: list[Callable[[], object]] = []

    def noted(step: Callable[..., torch.Tensor], *arguments: object) -> torch.Tensor:
        calls.append(functools.partial(step, *arguments))
        return step(*arguments)

    attend(Steps._make(functools.partial(noted, step) for step in steps), *inputs)
    return calls


def _graph(calls: Sequence[Callable[[], object]]) -> Graph:
    kept = []  # or every call would write to the same memory, which would stay in L2
    return Graph(lambda call: kept.append(calls[call]()), len(calls))


def _tuned_steps(problems: Sequence[Problem], book: Book) -> Steps:
    configs: dict[tuple[str, int, int], Any] = {
        (problem.op, problem.n, problem.k): space_of(problem).config_type.from_fields(resolve(problem, [book]).config)
        for problem in problems
    }
    pdl = problems[0].chained

    def multiply(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
        out = matmul.empty_product(a, b)
        matmul.launch(configs["matmul_fp16", b.shape[1], b.shape[0]], a, b, out, pdl)
        return out

    def flip(x: torch.Tensor) -> torch.Tensor:
        out = transpose.empty_transposed(x)
        transpose.launch(configs["transpose", x.shape[1], 0], x, out, pdl)
        return out

    def causal_softmax(scores: torch.Tensor, scale: float) -> torch.Tensor:
        operands = softmax.check_operands(scores, scale, causal=True)
        softmax.launch(configs["softmax", scores.shape[1], 0], operands, pdl)
        return operands.out

    return Steps(multiply, flip, causal_softmax)


def _torch_steps(seq: int, device: str) -> Steps:
    """At its fastest without fusion: the mask is made beforehand, and is added in the same pass as the scale."""
    mask = torch.full((seq, seq), float("-inf"), dtype=torch.float16, device=device).triu_(1)
    return Steps(
        torch.matmul, lambda x: x.T.contiguous(), lambda scores, scale: torch.add(mask, scores, alpha=scale).softmax(1)
    )
