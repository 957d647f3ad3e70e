"""The GEMMs as a server runs them: weights cold, experts unevenly loaded, the quantiser in front when chained."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from tilebook.kernels.formats import BF16, FP8_BLOCK, FP8_PER_CHANNEL, WeightFormat
from tilebook.kernels.gemm.kinds import Kind
from tilebook.kernels.gemm.launch import GemmConfig, launch
from tilebook.kernels.gemm.operands import Launch, Operands, check_bf16, check_operands, check_rowwise
from tilebook.kernels.gemm.reference import Reference, gemm_reference, output_of
from tilebook.kernels.gpus import gpu_named
from tilebook.kernels.rows import launch as row_quantizer
from tilebook.kernels.rows import operands as row_operands
from tilebook.kernels.rows import quantize_launch as quantizer
from tilebook.kernels.rows.quantize_config import QuantizeConfig
from tilebook.kernels.rows.quantize_reference import quantize_by_row, quantize_weights
from tilebook.kernels.rows.steps import ROWWISE, Step
from tilebook.kernels.runtime.pending import Launcher, hold_back
from tilebook.kernels.sizes import GROUP_ALIGNMENT, SCALE_BLOCK, round_up
from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.books.resolve import resolve
from tilebook.tuner.books.shipped import shipped_for
from tilebook.tuner.measure.workload import Workload, mismatch
from tilebook.tuner.ops import OPS, space_of, vllm_kernels
from tilebook.tuner.ops.expected import poison
from tilebook.tuner.ops.formats import LINEAR_OPS
from tilebook.tuner.ops.gemm.cost import gemm_bytes
from tilebook.tuner.ops.gemm.routing import MIX_SIZE, draw_counts, mix, row_groups

_KINDS = {kind.op: kind for kind in Kind}
_QUANTIZER = QuantizeConfig()
_FEWEST_ROUTINGS = 4  # the fourth of the mix has a hot expert


def random_rows(m: int, k: int, device: str = "cuda", dtype: torch.dtype = torch.bfloat16) -> torch.Tensor:
    """Every row has a size of its own, so that a kernel that takes a wrong scale is caught."""
    rows = torch.randn(m, k, device=device, dtype=dtype)
    return rows.mul_(torch.rand_like(rows[:, :1]) + 0.25)


def random_activations(*shape: int, device: str = "cuda") -> Tensor:
    """Every block has a size of its own, so that a kernel that takes a wrong scale is caught."""
    blocks = torch.randn(*shape[:-1], shape[-1] // SCALE_BLOCK, SCALE_BLOCK, device=device, dtype=torch.bfloat16)
    return blocks.mul_(torch.rand_like(blocks[..., :1]) + 0.25).flatten(-2)


def random_weights(n: int, k: int, device: str = "cuda") -> tuple[Tensor, Tensor]:
    values, scales = quantize_weights(torch.randn(n, k, device=device))
    return values, scales * (torch.rand_like(scales) + 0.25)


@functools.lru_cache(maxsize=1)  # the problems of one weight shape come in a row
def _weights(format: WeightFormat, groups: int, n: int, k: int, device: str) -> tuple[list[Tensor], Any]:
    """Workloads add the copies that they need to the list. Tensor maps are cached by address, so those are kept too."""
    if not format.blockwise:
        values, scales = (
            quantize_by_row(random_rows(n, k, device)) if format.rowwise else (random_rows(n, k, device), None)
        )
        return [values], scales
    values = torch.empty(groups, n, k, dtype=torch.float8_e4m3fn, device=device)
    scales = torch.empty(groups, *format.scales_shape(n, k), device=device)
    for group in range(groups):
        values[group], scales[group] = random_weights(n, k, device)
    return [values], scales


class _ChainedWorkload(Workload):
    """A subclass sets each call's operands, and the tensors of the quantiser that runs in front of it."""

    operands: list[Operands]
    front: list[tuple[Tensor, Tensor, Tensor]]

    def quantize(self, call: int) -> None:
        """The kernel in front of a chained call."""
        quantizer.launch(_QUANTIZER, *self.front[call], pdl=True)

    def run(self, config: GemmConfig, call: int) -> None:
        if self.problem.chained:
            self.quantize(call)
        launch(config, self.operands[call], self._how)

    def bind(self, config: GemmConfig) -> Callable[[int], None]:
        return self._chained(self._bind(lambda each, call: launch(each, self.operands[call], self._how), config))

    def fault(self, config: GemmConfig) -> str | None:
        self.poison()
        self.run(config, 0)
        return self.verdict()

    def poison(self) -> None:
        poison(self.operands[0].out, self.operands[0].out_scales)

    def verdict(self) -> str | None:
        """How the first call's output differs from the reference, or None."""
        return mismatch(output_of(self.operands[0]), *self._expected)

    def _cold(self, first: Operands, weights: list[Tensor], used_rows: int) -> list[Operands]:
        """The operands of each call, which rotate through enough copies of the first's to stay out of L2."""
        copies = self.copies(round(gemm_bytes(first.format, used_rows, first.n, first.k, first.groups)))
        weights.extend(weights[0].clone() for _ in range(len(weights), copies))
        others = (
            first._replace(a=first.a.clone(), b=b.view(first.b.shape), out=torch.empty_like(first.out))
            for b in weights[1:copies]
        )
        sets = [first, *others]
        return [sets[call % copies] for call in range(self.calls)]

    def _chained(self, multiply: Callable[[int], Any]) -> Callable[[int], None]:
        def run(call: int) -> None:
            self._bound_quantizer(*self.front[call])
            multiply(call)

        return run if self.problem.chained else multiply

    @property
    def _how(self) -> Launch:
        return Launch(self.problem.num_sms, pdl=self.problem.chained, constant_weights=self.problem.chained)

    @functools.cached_property
    def _bound_quantizer(self) -> Launcher:
        return hold_back(self.quantize, 0).bind()

    @functools.cached_property
    def _expected(self) -> Reference:
        return gemm_reference(self.operands[0])


