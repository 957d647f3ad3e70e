"""The records of the quantiser and of its form with an MLP's gate, whose n is the output's width.

The space ranks the configs of `kernels.rows.quantize_config`. Only the workload loads torch.
"""

from tilebook.kernels.errors import InputError
from tilebook.kernels.sizes import SCALE_BLOCK
from tilebook.kernels.vectors import ITEM_BYTES
from tilebook.tuner.books import grids
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.ops.quantize.space import QuantizeSpace
from tilebook.tuner.ops.record import Op, Work

GATED = "silu_mul_quantize"


def check_whole_blocks(problem: Problem) -> None:
    if problem.n % SCALE_BLOCK:
        raise InputError("n", f"must be a multiple of {SCALE_BLOCK} to be quantised, not {problem.n}")


def _record(gated: bool) -> Op:
    def work(problem: Problem) -> Work:
        per_block = SCALE_BLOCK * (ITEM_BYTES[problem.dtype] * (1 + gated) + 1) + 4
        return Work(flops=0, bytes=problem.m * problem.n // SCALE_BLOCK * per_block)

    return Op(
        name=GATED if gated else "quantize",
        dtypes=tuple(ITEM_BYTES),
        grid=grids.TOKENS,
        spaces={"triton": QuantizeSpace(gated)},
        check=check_whole_blocks,
        work=work,
        workload="tilebook.tuner.ops.quantize.workload:QuantizeWorkload",
    )


OPS = _record(gated=False), _record(gated=True)
