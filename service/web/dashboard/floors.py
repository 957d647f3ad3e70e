"""The least time that a GPU could take for a problem, as the tuner times it."""

import math

from tilebook.kernels.gemm.kinds import Kind
from tilebook.kernels.gpus import H100, H200
from tilebook.service.web.dashboard.schemas import Peaks
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.ops import OPS
from tilebook.tuner.ops.attention.decode import DECODE
from tilebook.tuner.ops.experts import EXPERT_OPS, expert_bytes
from tilebook.tuner.ops.experts import load as experts
from tilebook.tuner.ops.formats import WEIGHT_FORMATS
from tilebook.tuner.ops.gemm import routing

# TB/s, and dense TFLOP/s in fp8. The best kernels come within 5% of the first, so no lower figure would be a floor.
_DATA_SHEETS = {H100.name: (3.35, 1979.0), H200.name: (4.8, 1979.0)}
_L2_BYTES = 50 << 20
_SHARE_OF_FP8_RATE = {"fp8": 1.0, "fp16": 0.5, "bf16": 0.5}
_GROUPED_GEMMS = {kind.op: kind for kind in (Kind.CONTIGUOUS, Kind.MASKED)}


def peaks_for(problem: Problem) -> Peaks | None:
    """None for a GPU whose data sheet is not listed, and for an op whose work is unknown here."""
    if problem.gpu not in _DATA_SHEETS or problem.op not in OPS:
        return None
    tb_per_s, fp8_tflops = _DATA_SHEETS[problem.gpu]
    share = _SHARE_OF_FP8_RATE.get(problem.dtype)
    multiplies = OPS[problem.op].work(problem).flops > 0
    return Peaks(tb_per_s=tb_per_s, tflops=fp8_tflops * share if share and multiplies else None)


def floor_us(problem: Problem, peaks: Peaks) -> float:
    work = OPS[problem.op].work(problem)
    moved = _dram_bytes(problem, work.bytes)
    return max(moved / peaks.tb_per_s, work.flops / peaks.tflops if peaks.tflops else 0) / 1e6


def _dram_bytes(problem: Problem, total: int) -> float:
    """The timer keeps weights out of L2, and the input of an op that has none. Of the rest, L2 may hold its fill."""
    if problem.op == DECODE:  # its bytes are all in the KV cache, which is timed cold
        return total
    if not problem.k:
        return max(min(2 * problem.m * problem.n, total), total - _L2_BYTES)
    # Attention's matmul has no weights. Counting less than all of its B still gives a floor.
    item = WEIGHT_FORMATS[problem.op].weight_bytes if problem.op in WEIGHT_FORMATS else 1
    each = expert_bytes(problem) if problem.op in EXPERT_OPS else problem.n * problem.k * item
    busy = _busy_groups(problem)
    # A drawn routing may reach fewer experts than expected, so only those count that half of the rows would reach.
    sure = problem.groups * (1 - math.sqrt(max(1 - busy / problem.groups, 0)))
    return min(sure * each, total) + max(total - busy * each - _L2_BYTES, 0)


def _busy_groups(problem: Problem) -> float:
    """Those that the op's work expects to have rows."""
    if problem.op in EXPERT_OPS:
        return experts.expected_load(problem).experts
    if kind := _GROUPED_GEMMS.get(problem.op):
        return routing.expected_load(kind, problem).groups
    return problem.groups
