"""The records of LayerNorm, RMSNorm and their fused forms.

The spaces rank the configs of `kernels.rows.norm_config`. Only the workload loads torch.
"""

from tilebook.kernels.rows.config import check_width
from tilebook.kernels.rows.norm_forms import FORMS, Form
from tilebook.kernels.sizes import SCALE_BLOCK
from tilebook.kernels.vectors import ITEM_BYTES
from tilebook.tuner.books import grids
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.ops.invariance import INVARIANT
from tilebook.tuner.ops.norm.space import InvariantNormSpace, NormSpace
from tilebook.tuner.ops.quantize import check_whole_blocks
from tilebook.tuner.ops.record import Op, Work


def _record(form: Form) -> Op:
    def check(problem: Problem) -> None:
        check_width("n", problem.n)
        if form.quantize:
            check_whole_blocks(problem)

    def work(problem: Problem) -> Work:
        item = ITEM_BYTES[problem.dtype]
        per_element = item * (1 + 2 * form.add) + (1 + 4 / SCALE_BLOCK if form.quantize else item)
        return Work(flops=0, bytes=round(problem.n * (problem.m * per_element + item * (1 + form.centered))))

    return Op(
        name=form.op,
        dtypes=tuple(ITEM_BYTES),
        grid=grids.TOKENS,
        spaces={"triton": NormSpace(form), INVARIANT: InvariantNormSpace(form)},
        check=check,
        work=work,
        workload="tilebook.tuner.ops.norm.workload:NormWorkload",
    )


OPS = tuple(map(_record, FORMS.values()))
