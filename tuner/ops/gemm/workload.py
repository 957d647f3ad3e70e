"""The GEMMs as a server runs them: weights cold, experts unevenly loaded, the quantiser in front when chained."""

import functools
from collections.abc import Callable, Sequence

import torch

from tilebook.kernels.formats import FP8_BLOCK
from tilebook.kernels.gemm.kinds import Kind
from tilebook.kernels.gemm.launch import GemmConfig, launch
from tilebook.kernels.gemm.operands import Launch, Operands, check_operands
from tilebook.kernels.gemm.reference import gemm_reference, gemm_tolerance
from tilebook.kernels.rows import quantize_launch as quantizer
from tilebook.kernels.rows.quantize_config import QuantizeConfig
from tilebook.kernels.rows.quantize_reference import quantize_weights
from tilebook.kernels.runtime.pending import Launcher, hold_back
from tilebook.kernels.sizes import GROUP_ALIGNMENT, SCALE_BLOCK, round_up
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.measure.workload import Workload, mismatch
from tilebook.tuner.ops.gemm.cost import gemm_bytes
from tilebook.tuner.ops.gemm.routing import MIX_SIZE, draw_counts, mix, row_groups

_KINDS = {kind.op: kind for kind in Kind}
_QUANTIZER = QuantizeConfig()
_FEWEST_ROUTINGS = 4  # the fourth of the mix has a hot expert


def random_activations(*shape: int, device: str = "cuda") -> torch.Tensor:
    """Every block has a size of its own, so that a kernel that takes a wrong scale is caught."""
    blocks = torch.randn(*shape[:-1], shape[-1] // SCALE_BLOCK, SCALE_BLOCK, device=device, dtype=torch.bfloat16)
    return blocks.mul_(torch.rand_like(blocks[..., :1]) + 0.25).flatten(-2)


def random_weights(n: int, k: int, device: str = "cuda") -> tuple[torch.Tensor, torch.Tensor]:
    values, scales = quantize_weights(torch.randn(n, k, device=device))
    return values, scales * (torch.rand_like(scales) + 0.25)


@functools.lru_cache(maxsize=1)  # the problems of one weight shape come in a row
def _weights(groups: int, n: int, k: int) -> tuple[list[torch.Tensor], torch.Tensor]:
    """Workloads add the copies that they need to the list. Tensor maps are cached by address, so those are kept too."""
    values = torch.empty(groups, n, k, dtype=torch.float8_e4m3fn, device="cuda")
    scales = torch.empty(groups, *FP8_BLOCK.scales_shape(n, k), device="cuda")
    for group in range(groups):
        values[group], scales[group] = random_weights(n, k)
    return [values], scales


class GemmWorkload(Workload):
    def __init__(self, problem: Problem, calls: int, draws: Sequence[tuple[str, int]] = ()) -> None:
        """`draws` has a grouped GEMM's routing and seed for each call. By default they are the tuner's mix."""
        super().__init__(problem, calls)
        kind, m, n, k = _KINDS[problem.op], problem.m, problem.n, problem.k
        weights, b_scales = _weights(problem.groups, n, k)
        planes = 0 if kind is Kind.DENSE else slice(None)
        b, b_scales = weights[0][planes], b_scales[planes]
        # Each call has a routing of its own, so that no config wins by fitting one.
        routings: list[torch.Tensor | None] = [None] * calls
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
        first = check_operands(kind, a, a_scales, b, b_scales, None, routings[0])
        used_rows = m * problem.groups if kind is Kind.MASKED else m  # a masked buffer's others never reach L2
        copies = self.copies(round(gemm_bytes(FP8_BLOCK, used_rows, n, k, problem.groups)))
        weights.extend(weights[0].clone() for _ in range(len(weights), copies))
        others = (first._replace(a=a.clone(), b=w[planes], out=torch.empty_like(first.out)) for w in weights[1:copies])
        sets = [first, *others]
        self.operands: list[Operands] = [sets[i % len(sets)]._replace(routing=routings[i]) for i in range(calls)]

        # How many of a grouped buffer's rows the kernel in front touches is up to the engine. Here it is a few.
        self.front = [(x, each.a, a_scales) for each in self.operands]
        if kind is not Kind.DENSE:
            x = _first_rows(x).clone()
            self.front = [(x, _first_rows(each.a), _first_rows(a_scales)) for each in self.operands]

    def quantize(self, call: int) -> None:
        """The kernel in front of a chained call."""
        quantizer.launch(_QUANTIZER, *self.front[call], pdl=True)

    def run(self, config: GemmConfig, call: int) -> None:
        if self.problem.chained:
            self.quantize(call)
        self._multiply(config, call)

    def bind(self, config: GemmConfig) -> Callable[[int], None]:
        multiply = self._bind(self._multiply, config)
        if not self.problem.chained:
            return multiply
        quantize = self._bound_quantizer

        def run(call: int) -> None:
            quantize(*self.front[call])
            multiply(call)

        return run

    def fault(self, config: GemmConfig) -> str | None:
        self.poison()
        self.run(config, 0)
        return self.verdict()

    def poison(self) -> None:
        self.operands[0].out.fill_(float("nan"))

    def verdict(self) -> str | None:
        """How the first call's output differs from the reference, or None."""
        rows, values, tolerance = self._expected
        out = self.operands[0].out.flatten(0, -2)
        return mismatch(out, values, tolerance, None if len(rows) == len(out) else rows)

    def _multiply(self, config: GemmConfig, call: int) -> None:
        chained = self.problem.chained
        launch(config, self.operands[call], Launch(self.problem.num_sms, pdl=chained, constant_weights=chained))

    @functools.cached_property
    def _bound_quantizer(self) -> Launcher:
        return hold_back(self.quantize, 0).bind()

    @functools.cached_property
    def _expected(self) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        rows, values = gemm_reference(self.operands[0])
        return rows, values, gemm_tolerance(values)


def for_tuning(problem: Problem, calls: int) -> GemmWorkload:
    """`calls` would do for one routing. A grouped GEMM gets more, and its time is the mean over their routings."""
    kind = _KINDS[problem.op]
    if kind is Kind.MASKED:  # the shorter a call is, the fewer waves it has, and the more one wave too many costs
        calls = min(calls**2, MIX_SIZE)
    return GemmWorkload(problem, calls if kind is Kind.DENSE else max(calls, _FEWEST_ROUTINGS))


def _first_rows(tensor: torch.Tensor) -> torch.Tensor:
    return (tensor[0] if tensor.dim() == 3 else tensor)[:GROUP_ALIGNMENT]
