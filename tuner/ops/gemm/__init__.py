"""The records of the GEMMs: three with block scales, the gated one, the row-wise one and the one in bf16.

Here are the spaces of both back ends, the cost models, the wave rule and the routings. Only the workloads load torch.
"""

import functools
from typing import Any

from tilebook.kernels.formats import BF16, FP8_BLOCK, FP8_PER_CHANNEL, WeightFormat
from tilebook.kernels.gemm.kinds import Kind, check_weight_sizes
from tilebook.kernels.sizes import SCALE_BLOCK
from tilebook.tuner.books import grids
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.ops.formats import BF16_GEMM, GATED_GEMM, ROWWISE_GEMM, format_of
from tilebook.tuner.ops.gemm.bf16 import Bf16Space, InvariantBf16Space
from tilebook.tuner.ops.gemm.cost import gemm_bytes
from tilebook.tuner.ops.gemm.gated import GatedSpace
from tilebook.tuner.ops.gemm.hopper import ClassicSpace, FullSpace, InvariantSpace
from tilebook.tuner.ops.gemm.portable import InvariantTritonSpace, TritonSpace
from tilebook.tuner.ops.gemm.routing import expected_load
from tilebook.tuner.ops.gemm.waves import classic_fields, wave_config
from tilebook.tuner.ops.invariance import INVARIANT, INVARIANT_TRITON
from tilebook.tuner.ops.record import Op, Space, Work

_WORKLOADS = "tilebook.tuner.ops.gemm.workload"
_gemm_op = functools.partial(Op, uses_k=True, obeys_cap=True)


def _work(kind: Kind, problem: Problem) -> Work:
    load, n, k = expected_load(kind, problem), problem.n, problem.k
    rows = load.groups * float(load.rows.mean())
    return Work(flops=round(2 * rows * n * k), bytes=round(gemm_bytes(format_of(problem.op), rows, n, k, load.groups)))


def _spaces(kind: Kind, format: WeightFormat) -> dict[str, Space[Any]]:
    full, unsplit = (Bf16Space, InvariantBf16Space) if format == BF16 else (FullSpace, InvariantSpace)
    return {
        "full": full(kind, format),
        **({"classic": ClassicSpace(kind)} if format.blockwise else {}),
        "triton": TritonSpace(kind, format),
        INVARIANT: unsplit(kind, format),
        INVARIANT_TRITON: InvariantTritonSpace(kind, format),
    }


def _block(kind: Kind, grid: grids.Grid) -> Op:
    return _gemm_op(
        name=kind.op,
        dtypes=("fp8",),
        grid=grid,
        spaces=_spaces(kind, FP8_BLOCK),
        check=lambda problem: check_weight_sizes(problem.n, problem.k),
        work=functools.partial(_work, kind),
        workload=f"{_WORKLOADS}:for_tuning",
        grouped=kind is not Kind.DENSE,
        waves=lambda problem: classic_fields(wave_config(kind, problem), problem.k),
    )


def _with_alternative(
    name: str, format: WeightFormat, grid: grids.Grid, workload: str, alternative: str, gated: bool = False
) -> Op:
    return _gemm_op(
        name=name,
        dtypes=(format.activation_dtype,),
        grid=grid,
        spaces={"full": GatedSpace(Kind.DENSE)} if gated else _spaces(Kind.DENSE, format),
        check=lambda problem: check_weight_sizes(problem.n, problem.k, format, gated),
        any_n=SCALE_BLOCK << gated,
        work=functools.partial(_work, Kind.DENSE),
        workload=f"{_WORKLOADS}:{workload}",
        loaded_with=name,
        alternative=alternative,
    )


OPS = (
    _block(Kind.DENSE, grids.TOKENS),
    _block(Kind.CONTIGUOUS, grids.EXPERT_ROWS),
    _block(Kind.MASKED, grids.ROWS_PER_EXPERT),
    _with_alternative(GATED_GEMM, FP8_BLOCK, grids.GATED_TOKENS, "GatedWorkload", "unfused", gated=True),
    _with_alternative(ROWWISE_GEMM, FP8_PER_CHANNEL, grids.TOKENS, "RowwiseWorkload", "vllm"),
    _with_alternative(BF16_GEMM, BF16, grids.BF16_TOKENS, "Bf16Workload", "cublas"),
)
