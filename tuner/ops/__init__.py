"""The ops that can be tuned, by name.

Each has a record, with its spaces of configs and its workload, and a folder. They use `kernels`, and know neither the
search nor plans. A record loads no torch, so it only names its workload.
"""

from typing import Any

from tilebook.kernels.errors import InputError
from tilebook.tuner.books.grids import bucket
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.ops import attention, experts, gemm, rows
from tilebook.tuner.ops.attention import rope
from tilebook.tuner.ops.record import Op, Space

OPS: dict[str, Op] = {op.name: op for op in (*gemm.OPS, *experts.OPS, *rows.OPS, *attention.OPS, rope.OP)}
"""Those whose code this process has. `packages.load_packages` adds those of other packages."""
OUTLINED: dict[str, Op] = {}
"""Those that workers have described: enough to make keys and to queue jobs."""


def op_named(name: str) -> Op:
    if op := OPS.get(name) or OUTLINED.get(name):
        return op
    raise InputError("op", f"{name[:80]!r} is not one of {', '.join(OPS | OUTLINED)}")


def space_of(problem: Problem) -> Space[Any]:
    return (OPS.get(problem.op) or OUTLINED[problem.op]).spaces[problem.space]


def revision_for(problem: Problem) -> str | None:
    """That of the problem's kernel here or on the workers. None for one that only its own process knows."""
    op = OPS.get(problem.op) or OUTLINED.get(problem.op)
    return op.spaces[problem.space].revision if op and problem.space in op.spaces else None


def bucket_of(problem: Problem) -> Problem:
    """The problem at the m of its op's grid that it rounds up to. Misses are counted under that."""
    op = problem.op
    if (record := OPS.get(op) or OUTLINED.get(op)) is None:
        return problem
    return Problem._make((op, bucket(record.grid, problem.m), *problem[2:]))  # half the time of `_replace`
