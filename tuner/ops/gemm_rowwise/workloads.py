"""The row-wise quantiser as a server runs it."""

import torch
from torch import Tensor

from tilebook.kernels.rows import rowwise_launch as quantizer
from tilebook.kernels.rows.quantize_reference import silu_mul_reference
from tilebook.kernels.rows.rowwise_config import RowQuantizeConfig
from tilebook.kernels.tensors import DTYPES
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.measure.workload import Workload
from tilebook.tuner.ops import OPS
from tilebook.tuner.ops.expected import ExpectedRowFp8, poison
from tilebook.tuner.ops.gemm_rowwise import GATED


def random_rows(m: int, k: int, device: str = "cuda", dtype: torch.dtype = torch.bfloat16) -> Tensor:
    """Every row has a size of its own, so that a kernel that takes a wrong scale is caught."""
    rows = torch.randn(m, k, device=device, dtype=dtype)
    return rows.mul_(torch.rand_like(rows[:, :1]) + 0.25)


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
