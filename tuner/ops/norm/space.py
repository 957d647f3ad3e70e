"""The spaces of the norms."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

from tilebook.kernels import revisions
from tilebook.kernels.gpus import Gpu, gpu_named
from tilebook.kernels.rows import norm_config as norm
from tilebook.kernels.rows.config import MAX_HELD, RowConfig, untuned
from tilebook.kernels.rows.norm_config import NormConfig
from tilebook.kernels.rows.norm_forms import Form
from tilebook.kernels.runtime.triton_build import TritonBuild
from tilebook.kernels.sizes import SCALE_BLOCK
from tilebook.kernels.vectors import ITEM_BYTES, whole_vectors
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.ops import rowwise
from tilebook.tuner.ops.invariance import Invariant
from tilebook.tuner.ops.record import ALL, Space

_SPARE_REGISTERS = 28  # a thread's, for addresses and sums

# The invariant space gives a row the first of these that holds it in one piece, or else the loop.
_ONE_PIECE = RowConfig(256, 4, 4), RowConfig(1024, 2), RowConfig(2048, 4), RowConfig(4096, 8), RowConfig(8192, 16)
_LOOP = rowwise.LOOPS[0]


class NormSpace(Space[NormConfig]):
    config_type = NormConfig

    def __init__(self, form: Form) -> None:
        self.form = form
        self._least_block = SCALE_BLOCK if form.quantize else 1

    @property
    def revision(self) -> str:
        return revisions.NORM

    def runs_on(self, gpu: Gpu) -> bool:
        return gpu.has_fp8 or not self.form.quantize

    def fault(self, config: NormConfig, problem: Problem) -> str | None:
        return config.fault_in(self.form, problem.n)

    def baseline(self, problem: Problem) -> NormConfig:
        return NormConfig(**untuned(problem.n).fields())

    def build(self, config: NormConfig, problem: Problem) -> TritonBuild:
        n, dtype, gpu = problem.n, problem.dtype, gpu_named(problem.gpu)
        return norm.norm_build(self.form, config, config.pieces(n), dtype, dtype, whole_vectors(dtype, n), gpu)

    def usual_builds(self, config: NormConfig, problem: Problem) -> list[TritonBuild]:
        return self._builds(config, problem, whole_vectors(problem.dtype, problem.n))

    def every_build(self, config: NormConfig, problem: Problem) -> list[TritonBuild]:
        return self._builds(config, problem, True) + self._builds(config, problem, False)

    def fallbacks(self, problem: Problem) -> list[NormConfig]:
        return [NormConfig(**shape.fields()) for shape in rowwise.FALLBACKS]

    def best_of(self, configs: Sequence[NormConfig], problem: Problem) -> NormConfig:
        return super().best_of([rowwise.least_wasteful(configs, problem.n), *configs], problem)

    def ranked(self, problem: Problem, count: int) -> list[NormConfig]:
        shapes = rowwise.likely(problem, self._least_block)
        if rowwise.has_few_rows(problem):
            # Early weights save a trip to L2, but on a wide row they also keep the row itself waiting.
            configs = [self._vary(shape, problem, early=True) for shape in shapes]
            configs.append(self._vary(shapes[0], problem, early=False))
        else:
            # Other programs hide the wait for weights, so they come early only where registers are to spare.
            configs = [self._vary(shape, problem, early=shape.per_thread(problem.n) <= 16) for shape in shapes]
            configs += [replace(config, evict=True) for config in configs[:2]]
            configs.append(self._vary(shapes[0], problem, early=not configs[0].early))
        return list(dict.fromkeys(configs))[:count]

    def pool(self, problem: Problem) -> list[NormConfig]:
        """Every config that `ranked` could have drawn, for judging what it leaves out."""
        n, least = problem.n, self._least_block
        shapes = *rowwise.one_row(n, least), *rowwise.several_rows(n, least), *rowwise.LOOPS * (n > MAX_HELD // 8)
        flags = False, True
        configs = (replace(self._vary(s, problem, early), evict=e) for s, early, e in product(shapes, flags, flags))
        return list(dict.fromkeys(configs))

    def _builds(self, config: NormConfig, problem: Problem, aligned: bool) -> list[TritonBuild]:
        """One for each type that weight and bias may have."""
        pieces, dtype, gpu = config.pieces(problem.n), problem.dtype, gpu_named(problem.gpu)
        weight_dtypes = dict.fromkeys((dtype, "fp32"))
        return [norm.norm_build(self.form, config, pieces, dtype, each, aligned, gpu) for each in weight_dtypes]

    def _vary(self, shape: RowConfig, problem: Problem, early: bool) -> NormConfig:
        """The shape with early weights if they are asked for and would not spill."""
        per_element = 1 + (1 + self.form.centered) * ITEM_BYTES[problem.dtype] / 4
        fits = shape.per_thread(problem.n) * per_element + _SPARE_REGISTERS <= min(2048 // shape.warps, 168)
        return NormConfig(**shape.fields(), early=early and fits and not shape.loop)


class InvariantNormSpace(Invariant[NormConfig], NormSpace):
    """The threads that share a row set the order of its sum. So its width chooses them, and only the loads vary."""

    within = "triton"

    def order_mismatch(self, config: NormConfig, problem: Problem) -> str | None:
        own = self.baseline(problem)
        is_own = replace(config, early=False, evict=False) == own
        return None if is_own else f"for rows of {problem.n:,}, only early and evict may differ from {own}"

    def baseline(self, problem: Problem) -> NormConfig:
        return NormConfig(**next((shape for shape in _ONE_PIECE if shape.block >= problem.n), _LOOP).fields())

    def fallbacks(self, problem: Problem) -> list[NormConfig]:
        """No config is legal for every width, so the first is that of the problem's."""
        every = (NormConfig(**shape.fields()) for shape in (*_ONE_PIECE, _LOOP))
        return list(dict.fromkeys([self.baseline(problem), *every]))

    def best_of(self, configs: Sequence[NormConfig], problem: Problem) -> NormConfig:
        return min(configs, key=self.ranked(problem, ALL).index)

    def ranked(self, problem: Problem, count: int) -> list[NormConfig]:
        own, few = self.baseline(problem), rowwise.has_few_rows(problem)
        configs = (replace(own, early=early, evict=evict) for evict in (False, True) for early in (few, not few))
        return [config for config in configs if not self.fault(config, problem)][:count]
