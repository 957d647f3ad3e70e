"""The steps as a server runs them: a norm with a weight, LayerNorm also with a bias, and no statistics kept."""

import functools

import torch
from torch import Tensor

from tilebook.kernels.rows.config import StepConfig
from tilebook.kernels.rows.launch import launch
from tilebook.kernels.rows.operands import check_operands
from tilebook.kernels.rows.reference import step_reference
from tilebook.kernels.rows.steps import BLOCK, STATIC
from tilebook.kernels.sizes import SCALE_BLOCK
from tilebook.kernels.tensors import DTYPES
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.measure.workload import Workload
from tilebook.tuner.ops import OPS
from tilebook.tuner.ops.expected import Expected, ExpectedFp8, ExpectedRowFp8, poison
from tilebook.tuner.ops.rows.keys import step_of

EPS = 1e-5
LARGEST_WEIGHT = 5  # about; it multiplies any error in the mean
STATIC_SCALE = 2**-8  # small enough that the largest values saturate


class StepWorkload(Workload):
    def __init__(self, problem: Problem, calls: int, device: str = "cuda") -> None:
        super().__init__(problem, calls)
        step, m, n = step_of(problem), problem.m, problem.n
        randn = functools.partial(torch.randn, dtype=DTYPES[problem.dtype], device=device)
        copies = self.copies(OPS[problem.op].work(problem).bytes)

        def inputs(wanted: object, *shape: int) -> Tensor | list[None]:
            return randn(copies, *shape) if wanted else [None] * copies

        xs = randn(copies, m, n << step.packed)
        xs[0].mul_(randn(m, 1).abs_() + 0.5).add_(randn(m, 1))  # so that another row's statistics give a wrong result
        others = inputs(step.add or step.kernel == "gate", m, n)
        weights, biases = inputs(step.norm, SCALE_BLOCK if step.gate else n), inputs(step.centered, n)
        self._scale = torch.full((), STATIC_SCALE, device=device) if step.quantize == STATIC else None
        self.sets = [
            check_operands(step, x, other, weight, self._scale, EPS, bias)
            for x, other, weight, bias in zip(xs, others, weights, biases, strict=True)
        ]
        self._inputs = xs[0], others[0], weights[0], EPS, biases[0]

    def run(self, config: StepConfig, call: int) -> None:
        launch(config, self.sets[call % len(self.sets)], pdl=self.problem.chained)

    def fault(self, config: StepConfig) -> str | None:
        first, (x, residual, *_) = self.sets[0], self._inputs
        poison(*first.outputs)
        self.run(config, 0)
        if first.summed is not None and residual is not None and not torch.equal(first.summed, x + residual):
            return "the sum with the residual differs from torch's"
        if first.out is not None and (reason := self.expected_float.fault(first.out)):
            return reason
        return None if first.values is None or first.scales is None else self._fp8.fault(first.values, first.scales)

    @functools.cached_property
    def expected_float(self) -> Expected:
        return Expected(self._reference, self.sets[0].x.tensor.dtype, LARGEST_WEIGHT)

    @functools.cached_property
    def _fp8(self) -> ExpectedFp8 | ExpectedRowFp8:
        by_block = self.sets[0].step.quantize == BLOCK
        return ExpectedFp8(self._reference) if by_block else ExpectedRowFp8(self._reference, self._scale)

    @functools.cached_property
    def _reference(self) -> Tensor:
        return step_reference(self.sets[0].step, *self._inputs)
