"""All of the tuner's work on the GPU. It lives in a child process, since a bad kernel takes its process with it."""

import pkgutil
from collections.abc import Sequence

import torch

from tilebook.kernels.config import Config
from tilebook.kernels.errors import InputError
from tilebook.kernels.runtime import driver
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.measure.graphs import Graph, pause, race, warm_up
from tilebook.tuner.measure.workload import Workload
from tilebook.tuner.ops import OPS
from tilebook.tuner.ops.packages import load_packages

# A graph is long enough that its start does not count, and short enough to be captured in a millisecond.
_BURST_US, _MIN_CALLS, _MAX_CALLS = 600, 2, 24
# An H100's rates. They only size the graphs, so any GPU may use them.
_FLOPS_PER_US, _BYTES_PER_US = 1.3e9, 2.5e6
_RAMP_US = 4  # the least that tensor cores idle between two calls, as one drains and the next starts
_SPARE_BYTES = 2 << 30  # what torch's allocator may hold on to from earlier problems


class GpuTimer:
    """Holds the inputs and graphs of the problem that it was last asked about."""

    def __init__(self, device: int) -> None:
        load_packages()
        torch.cuda.init()
        torch.cuda.set_device(device)
        self._workload: Workload | None = None
        self._graphs: dict[Config, Graph] = {}

    def driver(self) -> str:
        return f"CUDA {driver.version()}"

    def check(self, problem: Problem, config: Config) -> str | None:
        """How the config's output is wrong, or None. Raises `InputError` if the problem does not fit the GPU."""
        try:
            return self._workload_of(problem).fault(config)
        except torch.OutOfMemoryError as error:
            self._workload = None
            needed, total = OPS[problem.op].work(problem).bytes, torch.cuda.mem_get_info()[1]
            reason = f"its tensors take {needed:,} bytes and its check up to 8 times that, but the GPU has {total:,}"
            raise InputError("shape", reason) from error

    def time(self, problem: Problem, configs: Sequence[Config], rounds: int) -> list[list[float]]:
        workload = self._workload_of(problem)
        rest_us = _rest_us(problem) * workload.calls
        for config in configs:
            if config not in self._graphs:
                self._graphs[config] = Graph(workload.bind(config), workload.calls)
                pause(rest_us)  # after its first replay, which runs while the next graph is captured
        return race([self._graphs[config] for config in configs], rounds, rest_us)

    def time_alternative(self, problem: Problem, config: Config, rounds: int) -> list[list[float]] | None:
        """The times of a config that has been timed, and those of its op's alternative if that runs here."""
        workload = self._workload_of(problem)
        if (run := workload.alternative()) is None:
            return None
        warm_up(run)
        ours = self._graphs.get(config) or Graph(workload.bind(config), workload.calls)
        return race([ours, Graph(run, workload.calls)], rounds, _rest_us(problem) * workload.calls)

    def _workload_of(self, problem: Problem) -> Workload:
        if self._workload is None or self._workload.problem != problem:
            self._workload = None
            self._graphs.clear()
            if _spare_bytes() > _SPARE_BYTES:
                torch.cuda.empty_cache()
            torch.cuda.manual_seed(0)
            calls = min(max(round(_BURST_US / _floor_us(problem)), _MIN_CALLS), _MAX_CALLS)
            self._workload = pkgutil.resolve_name(OPS[problem.op].workload)(problem, calls)
        return self._workload


def _floor_us(problem: Problem) -> float:
    work = OPS[problem.op].work(problem)
    return max(work.flops / _FLOPS_PER_US, work.bytes / _BYTES_PER_US)


def _rest_us(problem: Problem) -> float:
    """The rest that one call needs. Only tensor cores meet the power cap, and they stay under it at half duty."""
    return max(OPS[problem.op].work(problem).flops / _FLOPS_PER_US - _RAMP_US, 0)


def _spare_bytes() -> int:
    stats = torch.cuda.memory_stats_as_nested_dict()  # `memory_reserved` and its kin each flatten and sort all this
    return int(stats["reserved_bytes"]["all"]["current"] - stats["allocated_bytes"]["all"]["current"])
