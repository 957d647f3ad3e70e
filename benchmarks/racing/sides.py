"""What each side of a race launches in each mode."""

import functools
import sys
from collections.abc import Callable
from typing import NamedTuple

from racing import peers
from tilebook.kernels.gemm.launch import GemmConfig, launch
from tilebook.kernels.gemm.operands import Launch
from tilebook.kernels.rows.quantize_config import QuantizeConfig
from tilebook.kernels.rows.quantize_kernel import tilebook_quantize
from tilebook.kernels.sizes import ceil_div
from tilebook.kernels.tensors import VECTOR_BYTES
from tilebook.tuner.books.book import Book
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.books.resolve import resolve
from tilebook.tuner.ops import space_of
from tilebook.tuner.ops.gemm.portable import UNTUNED
from tilebook.tuner.ops.gemm.workload import GemmWorkload


class Mode(NamedTuple):
    timing: str
    """Which of the tuner's results runs."""
    pdl: bool
    front: Callable[[GemmWorkload, int], None] | None
    """Launches the kernel in front of a call."""


def _ordinary_quantize(workload: GemmWorkload, call: int) -> None:
    """The same quantiser as an engine would have it: it neither starts early nor lets the GEMM do so."""
    x, values, scales = workload.front[call]
    blocks, (m, k_blocks), config = scales.numel(), scales.shape, QuantizeConfig()
    sizes = blocks, k_blocks, m, x.stride(0) * x.itemsize // VECTOR_BYTES, scales.stride(1)
    grid = (ceil_div(blocks, config.blocks),)
    tilebook_quantize[grid](x, values, scales, *sizes, config.blocks, GATED=False, PDL=False, num_warps=config.warps)


MODES = {
    "layer": Mode("chained", pdl=True, front=GemmWorkload.quantize),
    "ordinary": Mode("plain", pdl=True, front=_ordinary_quantize),
    "plain": Mode("plain", pdl=False, front=None),
}


class Side(NamedTuple):
    workload: GemmWorkload
    mode: Mode
    gemm: peers.Gemm

    def run(self, call: int) -> None:
        if self.mode.front:
            self.mode.front(self.workload, call)
        self.gemm(self.workload.operands[call])

    def fault(self) -> str | None:
        """How the output differs from the reference, or None."""
        self.workload.poison()
        self.run(0)
        return self.workload.verdict()


def tuned_config(problem: Problem, mode: Mode, book: Book) -> GemmConfig:
    problem = problem._replace(timing=mode.timing)
    answer = resolve(problem, [book])
    if answer.source != "measured":
        sys.exit(f"{problem} ({problem.timing}, {problem.num_sms} SMs) is not tuned: see --help")
    config: GemmConfig = space_of(problem).config_type.from_fields(answer.config)
    return config


def checked_sides(workload: GemmWorkload, mode: Mode, config: GemmConfig) -> tuple[Side, Side]:
    """Tilebook's and its peer's. A wrong output ends the run."""
    problem = workload.problem
    how = Launch(problem.num_sms, mode.pdl, constant_weights=mode.pdl)
    ours = Side(workload, mode, functools.partial(launch, config, how=how))
    if problem.space == "triton":
        peer = Side(workload, mode, functools.partial(launch, UNTUNED, how=how))
    else:
        peer = Side(workload, mode, functools.partial(peers.deep_gemm, problem=problem, pdl=mode.pdl))
    for name, side in (config, ours), ("the peer", peer):
        if fault := side.fault():
            sys.exit(f"{problem}, {name}: {fault}")
    return ours, peer
