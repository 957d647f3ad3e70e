"""The records of the three fp8 GEMMs.

Here are the spaces of both back ends, the cost model, the wave rule and the routings. Only the workload loads torch.
"""

from tilebook.kernels.gemm.kinds import Kind, check_weight_sizes
from tilebook.tuner.books import grids
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.ops.formats import WEIGHT_FORMATS
from tilebook.tuner.ops.gemm.cost import gemm_bytes
from tilebook.tuner.ops.gemm.hopper import ClassicSpace, FullSpace, InvariantSpace
from tilebook.tuner.ops.gemm.portable import InvariantTritonSpace, TritonSpace
from tilebook.tuner.ops.gemm.routing import expected_load
from tilebook.tuner.ops.gemm.waves import classic_fields, wave_config
from tilebook.tuner.ops.invariance import INVARIANT, INVARIANT_TRITON
from tilebook.tuner.ops.record import Op, Work


def _record(kind: Kind, grid: grids.Grid) -> Op:
    def work(problem: Problem) -> Work:
        load, n, k = expected_load(kind, problem), problem.n, problem.k
        rows = load.groups * float(load.rows.mean())
        moved = gemm_bytes(WEIGHT_FORMATS[kind.op], rows, n, k, load.groups)
        return Work(flops=round(2 * rows * n * k), bytes=round(moved))

    return Op(
        name=kind.op,
        dtypes=("fp8",),
        grid=grid,
        spaces={
            "full": FullSpace(kind),
            "classic": ClassicSpace(kind),
            "triton": TritonSpace(kind),
            INVARIANT: InvariantSpace(kind),
            INVARIANT_TRITON: InvariantTritonSpace(kind),
        },
        check=lambda problem: check_weight_sizes(problem.n, problem.k),
        work=work,
        workload="tilebook.tuner.ops.gemm.workload:for_tuning",
        uses_k=True,
        grouped=kind is not Kind.DENSE,
        obeys_cap=True,
        waves=lambda problem: classic_fields(wave_config(kind, problem), problem.k),
    )


OPS = (
    _record(Kind.DENSE, grids.TOKENS),
    _record(Kind.CONTIGUOUS, grids.EXPERT_ROWS),
    _record(Kind.MASKED, grids.ROWS_PER_EXPERT),
)
