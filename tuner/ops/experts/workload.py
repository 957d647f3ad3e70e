"""The expert layer as a server runs it, from bf16 in to bf16 out: weights cold, and another routing in every call."""

import functools

import torch
from torch import Tensor

from tilebook.kernels.experts.launch import ExpertsConfig, launch
from tilebook.kernels.experts.operands import Weights, check_operands
from tilebook.kernels.experts.reference import experts_reference
from tilebook.kernels.formats import FP8_BLOCK
from tilebook.kernels.rows.quantize_config import FP8_MAX
from tilebook.kernels.sizes import SCALE_BLOCK, ceil_div, round_up
from tilebook.kernels.tensors import VECTOR_BYTES
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.measure.workload import COLD_BYTES, Workload
from tilebook.tuner.ops import OPS
from tilebook.tuner.ops.expected import poison
from tilebook.tuner.ops.experts.routings import ROUTINGS, draw_routing
from tilebook.tuner.ops.gemm.workload import random_activations

_DEVIATION = FP8_MAX / 4  # of a block of normal weights once it is quantised
_AMPLE_BYTES = 10 * COLD_BYTES  # among so many weights, a call seldom picks an expert that is still in L2
_SAMPLED_TOKENS = 8  # the reference takes about a millisecond for each expert that they name
# Of the norm of 128 outputs. Inner values that round to the neighbouring fp8 number move them by 0.015 on average,
# and by 0.07 at worst. A wrong scale moves most by 0.3, and a wrong row by more.
_TOLERANCE = 0.1


def random_layer(experts: int, hidden: int, width: int, device: str = "cuda") -> Weights:
    """Every block has a scale of its own, and inputs of about 1 give outputs of about 1."""
    return *_random_stack(experts, 2 * width, hidden, device), *_random_stack(experts, hidden, width, device)


def _random_stack(experts: int, n: int, k: int, device: str) -> tuple[Tensor, Tensor]:
    """Each expert is another window on one run of random numbers, which costs no more than a copy."""
    run = torch.randn(n * k + experts * VECTOR_BYTES, device=device).mul_(_DEVIATION).clamp_(-FP8_MAX, FP8_MAX)
    words = run.to(torch.float8_e4m3fn).view(torch.int64)
    windows = words.unfold(0, n * k // words.itemsize, VECTOR_BYTES // words.itemsize)[:experts]
    scales = torch.rand(experts, *FP8_BLOCK.scales_shape(n, k), device=device).add_(0.5) / (_DEVIATION * k**0.5)
    return windows.contiguous().view(torch.float8_e4m3fn).view(experts, n, k), scales


@functools.lru_cache(maxsize=1)  # the problems of one weight shape come in a row
def _layers(experts: int, hidden: int, width: int, device: str) -> list[Weights]:
    """Workloads add those that they need. It starts empty, so that the last shape's are freed before any is made."""
    return []


class ExpertsWorkload(Workload):
    """The layer begins with its own quantiser, so both timings run the same."""

    def __init__(self, problem: Problem, calls: int, device: str = "cuda", seed: int = 0) -> None:
        super().__init__(problem, round_up(calls, len(ROUTINGS)))
        shape = problem.groups, problem.k, problem.n, device
        copies = self.copies(OPS[problem.op].work(problem).bytes)
        layer_bytes = round(3 * problem.groups * problem.n * problem.k * FP8_BLOCK.weight_bytes)
        copies = min(copies, ceil_div(_AMPLE_BYTES, layer_bytes))
        layers = _layers(*shape)
        layers.extend(random_layer(*shape) for _ in range(len(layers), copies))

        x = random_activations(problem.m, problem.k, device=device)
        out, generator = torch.empty_like(x), torch.Generator(device).manual_seed(seed)
        sizes = problem.m, problem.variant_values["top_k"], problem.variant_values["total"]
        routings = [draw_routing(ROUTINGS[call % len(ROUTINGS)], *sizes, generator) for call in range(self.calls)]
        self.operands = [check_operands(x, *each, *layers[call % copies], out) for call, each in enumerate(routings)]

    def run(self, config: ExpertsConfig, call: int) -> None:
        launch(config, self.operands[call], self.problem.num_sms)

    def fault(self, config: ExpertsConfig) -> str | None:
        self.run(config, 1)  # or the scratch memory might still hold the right rows, from the config before
        poison(self.operands[0].out)
        self.run(config, 0)
        return self.verdict()

    def verdict(self) -> str | None:
        """How the first call's output is wrong, or None. All of it must be written, and a sample must be right."""
        out, (tokens, expected) = self.operands[0].out, self._expected
        if not out.isfinite().all():
            return "some of the output is not written, or not finite"
        errors = (out[tokens].view_as(expected) - expected).norm(dim=1)
        wrong = int((errors > _TOLERANCE * expected.norm(dim=1)).sum())
        return f"{wrong:,} of {len(expected):,} blocks differ from the fp32 reference" if wrong else None

    @functools.cached_property
    def _expected(self) -> tuple[Tensor, Tensor]:
        """Tokens that have an expert here, from the first to the last, and the blocks of their outputs."""
        x, ids, weights, *layer = self.operands[0][:7]
        here = (ids < self.problem.groups).any(1).nonzero()[:, 0]
        count = min(len(here), _SAMPLED_TOKENS)
        tokens = here[[at * (len(here) - 1) // max(count - 1, 1) for at in range(count)]]
        return tokens, experts_reference(x[tokens], ids[tokens], weights[tokens], *layer).view(-1, SCALE_BLOCK)
