"""The records of the row-wise GEMM, of its quantiser, and of that behind an MLP's gate, whose n is the output's width.

The GEMM's spaces build on those of `gemm`. Only the workloads load torch.
"""

from tilebook.kernels.formats import FP8_PER_CHANNEL
from tilebook.kernels.gemm.rowwise_builds import check_depth, check_sizes
from tilebook.kernels.rows.config import check_width
from tilebook.kernels.vectors import ITEM_BYTES
from tilebook.tuner.books import grids
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.books.variants import VariantField
from tilebook.tuner.ops.formats import LINEAR_OPS, WEIGHT_FORMATS
from tilebook.tuner.ops.gemm.cost import gemm_bytes
from tilebook.tuner.ops.gemm_rowwise import spaces
from tilebook.tuner.ops.invariance import INVARIANT, INVARIANT_TRITON
from tilebook.tuner.ops.record import Op, Work

GEMM, QUANTIZE, GATED = LINEAR_OPS[FP8_PER_CHANNEL]

_WORKLOADS = "tilebook.tuner.ops.gemm_rowwise.workloads"


def _gemm_work(problem: Problem) -> Work:
    m, n, k = problem.m, problem.n, problem.k
    return Work(flops=2 * m * n * k, bytes=round(gemm_bytes(WEIGHT_FORMATS[GEMM], m, n, k)))


def _quantizer(gated: bool) -> Op:
    def check(problem: Problem) -> None:
        check_depth("n", problem.n)
        check_width("n", problem.n)

    def work(problem: Problem) -> Work:
        return Work(flops=0, bytes=problem.m * problem.n * ((ITEM_BYTES[problem.dtype] << gated) + 1))

    return Op(
        name=GATED if gated else QUANTIZE,
        dtypes=tuple(ITEM_BYTES),
        grid=grids.TOKENS,
        spaces={"triton": spaces.RowQuantizeSpace(gated)},
        check=check,
        work=work,
        workload=f"{_WORKLOADS}:RowQuantizeWorkload",
        variant={"static": VariantField(0, 1, default=0)},
        loaded_with=GEMM,
    )


OPS = (
    Op(
        name=GEMM,
        dtypes=("fp8",),
        grid=grids.TOKENS,
        spaces={
            "full": spaces.RowwiseHopperSpace(),
            "triton": spaces.RowwiseTritonSpace(),
            INVARIANT: spaces.InvariantRowwiseSpace(),
            INVARIANT_TRITON: spaces.InvariantRowwiseTritonSpace(),
        },
        check=lambda problem: check_sizes(problem.n, problem.k),
        work=_gemm_work,
        workload=f"{_WORKLOADS}:RowwiseWorkload",
        uses_k=True,
        obeys_cap=True,
        loaded_with=GEMM,
    ),
    _quantizer(gated=False),
    _quantizer(gated=True),
)
