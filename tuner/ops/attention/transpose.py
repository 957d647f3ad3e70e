"""The space of the transpose."""

from tilebook.kernels import revisions
from tilebook.kernels.attention import transpose_config as transpose
from tilebook.kernels.attention.transpose_config import TransposeConfig
from tilebook.kernels.gpus import Gpu, gpu_named
from tilebook.kernels.runtime.triton_build import TritonBuild
from tilebook.kernels.vectors import whole_vectors
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.ops.record import Space

# A side of 64 is a whole cache line of a 16-bit type.
_SHORTLIST = TransposeConfig(64, 64, 4), TransposeConfig(64, 64, 8), TransposeConfig(128, 64, 8)


class TransposeSpace(Space[TransposeConfig]):
    config_type = TransposeConfig

    @property
    def revision(self) -> str:
        return revisions.TRANSPOSE

    def runs_on(self, gpu: Gpu) -> bool:
        return True

    def fault(self, config: TransposeConfig, problem: Problem) -> str | None:
        return config.fault()

    def baseline(self, problem: Problem) -> TransposeConfig:
        return TransposeConfig()

    def build(self, config: TransposeConfig, problem: Problem) -> TritonBuild:
        aligned = whole_vectors(problem.dtype, problem.n)
        return transpose.transpose_build(config, problem.dtype, aligned, gpu_named(problem.gpu))

    def every_build(self, config: TransposeConfig, problem: Problem) -> list[TritonBuild]:
        gpu = gpu_named(problem.gpu)
        return [transpose.transpose_build(config, problem.dtype, aligned, gpu) for aligned in (True, False)]

    def fallbacks(self, problem: Problem) -> list[TransposeConfig]:
        return [_SHORTLIST[0]]

    def ranked(self, problem: Problem, count: int) -> list[TransposeConfig]:
        return list(_SHORTLIST[:count])
