"""The quantiser's inputs, launch and check."""

import functools

import torch

from tilebook.kernels.rows.quantize_config import QuantizeConfig
from tilebook.kernels.rows.quantize_launch import empty_quantized, launch
from tilebook.kernels.rows.quantize_reference import silu_mul_reference
from tilebook.kernels.tensors import DTYPES
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.measure.workload import Workload
from tilebook.tuner.ops import OPS
from tilebook.tuner.ops.expected import ExpectedFp8, poison
from tilebook.tuner.ops.quantize import GATED


class QuantizeWorkload(Workload):
    def __init__(self, problem: Problem, calls: int, device: str = "cuda") -> None:
        super().__init__(problem, calls)
        self._gated = gated = problem.op == GATED
        copies = self.copies(OPS[problem.op].work(problem).bytes)
        inputs = torch.randn(copies, problem.m, problem.n << gated, dtype=DTYPES[problem.dtype], device=device)
        self._sets = [(x, *empty_quantized(x, gated)) for x in inputs]

    def run(self, config: QuantizeConfig, call: int) -> None:
        launch(config, *self._sets[call % len(self._sets)], pdl=self.problem.chained)

    def fault(self, config: QuantizeConfig) -> str | None:
        _, values, scales = self._sets[0]
        poison(values, scales)
        self.run(config, 0)
        return self._expected.fault(values, scales)

    @functools.cached_property
    def _expected(self) -> ExpectedFp8:
        x = self._sets[0][0]
        return ExpectedFp8(silu_mul_reference(x) if self._gated else x.float())
