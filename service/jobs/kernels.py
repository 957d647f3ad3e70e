"""The kernels that a task needs and that a worker has, each with its revision."""

from collections.abc import Iterable, Mapping

from tilebook.tuner.books.problem import Problem
from tilebook.tuner.ops import OPS, OUTLINED, space_of
from tilebook.tuner.ops.record import Op

Kernels = Mapping[str, str]
"""Revisions by the name of a kernel, which is its op and space."""


def kernel_of(problem: Problem) -> str:
    return f"{problem.op} {problem.space}"


def op_of(kernel: str) -> str:
    return kernel.partition(" ")[0]


def own_kernels() -> Kernels:
    return _kernels_of(OPS)


def known_kernels() -> Kernels:
    """Those that a new task can need: also the ones that only workers have."""
    return _kernels_of(OUTLINED | OPS)


def _kernels_of(ops: Mapping[str, Op]) -> Kernels:
    return {f"{op.name} {name}": space.revision for op in ops.values() for name, space in op.spaces.items()}


def needed_for(problems: Iterable[Problem]) -> Kernels:
    return {kernel_of(problem): space_of(problem).revision for problem in problems}


def lacking(needs: Kernels, has: Kernels) -> list[str]:
    """The needed kernels that are missing, or there at another revision."""
    return [kernel for kernel, revision in needs.items() if has.get(kernel) != revision]
