"""The ops that can be tuned, by name.

Each has a record, with its spaces of configs and its workload, and a folder. They use `kernels`, and know neither the
search nor plans. A record loads no torch, so it only names its workload.
"""

from typing import Any

from tilebook.kernels.errors import InputError
from tilebook.tuner.books.grids import bucket
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.ops import attention, experts, gemm, gemm_rowwise, norm, quantize
from tilebook.tuner.ops.record import Op, Space

OPS: dict[str, Op] = {
    op.name: op for op in (*gemm.OPS, *experts.OPS, *norm.OPS, *quantize.OPS, *attention.OPS, *gemm_rowwise.OPS)
}


def op_named(name: str) -> Op:
    if name not in OPS:
        raise InputError("op", f"{name[:80]!r} is not one of {', '.join(OPS)}")
    return OPS[name]


def space_of(problem: Problem) -> Space[Any]:
    return OPS[problem.op].spaces[problem.space]


def bucket_of(problem: Problem) -> Problem:
    """The problem at the m of its op's grid that it rounds up to. Misses are counted under that."""
    op = problem.op
    return Problem._make((op, bucket(OPS[op].grid, problem.m), *problem[2:]))  # half the time of `_replace`
