"""The records of decode attention, and of the three stages of an unfused attention layer.

Each has a module for its space. Only the workloads and the comparison of whole layers load torch.
"""

from tilebook.kernels.rows.config import check_width
from tilebook.kernels.vectors import ITEM_BYTES
from tilebook.tuner.books import grids
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.ops.attention import decode
from tilebook.tuner.ops.attention.matmul import MatmulSpace
from tilebook.tuner.ops.attention.softmax import SoftmaxSpace
from tilebook.tuner.ops.attention.transpose import TransposeSpace
from tilebook.tuner.ops.record import Op, Work

_DTYPES = ("fp16", "bf16", "fp32")


def _matmul_work(problem: Problem) -> Work:
    m, n, k = problem.m, problem.n, problem.k
    return Work(flops=2 * m * n * k, bytes=2 * (m * k + k * n + m * n))


def _softmax_work(problem: Problem) -> Work:
    """It is timed with the causal mask, and does not read what that hides."""
    read = problem.n - (min(problem.m, problem.n) - 1) / 2
    return Work(flops=0, bytes=round(ITEM_BYTES[problem.dtype] * problem.m * (read + problem.n)))


OPS = (
    Op(
        name="matmul_fp16",
        dtypes=("fp16",),
        grid=grids.TOKENS,
        spaces={"triton": MatmulSpace()},
        check=lambda problem: None,
        work=_matmul_work,
        workload="tilebook.tuner.ops.attention.workloads:MatmulWorkload",
        uses_k=True,
    ),
    Op(
        name="transpose",
        dtypes=_DTYPES,
        grid=grids.TOKENS,
        spaces={"triton": TransposeSpace()},
        check=lambda problem: None,
        work=lambda problem: Work(flops=0, bytes=2 * ITEM_BYTES[problem.dtype] * problem.m * problem.n),
        workload="tilebook.tuner.ops.attention.workloads:TransposeWorkload",
    ),
    Op(
        name="softmax",
        dtypes=_DTYPES,
        grid=grids.TOKENS,
        spaces={"triton": SoftmaxSpace()},
        check=lambda problem: check_width("n", problem.n),
        work=_softmax_work,
        workload="tilebook.tuner.ops.attention.workloads:SoftmaxWorkload",
    ),
    decode.OP,
)
