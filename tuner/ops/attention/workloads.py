"""The inputs, launches and checks of the attention ops."""

import torch

from tilebook.kernels.attention import matmul_launch as matmul
from tilebook.kernels.attention import softmax_launch as softmax
from tilebook.kernels.attention import transpose_launch as transpose
from tilebook.kernels.attention.matmul_config import MatmulConfig
from tilebook.kernels.attention.softmax_reference import softmax_reference
from tilebook.kernels.attention.transpose_config import TransposeConfig
from tilebook.kernels.rows.config import RowConfig
from tilebook.kernels.tensors import DTYPES
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.measure.workload import Workload
from tilebook.tuner.ops import OPS
from tilebook.tuner.ops.expected import Expected, poison

_SCALE = 0.75


def _random(workload: Workload, rows: int, columns: int, device: str) -> torch.Tensor:
    """A matrix for each set of tensors that the calls rotate through."""
    problem = workload.problem
    copies = workload.copies(OPS[problem.op].work(problem).bytes)
    return torch.randn(copies, rows, columns, dtype=DTYPES[problem.dtype], device=device)


class MatmulWorkload(Workload):
    def __init__(self, problem: Problem, calls: int, device: str = "cuda") -> None:
        super().__init__(problem, calls)
        m, n, k = problem.m, problem.n, problem.k
        lefts, rights = _random(self, m, k, device), _random(self, k, n, device).mul_(k**-0.5)
        self._sets = [(a, b, matmul.empty_product(a, b)) for a, b in zip(lefts, rights, strict=True)]
        # Tensor cores truncate their sums, so the error grows with k and not with its root.
        self._expected = Expected(lefts[0].float() @ rights[0].float(), torch.float16, typical=4 + k / 256)

    def run(self, config: MatmulConfig, call: int) -> None:
        matmul.launch(config, *self._sets[call % len(self._sets)], pdl=self.problem.chained)

    def fault(self, config: MatmulConfig) -> str | None:
        *_, out = self._sets[0]
        poison(out)
        self.run(config, 0)
        return self._expected.fault(out)


class TransposeWorkload(Workload):
    def __init__(self, problem: Problem, calls: int, device: str = "cuda") -> None:
        super().__init__(problem, calls)
        self._sets = [(x, transpose.empty_transposed(x)) for x in _random(self, problem.m, problem.n, device)]

    def run(self, config: TransposeConfig, call: int) -> None:
        transpose.launch(config, *self._sets[call % len(self._sets)], pdl=self.problem.chained)

    def fault(self, config: TransposeConfig) -> str | None:
        x, out = self._sets[0]
        poison(out)
        self.run(config, 0)
        return None if torch.equal(out, x.T) else "the output is not the transpose"


class SoftmaxWorkload(Workload):
    """Causal. More rows than columns are taken as square matrices, one after another."""

    def __init__(self, problem: Problem, calls: int, device: str = "cuda") -> None:
        super().__init__(problem, calls)
        inputs, queries = _random(self, problem.m, problem.n, device), min(problem.m, problem.n)
        self._sets = [softmax.check_operands(x, _SCALE, causal=False)._replace(queries=queries) for x in inputs]
        self._expected = Expected(softmax_reference(inputs[0], _SCALE, queries), inputs.dtype, typical=0)

    def run(self, config: RowConfig, call: int) -> None:
        softmax.launch(config, self._sets[call % len(self._sets)], pdl=self.problem.chained)

    def fault(self, config: RowConfig) -> str | None:
        out = self._sets[0].out
        poison(out)
        self.run(config, 0)
        return self._expected.fault(out)
