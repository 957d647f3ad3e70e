"""The norms as a server runs them: with a weight, LayerNorm also with a bias, and no statistics kept."""

import functools

import torch

from tilebook.kernels.rows.norm_config import NormConfig
from tilebook.kernels.rows.norm_forms import FORMS
from tilebook.kernels.rows.norm_launch import launch
from tilebook.kernels.rows.norm_operands import check_operands
from tilebook.kernels.rows.norm_reference import norm_reference
from tilebook.kernels.tensors import DTYPES
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.measure.workload import Workload
from tilebook.tuner.ops import OPS
from tilebook.tuner.ops.expected import Expected, ExpectedFp8, poison

EPS = 1e-5
_LARGEST_WEIGHT = 5  # about; it multiplies any error in the mean


class NormWorkload(Workload):
    def __init__(self, problem: Problem, calls: int, device: str = "cuda") -> None:
        super().__init__(problem, calls)
        form, m, n = FORMS[problem.op], problem.m, problem.n
        randn = functools.partial(torch.randn, dtype=DTYPES[problem.dtype], device=device)
        copies = self.copies(OPS[problem.op].work(problem).bytes)
        x = randn(copies, m, n)
        x[0].mul_(randn(m, 1).abs_() + 0.5).add_(randn(m, 1))  # so that another row's statistics give a wrong result
        absent = [None] * copies
        residuals, biases = randn(copies, m, n) if form.add else absent, randn(copies, n) if form.centered else absent
        self.sets = [
            check_operands(form, *tensors, EPS) for tensors in zip(x, residuals, randn(copies, n), biases, strict=True)
        ]

    def run(self, config: NormConfig, call: int) -> None:
        launch(config, self.sets[call % len(self.sets)], pdl=self.problem.chained)

    def fault(self, config: NormConfig) -> str | None:
        first = self.sets[0]
        poison(first.out, first.summed, first.scales)
        self.run(config, 0)
        if first.summed is not None and not torch.equal(first.summed, self._input):
            return "the sum with the residual differs from torch's"
        return self.verdict(*(tensor for tensor in (first.out, first.scales) if tensor is not None))

    def verdict(self, *outputs: torch.Tensor) -> str | None:
        """How an output for the first call, with its scales if it has any, differs from the reference, or None."""
        return self._expected.fault(*outputs)

    @functools.cached_property
    def _input(self) -> torch.Tensor:
        x, residual = self.sets[0].x, self.sets[0].residual
        return x.tensor if residual is None else x.tensor + residual.tensor

    @functools.cached_property
    def _expected(self) -> Expected | ExpectedFp8:
        first = self.sets[0]
        values = norm_reference(first.form.centered, self._input, first.weight, first.bias, EPS)
        return ExpectedFp8(values) if first.form.quantize else Expected(values, first.out.dtype, _LARGEST_WEIGHT)
