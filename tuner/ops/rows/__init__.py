"""The records of the steps between GEMMs: norms, gates and quantisers. A key's n is the width of the step's result.

A public step is an op of its own name. The others, which only engines run, are variants of `fused_rmsnorm` and
`gate`. `divisions` has the ways to divide a row that the spaces draw from. Only the workload loads torch.
"""

from typing import Any

from tilebook.kernels import revisions
from tilebook.kernels.errors import InputError
from tilebook.kernels.formats import FP8_PER_CHANNEL
from tilebook.kernels.rows.config import check_width
from tilebook.kernels.rows.steps import BLOCK, NORMS, STEPS
from tilebook.kernels.sizes import SCALE_BLOCK
from tilebook.kernels.vectors import ITEM_BYTES
from tilebook.tuner.books import grids
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.ops.formats import LINEAR_OPS
from tilebook.tuner.ops.invariance import INVARIANT
from tilebook.tuner.ops.record import Op, Space, Work
from tilebook.tuner.ops.rows import spaces
from tilebook.tuner.ops.rows.keys import FUSED_NORM, GATE, VARIANTS, step_of


def _check(problem: Problem) -> None:
    if (step := step_of(problem)) != STEPS.get(step.name):
        raise InputError("variant", f"there is no kernel for {step.name}")
    if step.kernel != "quantize":
        check_width("n", problem.n)
    if problem.n % step.width_multiple:
        raise InputError("n", f"must be a multiple of {step.width_multiple} for {step.name}, not {problem.n}")


def _work(problem: Problem) -> Work:
    step, item = step_of(problem), ITEM_BYTES[problem.dtype]
    floats = 1 + 2 * step.add + bool(step.gate) + step.writes_float
    per_element = item * floats + bool(step.quantize) + (step.quantize == BLOCK) * 4 / SCALE_BLOCK
    weights = (step.kernel == "norm") + step.centered
    return Work(flops=0, bytes=round(problem.n * (problem.m * per_element + item * weights)))


def _record(name: str, space: Space[Any], invariant: Space[Any] | None = None, loaded_with: str | None = None) -> Op:
    is_public = name in STEPS
    return Op(
        name=name,
        dtypes=tuple(ITEM_BYTES) if is_public else ("bf16",),
        grid=grids.TOKENS if is_public else grids.OCTAVES,
        spaces={"triton": space} | ({INVARIANT: invariant} if invariant else {}),
        check=_check,
        work=_work,
        workload="tilebook.tuner.ops.rows.workload:StepWorkload",
        variant=VARIANTS.get(name, {}),
        loaded_with=loaded_with if is_public else name,
    )


def _norm_record(name: str) -> Op:
    revision, needs_fp8 = revisions.NORM, bool(NORMS[name].quantize)
    return _record(name, spaces.NormSpace(revision, needs_fp8), spaces.InvariantNormSpace(revision, needs_fp8))


_ROWWISE = LINEAR_OPS[FP8_PER_CHANNEL]

OPS = (
    *map(_norm_record, NORMS),
    *(_record(name, spaces.BlockSpace(revisions.QUANTIZE)) for name in ("quantize", "silu_mul_quantize")),
    *(
        _record(name, spaces.RowQuantizeSpace(revisions.ROWWISE_QUANTIZE), loaded_with=_ROWWISE.gemm)
        for name in (_ROWWISE.quantize, _ROWWISE.silu_mul_quantize)
    ),
    _record(FUSED_NORM, spaces.FusedNormSpace(revisions.FUSED_NORM), spaces.InvariantNormSpace(revisions.FUSED_NORM)),
    _record(GATE, spaces.GateSpace(revisions.GATE), spaces.InvariantGateSpace(revisions.GATE)),
)
