"""The records of the row-wise quantiser, and of that behind an MLP's gate, whose n is the output's width."""

from tilebook.kernels.errors import InputError
from tilebook.kernels.formats import FP8_PER_CHANNEL
from tilebook.kernels.rows.config import check_width
from tilebook.kernels.vectors import ITEM_BYTES
from tilebook.tuner.books import grids
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.books.variants import VariantField
from tilebook.tuner.ops.formats import LINEAR_OPS
from tilebook.tuner.ops.gemm_rowwise import spaces
from tilebook.tuner.ops.record import Op, Work

GEMM, QUANTIZE, GATED = LINEAR_OPS[FP8_PER_CHANNEL]

_WORKLOADS = "tilebook.tuner.ops.gemm_rowwise.workloads"


def _quantizer(gated: bool) -> Op:
    def check(problem: Problem) -> None:
        if problem.n % (multiple := FP8_PER_CHANNEL.k_multiple):
            raise InputError("n", f"must be a multiple of {multiple}, so that rows start on 16 bytes, not {problem.n}")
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


OPS = _quantizer(gated=False), _quantizer(gated=True)