class GemmWorkload(_ChainedWorkload):
    """With block scales."""

    gated = False

    def __init__(self, problem: Problem, calls: int, draws: Sequence[tuple[str, int]] = ()) -> None:
        """`draws` has a grouped GEMM's routing and seed for each call. By default they are the tuner's mix."""
        super().__init__(problem, calls)
        kind, m, n, k = _KINDS.get(problem.op, Kind.DENSE), problem.m, problem.n, problem.k
        weights, b_scales = _weights(FP8_BLOCK, problem.groups, n, k, "cuda")
        planes = 0 if kind is Kind.DENSE else slice(None)
        b, b_scales = weights[0][planes], b_scales[planes]
        if self.gated:  # sums of about 1, where SiLU bends
            b_scales = b_scales * 2 / k**0.5
        # Each call has a routing of its own, so that no config wins by fitting one.
        routings: list[Tensor | None] = [None] * calls
        rows: tuple[int, ...] = (m,)
        if kind is not Kind.DENSE:
            draws = draws or mix(problem.groups, calls)
            counts = [draw_counts(kind, problem, seed, routing) for routing, seed in draws]
            if kind is Kind.MASKED:
                rows = problem.groups, round_up(max(int(each.max()) for each in counts), GROUP_ALIGNMENT)
            else:
                counts = [row_groups(each, m) for each in counts]
            routings = [torch.from_numpy(each).cuda() for each in counts]

        x = random_activations(*rows, k)
        a, a_scales = quantizer.empty_quantized(x)
        quantizer.launch(_QUANTIZER, x, a, a_scales, pdl=False)
        first = check_operands(kind, a, a_scales, b, b_scales, None, routings[0], gated=self.gated)
        used_rows = m * problem.groups if kind is Kind.MASKED else m  # a masked buffer's others never reach L2
        sets = self._cold(first, weights, used_rows)
        self.operands = [each._replace(routing=routing) for each, routing in zip(sets, routings, strict=True)]

        # How many of a grouped buffer's rows the kernel in front touches is up to the engine. Here it is a few.
        self.front = [(x, each.a, a_scales) for each in self.operands]
        if kind is not Kind.DENSE:
            x = _first_rows(x).clone()
            self.front = [(x, _first_rows(each.a), _first_rows(a_scales)) for each in self.operands]


