"""What the timer needs of an op on the GPU: inputs, a launch and a check."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, cast

import torch

from tilebook.kernels.runtime import triton_launch
from tilebook.kernels.runtime.pending import hold_back
from tilebook.kernels.sizes import ceil_div
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.ops import space_of

COLD_BYTES = 200_000_000
"""Four times an H100's L2. Calls that rotate through this many bytes never find their inputs there."""

_ELEMENTS_AT_ONCE = 1 << 26  # bounds the memory that a comparison takes


class Workload(ABC):
    """The inputs of `calls` calls in a row. It is built on the current device."""

    def __init__(self, problem: Problem, calls: int) -> None:
        self.problem, self.calls = problem, calls
        self._tensors: list[Sequence[Any]] = []

    @abstractmethod
    def run(self, config: Any, call: int) -> None:
        """Launches one of the calls, as a server would in the problem's timing mode."""

    @abstractmethod
    def fault(self, config: Any) -> str | None:
        """Runs the config on a poisoned output. Says how that differs from the fp32 reference, or returns None."""

    def alternative(self) -> Callable[[int], object] | None:
        """As `run`, for the alternative that the op names. None if this process cannot run that."""
        return None

    def launch(self, config: Any, grid: tuple[int, int, int], *arguments: torch.Tensor | float) -> None:
        """Starts the `TritonBuild` that the op's space makes of the config. Its first argument is a tensor."""
        build: Any = space_of(self.problem).build(config, self.problem)
        waits = dict(build.constants).get("PDL", False)  # only such a kernel may start before the one in front ends
        triton_launch.run(
            build, grid, cast(torch.Tensor, arguments[0]).device, self.problem.chained and waits, *arguments
        )

    def bind(self, config: Any) -> Callable[[int], None]:
        """Loads the config, and returns `run` for it with the launch worked out once for all calls."""
        return self._bind(self.run, config)

    def _bind(self, launch: Callable[[Any, int], None], config: Any) -> Callable[[int], None]:
        """`launch` starts one kernel. Its calls differ only in their tensors, which are the same for every config."""
        if not self._tensors:
            self._tensors = [hold_back(launch, config, call).tensors for call in range(self.calls)]
        launcher, tensors = hold_back(launch, config, 0).bind(), self._tensors
        return lambda call: launcher(*tensors[call])

    def copies(self, bytes_per_call: int) -> int:
        """How many sets of tensors the calls must rotate through to stay out of L2."""
        return min(self.calls, ceil_div(COLD_BYTES, bytes_per_call))


def mismatch(
    actual: torch.Tensor, expected: torch.Tensor, tolerance: torch.Tensor, rows: torch.Tensor | None = None
) -> str | None:
    """Compares matrices element by element. NaN never passes. `rows` picks those of `actual` that count."""
    wrong, step = 0, ceil_div(_ELEMENTS_AT_ONCE, expected.shape[1])
    for first in range(0, len(expected), step):
        part = slice(first, first + step)
        error = (actual[part] if rows is None else actual[rows[part]]) - expected[part]
        right = error.abs_() <= tolerance[part]
        if not right.all():  # counting goes through a copy in int64
            wrong += int(torch.count_nonzero(~right))
    return f"{wrong:,} of {expected.numel():,} elements differ from the fp32 reference" if wrong else None
