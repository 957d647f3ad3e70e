"""The row-wise GEMM as a server runs it, with cold weights and its quantiser in front when chained, and that alone."""

import functools
from collections.abc import Callable

import torch
from torch import Tensor

from tilebook.kernels.gemm.launch import GemmConfig
from tilebook.kernels.gemm.operands import Launch
from tilebook.kernels.gemm.rowwise_launch import launch
from tilebook.kernels.gemm.rowwise_operands import check_operands
from tilebook.kernels.gemm.rowwise_reference import gemm_reference, quantize_reference
from tilebook.kernels.rows import rowwise_launch as quantizer
from tilebook.kernels.rows.quantize_reference import silu_mul_reference
from tilebook.kernels.rows.rowwise_config import RowQuantizeConfig
from tilebook.kernels.runtime.pending import Launcher, hold_back
from tilebook.kernels.tensors import DTYPES
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.measure.workload import Workload, mismatch
from tilebook.tuner.ops import OPS
from tilebook.tuner.ops.expected import ExpectedRowFp8, poison
from tilebook.tuner.ops.gemm_rowwise import GATED, QUANTIZE


def random_rows(m: int, k: int, device: str = "cuda", dtype: torch.dtype = torch.bfloat16) -> Tensor:
    """Every row has a size of its own, so that a kernel that takes a wrong scale is caught."""
    rows = torch.randn(m, k, device=device, dtype=dtype)
    return rows.mul_(torch.rand_like(rows[:, :1]) + 0.25)


@functools.lru_cache(maxsize=1)  # the problems of one weight shape come in a row
def _weights(n: int, k: int, device: str) -> tuple[list[Tensor], Tensor]:
    """Workloads add the copies that they need to the list."""
    values, scales = quantize_reference(random_rows(n, k, device))
    return [values], scales


class RowwiseWorkload(Workload):
    """With a scale for each token and channel, and no bias."""

    def __init__(self, problem: Problem, calls: int, device: str = "cuda") -> None:
        super().__init__(problem, calls)
        weights, b_scales = _weights(problem.n, problem.k, device)
        copies = self.copies(OPS[problem.op].work(problem).bytes)
        weights.extend(weights[0].clone() for _ in range(len(weights), copies))
        self._front = front = quantizer.check_operands(random_rows(problem.m, problem.k, device))
        rows = problem._replace(op=QUANTIZE, n=problem.k, variant=OPS[QUANTIZE].any_variant)
        self._quantizer = OPS[QUANTIZE].spaces["triton"].predict(rows)
        quantizer.launch(self._quantizer, front, pdl=False)
        self._sets = [check_operands(front.values.clone(), front.scales, b, b_scales) for b in weights[:copies]]

    def run(self, config: GemmConfig, call: int) -> None:
        if self.problem.chained:
            self._quantize(call)
        self._multiply(config, call)

    def bind(self, config: GemmConfig) -> Callable[[int], None]:
        multiply = self._bind(self._multiply, config)
        if not self.problem.chained:
            return multiply
        quantize, x = self._bound_quantizer, self._front.x.tensor

        def run(call: int) -> None:
            quantize(x, *self._sets[call % len(self._sets)][:2])
            multiply(call)

        return run

    def fault(self, config: GemmConfig) -> str | None:
        poison(out := self._sets[0].out)
        self.run(config, 0)
        return mismatch(out, *self._expected)

    def _quantize(self, call: int) -> None:
        quantizer.launch(self._quantizer, self._front._replace(values=self._sets[call % len(self._sets)].a), pdl=True)

    def _multiply(self, config: GemmConfig, call: int) -> None:
        chained = self.problem.chained
        launch(config, self._sets[call % len(self._sets)], Launch(self.problem.num_sms, chained, chained))

    @functools.cached_property
    def _bound_quantizer(self) -> Launcher:
        return hold_back(self._quantize, 0).bind()

    @functools.cached_property
    def _expected(self) -> tuple[Tensor, Tensor]:
        return gemm_reference(self._sets[0])


class RowQuantizeWorkload(Workload):
    def __init__(self, problem: Problem, calls: int, device: str = "cuda") -> None:
        super().__init__(problem, calls)
        gated, copies = problem.op == GATED, self.copies(OPS[problem.op].work(problem).bytes)
        inputs = random_rows(copies * problem.m, problem.n << gated, device, DTYPES[problem.dtype]).split(problem.m)
        # Small enough that the largest values saturate.
        scale = torch.full((), 2**-8, device=device) if problem.variant_values["static"] else None
        self._sets = [quantizer.check_operands(x, scale, gated) for x in inputs]
        self._expected = ExpectedRowFp8(silu_mul_reference(inputs[0]) if gated else inputs[0].float(), scale)

    def run(self, config: RowQuantizeConfig, call: int) -> None:
        quantizer.launch(config, self._sets[call % len(self._sets)], pdl=self.problem.chained)

    def fault(self, config: RowQuantizeConfig) -> str | None:
        first = self._sets[0]
        poison(*first.outputs)
        self.run(config, 0)
        return self._expected.fault(first.values, first.scales)
