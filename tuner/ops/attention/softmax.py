"""The space of the softmax."""

from collections.abc import Sequence

from tilebook.kernels import revisions
from tilebook.kernels.attention import softmax_config as softmax
from tilebook.kernels.gpus import Gpu, gpu_named
from tilebook.kernels.rows.config import RowConfig, untuned
from tilebook.kernels.runtime.triton_build import TritonBuild
from tilebook.kernels.vectors import whole_vectors
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.ops.record import Space
from tilebook.tuner.ops.rows import divisions


class SoftmaxSpace(Space[RowConfig]):
    config_type = RowConfig

    @property
    def revision(self) -> str:
        return revisions.SOFTMAX

    def runs_on(self, gpu: Gpu) -> bool:
        return True

    def fault(self, config: RowConfig, problem: Problem) -> str | None:
        return config.unsupported_reason(problem.n)

    def baseline(self, problem: Problem) -> RowConfig:
        return untuned(problem.n)

    def build(self, config: RowConfig, problem: Problem) -> TritonBuild:
        n, dtype = problem.n, problem.dtype
        return softmax.softmax_build(config, config.pieces(n), dtype, whole_vectors(dtype, n), gpu_named(problem.gpu))

    def every_build(self, config: RowConfig, problem: Problem) -> list[TritonBuild]:
        pieces, gpu = config.pieces(problem.n), gpu_named(problem.gpu)
        return [softmax.softmax_build(config, pieces, problem.dtype, aligned, gpu) for aligned in (True, False)]

    def fallbacks(self, problem: Problem) -> Sequence[RowConfig]:
        return divisions.FALLBACKS

    def best_of(self, configs: Sequence[RowConfig], problem: Problem) -> RowConfig:
        return super().best_of([divisions.least_wasteful(configs, problem.n), *configs], problem)

    def ranked(self, problem: Problem, count: int) -> list[RowConfig]:
        return divisions.likely(problem)[:count]
