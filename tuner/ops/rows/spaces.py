"""The spaces of the norms, the gates and the quantisers."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import TypeVar

from tilebook.kernels.gpus import Gpu, gpu_named
from tilebook.kernels.rows.builds import step_build
from tilebook.kernels.rows.config import (
    MAX_HELD,
    ROWWISE_BLOCKS,
    NormConfig,
    RowConfig,
    RowQuantizeConfig,
    unsupported_config_reason,
    untuned,
)
from tilebook.kernels.rows.quantize_config import QuantizeConfig
from tilebook.kernels.rows.steps import BLOCK, STATIC
from tilebook.kernels.runtime.triton_build import TritonBuild
from tilebook.kernels.sizes import SCALE_BLOCK
from tilebook.kernels.vectors import ITEM_BYTES, whole_vectors
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.ops.invariance import Invariant, OneConfig
from tilebook.tuner.ops.record import ALL, Space
from tilebook.tuner.ops.rows import divisions
from tilebook.tuner.ops.rows.keys import FUSED_NORM, step_of

C = TypeVar("C", NormConfig, QuantizeConfig, RowQuantizeConfig)

_SPARE_REGISTERS = 28  # a thread's, for addresses and sums

# The invariant space gives a row the first of these that holds it in one piece, or else the loop.
_ONE_PIECE = RowConfig(256, 4, 4), RowConfig(1024, 2), RowConfig(2048, 4), RowConfig(4096, 8), RowConfig(8192, 16)
_LOOP = divisions.LOOPS[0]

# Few blocks finish soonest when they are spread thinly. Many need several loads in flight for each thread, and
# programs large enough that the rate of their launches is no limit.
_FOR_FEW = QuantizeConfig(8, 4), QuantizeConfig(2, 1), QuantizeConfig(16, 4)
_FOR_MANY = QuantizeConfig(32, 4), QuantizeConfig(16, 4), QuantizeConfig(32, 8), QuantizeConfig(64, 8)
_FEW_PER_SM = 64

_SPREAD, _WIDE = RowQuantizeConfig(1024, 4), RowQuantizeConfig(8192, 16)


class StepSpace(Space[C]):
    def __init__(self, revision: str, needs_fp8: bool = True) -> None:
        self._revision, self._needs_fp8 = revision, needs_fp8

    @property
    def revision(self) -> str:
        return self._revision

    def runs_on(self, gpu: Gpu) -> bool:
        return gpu.has_fp8 or not self._needs_fp8

    def fault(self, config: C, problem: Problem) -> str | None:
        return unsupported_config_reason(config, step_of(problem), problem.n)

    def build(self, config: C, problem: Problem) -> TritonBuild:
        n, dtype = problem.n, problem.dtype
        return step_build(step_of(problem), config, n, dtype, gpu_named(problem.gpu), dtype, whole_vectors(dtype, n))


class NormSpace(StepSpace[NormConfig]):
    config_type = NormConfig

    def baseline(self, problem: Problem) -> NormConfig:
        return NormConfig(**untuned(problem.n).fields())

    def usual_builds(self, config: NormConfig, problem: Problem) -> list[TritonBuild]:
        return self._builds(config, problem, whole_vectors(problem.dtype, problem.n))

    def every_build(self, config: NormConfig, problem: Problem) -> list[TritonBuild]:
        return self._builds(config, problem, True) + self._builds(config, problem, False)

    def fallbacks(self, problem: Problem) -> list[NormConfig]:
        return [NormConfig(**shape.fields()) for shape in divisions.FALLBACKS]

    def best_of(self, configs: Sequence[NormConfig], problem: Problem) -> NormConfig:
        return super().best_of([divisions.least_wasteful(configs, problem.n), *configs], problem)

    def ranked(self, problem: Problem, count: int) -> list[NormConfig]:
        shapes = divisions.likely(problem, _least_block(problem))
        if divisions.has_few_rows(problem):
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
        n, least = problem.n, _least_block(problem)
        shapes = *divisions.one_row(n, least), *divisions.several_rows(n, least), *divisions.LOOPS * (n > MAX_HELD // 8)
        flags = False, True
        configs = (replace(self._vary(s, problem, early), evict=e) for s, early, e in product(shapes, flags, flags))
        return list(dict.fromkeys(configs))

    def _builds(self, config: NormConfig, problem: Problem, aligned: bool) -> list[TritonBuild]:
        """One for each type that weight and bias may have."""
        step, dtype, gpu = step_of(problem), problem.dtype, gpu_named(problem.gpu)
        weight_dtypes = [dtype] if problem.op == FUSED_NORM else dict.fromkeys((dtype, "fp32"))
        return [step_build(step, config, problem.n, dtype, gpu, each, aligned) for each in weight_dtypes]

    def _vary(self, shape: RowConfig, problem: Problem, early: bool) -> NormConfig:
        """The shape with early weights if they are asked for and would not spill."""
        per_element = 1 + (1 + step_of(problem).centered) * ITEM_BYTES[problem.dtype] / 4
        fits = shape.per_thread(problem.n) * per_element + _SPARE_REGISTERS <= min(2048 // shape.warps, 168)
        return NormConfig(**shape.fields(), early=early and fits and not shape.loop)


class FusedNormSpace(NormSpace):
    """Its early weights are read while the kernel in front runs, so they pay at any m."""

    def baseline(self, problem: Problem) -> NormConfig:
        return self.ranked(problem._replace(m=1), 1)[0]

    def fallbacks(self, problem: Problem) -> list[NormConfig]:
        """A graph may hold a variant that was not foreseen, and a loop would slow it."""
        return [self.baseline(problem)]

    def best_of(self, configs: Sequence[NormConfig], problem: Problem) -> NormConfig:
        return Space.best_of(self, configs, problem)

    def ranked(self, problem: Problem, count: int) -> list[NormConfig]:
        n, few = problem.n, divisions.has_few_rows(problem)
        shapes = [each for each in divisions.one_row(n, _least_block(problem)) if each.per_thread(n) <= 32]
        # More than 8 warps spend longer on their barriers. They pay when each SM has a row or two to write in fp8.
        fills_sms = not few and problem.m <= 2 * gpu_named(problem.gpu).num_sms
        warps = 32 if fills_sms and step_of(problem).quantize in (BLOCK, STATIC) else 8
        shapes.sort(key=lambda shape: abs(shape.warps - warps))
        early = [self._vary(shape, problem, early=True) for shape in shapes[:3]]
        usual = [] if few and early else super().ranked(problem, 1)  # narrow rows then share a program
        return list(dict.fromkeys(early + usual if n > 1024 else usual + early))[:count]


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
        own, few = self.baseline(problem), divisions.has_few_rows(problem)
        configs = (replace(own, early=early, evict=evict) for evict in (False, True) for early in (few, not few))
        return [config for config in configs if not self.fault(config, problem)][:count]


class BlockSpace(StepSpace[QuantizeConfig]):
    config_type = QuantizeConfig
    same_bits = True  # a largest value is the same in any order

    def baseline(self, problem: Problem) -> QuantizeConfig:
        return QuantizeConfig()

    def fallbacks(self, problem: Problem) -> list[QuantizeConfig]:
        return [_FOR_FEW[0], _FOR_MANY[0]]

    def ranked(self, problem: Problem, count: int) -> list[QuantizeConfig]:
        few = problem.m * problem.n // SCALE_BLOCK <= _FEW_PER_SM * gpu_named(problem.gpu).num_sms
        return list((_FOR_FEW if few else _FOR_MANY)[:count])


class GateSpace(BlockSpace):
    same_bits = False  # the layout sets the order of a head's sum of squares

    def fallbacks(self, problem: Problem) -> list[QuantizeConfig]:
        return [_FOR_FEW[0]]

    def ranked(self, problem: Problem, count: int) -> list[QuantizeConfig]:
        """It is seldom faster with more than one load of each input for a thread."""
        few = super().ranked(problem, 1)[0] == _FOR_FEW[0]
        return [_FOR_FEW[0], _FOR_FEW[1] if few else _FOR_MANY[0]][:count]


class InvariantGateSpace(OneConfig[QuantizeConfig], GateSpace):
    pass


class RowQuantizeSpace(StepSpace[RowQuantizeConfig]):
    config_type = RowQuantizeConfig
    same_bits = True  # a largest value is the same in any order

    def baseline(self, problem: Problem) -> RowQuantizeConfig:
        return RowQuantizeConfig()

    def fallbacks(self, problem: Problem) -> list[RowQuantizeConfig]:
        return [RowQuantizeConfig(), _SPREAD, _WIDE]

    def ranked(self, problem: Problem, count: int) -> list[RowQuantizeConfig]:
        """Few rows finish soonest with one load a thread. Many need several in flight for each."""
        whole = next((block for block in ROWWISE_BLOCKS if block >= problem.n), ROWWISE_BLOCKS[-1])
        loads = (1, 2, 4) if divisions.has_few_rows(problem) else (2, 4, 1)
        if problem.variant_values["static"]:  # no program needs a whole row
            blocks = [(min(_SPREAD.block * each, whole), each) for each in loads]
        else:
            blocks = [(whole, each) for each in loads]
        configs = [RowQuantizeConfig(block, min(max(block // (256 * each), 1), 32)) for block, each in blocks]
        # For a process that has only the fallbacks: the narrowest that needs no second pass.
        fallback = min(self.fallbacks(problem), key=lambda c: (c.block < blocks[0][0], abs(c.block - blocks[0][0])))
        return list(dict.fromkeys([*configs, fallback]))[:count]


def _least_block(problem: Problem) -> int:
    return SCALE_BLOCK if step_of(problem).quantize == BLOCK else 1
