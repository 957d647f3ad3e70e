"""The expert layer as a server runs it, from bf16 in to bf16 out: weights cold, and another routing in every call."""

import functools
from collections.abc import Callable

import torch
from torch import Tensor

from tilebook.kernels.experts.activation import SILU, Activation
from tilebook.kernels.experts.launch import ExpertsConfig, launch
from tilebook.kernels.experts.operands import check_operands
from tilebook.kernels.experts.reference import experts_reference
from tilebook.kernels.experts.repack import repack
from tilebook.kernels.experts.weights import Weights
from tilebook.kernels.formats import WeightFormat
from tilebook.kernels.sizes import SCALE_BLOCK, ceil_div, round_up
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.measure.workload import COLD_BYTES, Workload
from tilebook.tuner.ops import OPS
from tilebook.tuner.ops.expected import poison
from tilebook.tuner.ops.experts import expert_bytes
from tilebook.tuner.ops.experts.layers import random_weights
from tilebook.tuner.ops.experts.load import format_in, is_gated
from tilebook.tuner.ops.experts.routings import ROUTINGS, draw_routing
from tilebook.tuner.ops.gemm.workload import random_activations
from tilebook.tuner.ops.vllm_experts import VllmExperts
from tilebook.tuner.ops.vllm_kernels import module

_AMPLE_BYTES = 10 * COLD_BYTES  # among so many weights, a call seldom picks an expert that is still in L2
_SAMPLED_TOKENS = 8  # the reference takes about a millisecond for each expert that they name
# Of the norm of 128 outputs. Inner values that round to the neighbouring fp8 number move them by 0.015 on average,
# and by 0.07 at worst. A wrong scale moves most by 0.3, and a wrong row by more. In bf16 only roundings to it differ.
_TOLERANCES = {"fp8": 0.1, "bf16": 0.02}
# Block fp8 has another op for plain layers, so this one's is timed with a clamp, as DeepSeek-V4 has it.
_GATES = {"experts_block": Activation(limit=10.0)}


@functools.lru_cache(maxsize=1)  # the problems of one weight shape come in a row
def _layers(format: WeightFormat, sizes: tuple[int, int, int], activation: Activation, device: str) -> list[Weights]:
    """Workloads add those that they need. It starts empty, so that the last shape's are freed before any is made."""
    return []


@functools.lru_cache(maxsize=1)
def _vllm_layers(shape: tuple[object, ...]) -> list[VllmExperts]:
    """As `_layers`."""
    return []


class ExpertsWorkload(Workload):
    """The layer begins with its own quantiser, so both timings run the same."""

    def __init__(self, problem: Problem, calls: int, device: str = "cuda", seed: int = 0) -> None:
        super().__init__(problem, round_up(calls, len(ROUTINGS)))
        format, shape = format_in(problem), (problem.groups, problem.k, problem.n)
        activation = _GATES.get(problem.op, SILU) if is_gated(problem) else Activation("relu2")
        copies = self.copies(OPS[problem.op].work(problem).bytes)
        copies = min(copies, ceil_div(_AMPLE_BYTES, round(problem.groups * expert_bytes(problem))))
        layers = _layers(format, shape, activation, device)
        while len(layers) < copies:
            layers.append(repack(random_weights(format, *shape, activation=activation, device=device)))
        self._layers = layers[:copies]

        x = random_activations(problem.m, round_up(problem.k, SCALE_BLOCK), device=device)[:, : problem.k].contiguous()
        out, generator = torch.empty_like(x), torch.Generator(device).manual_seed(seed)
        sizes = problem.m, problem.variant_values["top_k"], problem.variant_values["total"]
        routings = [draw_routing(ROUTINGS[call % len(ROUTINGS)], *sizes, generator) for call in range(self.calls)]
        self.operands = [
            check_operands(x, ids, weights, **layers[call % copies]._asdict(), out=out)
            for call, (ids, weights) in enumerate(routings)
        ]

    def run(self, config: ExpertsConfig, call: int) -> None:
        launch(config, self.operands[call], self.problem.num_sms)

    def alternative(self) -> Callable[[int], object] | None:
        """What the plug-in would run instead: Triton's experts on the same layout, or vLLM's choice for 4 bits."""
        if not module():
            return None
        problem, operands = self.problem, self.operands
        backend, variant = "auto" if format_in(problem).bits == 4 else "triton", problem.variant_values
        layers = _vllm_layers((problem.op, problem.groups, problem.k, problem.n, problem.variant))
        try:
            for layer in self._layers[len(layers) :]:
                layers.append(VllmExperts(layer, top_k=variant["top_k"], total=variant["total"], backend=backend))
        except (ValueError, NotImplementedError):  # vLLM has no kernel for these sizes
            return None
        return lambda call: layers[call % len(self._layers)](*operands[call][:3])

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
        errors = (_blocks_of(out[tokens]) - expected).norm(dim=1)
        wrong = int((errors > _TOLERANCES[self.problem.dtype] * expected.norm(dim=1)).sum())
        return f"{wrong:,} of {len(expected):,} blocks differ from the fp32 reference" if wrong else None

    @functools.cached_property
    def _expected(self) -> tuple[Tensor, Tensor]:
        """Tokens that have an expert here, from the first to the last, and the blocks of their outputs."""
        (x, ids, weights), layer = self.operands[0][:3], self.operands[0].layer
        here = (ids < self.problem.groups).any(1).nonzero()[:, 0]
        count = min(len(here), _SAMPLED_TOKENS)
        tokens = here[[at * (len(here) - 1) // max(count - 1, 1) for at in range(count)]]
        return tokens, _blocks_of(experts_reference(x[tokens], ids[tokens], weights[tokens], *layer))


def _blocks_of(rows: Tensor) -> Tensor:
    """A last block that is not whole reaches back into the one before it."""
    side = min(SCALE_BLOCK, rows.shape[1])
    blocks = rows.unfold(1, side, side).flatten(0, 1)
    return torch.cat([blocks, rows[:, -side:]]) if rows.shape[1] % side else blocks