class GatedWorkload(GemmWorkload):
    gated = True

    def alternative(self) -> Callable[[int], object]:
        """The block GEMM and the SwiGLU quantiser, each with the config that the shipped books or the model give it."""
        ops, problem = LINEAR_OPS[FP8_BLOCK], self.problem
        gemm = _untuned(problem._replace(op=ops.gemm))
        swiglu = _untuned(make_problem(problem.m, problem.n // 2, op=ops.silu_mul_quantize, gpu=problem.gpu))
        sums = torch.empty(problem.m, problem.n, dtype=torch.bfloat16, device="cuda")

        def run(call: int) -> None:
            fused = self.operands[call]
            assert fused.out_scales is not None
            launch(gemm, fused._replace(out=sums, out_scales=None), self._how)
            quantizer.launch(swiglu, sums, fused.out, fused.out_scales, pdl=problem.chained)

        return self._chained(run)


class RowwiseWorkload(_ChainedWorkload):
    """With a scale for each token and channel, and no bias."""

    def __init__(self, problem: Problem, calls: int, device: str = "cuda") -> None:
        super().__init__(problem, calls)
        weights, b_scales = _weights(FP8_PER_CHANNEL, 1, problem.n, problem.k, device)
        self._rows = rows = row_operands.check_operands(
            Step(quantize=ROWWISE), random_rows(problem.m, problem.k, device)
        )
        op = OPS[LINEAR_OPS[FP8_PER_CHANNEL].quantize]
        self._quantizer = op.spaces["triton"].predict(problem._replace(op=op.name, n=problem.k, variant=op.any_variant))
        row_quantizer.launch(self._quantizer, rows, pdl=False)
        assert rows.values is not None and rows.scales is not None
        self.operands = self._cold(check_rowwise(rows.values, rows.scales, weights[0], b_scales), weights, problem.m)
        self.front = [(rows.x.tensor, each.a, rows.scales) for each in self.operands]

    def quantize(self, call: int) -> None:
        row_quantizer.launch(self._quantizer, self._rows._replace(values=self.operands[call].a), pdl=True)

    def alternative(self) -> Callable[[int], object] | None:
        def run(call: int) -> None:
            each = self.operands[call]
            vllm.cutlass_scaled_mm(each.a, each.b.T, each.a_scales, each.b_scales, torch.bfloat16)

        return self._chained(run) if (vllm := vllm_kernels.module()) else None


class Bf16Workload(_ChainedWorkload):
    """A quantiser stands for the norm or the activation in front: it is as short, and lets the GEMM start as early."""

    def __init__(self, problem: Problem, calls: int, device: str = "cuda") -> None:
        super().__init__(problem, calls)
        weights, _ = _weights(BF16, 1, problem.n, problem.k, device)
        self.operands = self._cold(
            check_bf16(random_rows(problem.m, problem.k, device), weights[0]), weights, problem.m
        )
        x = random_activations(problem.m, round_up(problem.k, SCALE_BLOCK), device=device)
        self.front = [(x, *quantizer.empty_quantized(x))] * calls

    def alternative(self) -> Callable[[int], object]:
        return self._chained(lambda call: torch.nn.functional.linear(self.operands[call].a, self.operands[call].b))


def for_tuning(problem: Problem, calls: int) -> GemmWorkload:
    """`calls` would do for one routing. A grouped GEMM gets more, and its time is the mean over their routings."""
    kind = _KINDS[problem.op]
    if kind is Kind.MASKED:  # the shorter a call is, the fewer waves it has, and the more one wave too many costs
        calls = min(calls**2, MIX_SIZE)
    return GemmWorkload(problem, calls if kind is Kind.DENSE else max(calls, _FEWEST_ROUTINGS))


def _first_rows(tensor: Tensor) -> Tensor:
    return (tensor[0] if tensor.dim() == 3 else tensor)[:GROUP_ALIGNMENT]


def _untuned(problem: Problem) -> Any:
    books = [frozen.book for frozen in shipped_for(gpu_named(problem.gpu))]
    return space_of(problem).config_type.from_fields(resolve(problem, books).config)
