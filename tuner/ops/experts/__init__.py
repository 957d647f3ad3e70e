"""The record of the expert layer: m tokens of k values, on this GPU's `groups` experts of width n.

Here are the spaces of both back ends and the load that they expect. Only the workload and the routings load torch.
"""

from tilebook.kernels.errors import InputError
from tilebook.kernels.experts.sizes import check_side
from tilebook.tuner.books import grids
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.books.variants import VariantField, variant_of
from tilebook.tuner.ops.experts.hopper import HopperSpace, InvariantSpace
from tilebook.tuner.ops.experts.load import expected_load
from tilebook.tuner.ops.experts.portable import InvariantTritonSpace, TritonSpace
from tilebook.tuner.ops.formats import WEIGHT_FORMATS
from tilebook.tuner.ops.invariance import INVARIANT, INVARIANT_TRITON
from tilebook.tuner.ops.record import Op, Work

EXPERTS = "experts"
_MAX_TOP_K, _MAX_TOTAL = 4096, 1 << 16


def experts_variant(top_k: int, total: int) -> str:
    """`total` counts the experts on all GPUs. Past what a key can hold, the best config has long settled."""
    return variant_of(top_k=min(top_k, _MAX_TOP_K), total=min(total, _MAX_TOTAL))


def _check(problem: Problem) -> None:
    check_side("n", problem.n)
    check_side("k", problem.k)
    if (total := problem.variant_values["total"]) < problem.groups:
        raise InputError("variant", f"total counts the experts on all GPUs: {problem.groups} or more, not {total}")


def _work(problem: Problem) -> Work:
    load, weights = expected_load(problem), 3 * problem.n * problem.k
    read = load.experts * weights * WEIGHT_FORMATS[EXPERTS].weight_bytes
    return Work(flops=round(2 * load.slots * weights), bytes=round(read) + 4 * problem.m * problem.k)


OPS = (
    Op(
        name=EXPERTS,
        dtypes=("fp8",),
        grid=grids.EXPERT_TOKENS,
        spaces={
            "full": HopperSpace(),
            "triton": TritonSpace(),
            INVARIANT: InvariantSpace(),
            INVARIANT_TRITON: InvariantTritonSpace(),
        },
        check=_check,
        work=_work,
        workload="tilebook.tuner.ops.experts.workload:ExpertsWorkload",
        uses_k=True,
        grouped=True,
        obeys_cap=True,
        variant={"top_k": VariantField(1, _MAX_TOP_K), "total": VariantField(1, _MAX_TOTAL)},
    ),
)
