"""The space of the row-wise quantiser."""

from tilebook.kernels import revisions
from tilebook.kernels.gpus import Gpu, gpu_named
from tilebook.kernels.rows import rowwise_config as quantize
from tilebook.kernels.rows.rowwise_config import BLOCKS, RowQuantizeConfig
from tilebook.kernels.runtime.triton_build import TritonBuild
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.ops.record import Space
from tilebook.tuner.ops.rowwise import has_few_rows

_SPREAD, _WIDE = RowQuantizeConfig(1024, 4), RowQuantizeConfig(8192, 16)


class RowQuantizeSpace(Space[RowQuantizeConfig]):
    config_type = RowQuantizeConfig
    same_bits = True  # a largest value is the same in any order

    def __init__(self, gated: bool) -> None:
        self.gated = gated

    @property
    def revision(self) -> str:
        return revisions.ROWWISE_QUANTIZE

    def runs_on(self, gpu: Gpu) -> bool:
        return gpu.has_fp8

    def fault(self, config: RowQuantizeConfig, problem: Problem) -> str | None:
        return config.fault()

    def baseline(self, problem: Problem) -> RowQuantizeConfig:
        return RowQuantizeConfig()

    def build(self, config: RowQuantizeConfig, problem: Problem) -> TritonBuild:
        return quantize.quantize_build(config, problem.dtype, gpu_named(problem.gpu), self.gated)

    def fallbacks(self, problem: Problem) -> list[RowQuantizeConfig]:
        return [RowQuantizeConfig(), _SPREAD, _WIDE]

    def ranked(self, problem: Problem, count: int) -> list[RowQuantizeConfig]:
        """Few rows finish soonest with one load a thread. Many need several in flight for each."""
        whole = next((block for block in BLOCKS if block >= problem.n), BLOCKS[-1])
        loads = (1, 2, 4) if has_few_rows(problem) else (2, 4, 1)
        if problem.variant_values["static"]:  # no program needs a whole row
            blocks = [(min(_SPREAD.block * each, whole), each) for each in loads]
        else:
            blocks = [(whole, each) for each in loads]
        configs = [RowQuantizeConfig(block, min(max(block // (256 * each), 1), 32)) for block, each in blocks]
        # For a process that has only the fallbacks: the narrowest that needs no second pass.
        fallback = min(self.fallbacks(problem), key=lambda c: (c.block < blocks[0][0], abs(c.block - blocks[0][0])))
        return list(dict.fromkeys([*configs, fallback]))[:count]
