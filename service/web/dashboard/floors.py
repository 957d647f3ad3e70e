"""The least time that a GPU could take for a problem."""

from tilebook.kernels.gpus import H100, H200
from tilebook.service.web.dashboard.schemas import Peaks
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.ops import OPS

# TB/s, and TFLOP/s in fp8. These were measured: no kernel reaches the data sheets' figures.
_MEASURED = {H100.name: (3.0, 1550.0), H200.name: (4.3, 1550.0)}
_SHARE_OF_FP8_RATE = {"fp8": 1.0, "fp16": 0.5, "bf16": 0.5}


def peaks_for(problem: Problem) -> Peaks | None:
    """None for a GPU that has no measured figures, and for an op whose work is unknown here."""
    if problem.gpu not in _MEASURED or problem.op not in OPS:
        return None
    tb_per_s, fp8_tflops = _MEASURED[problem.gpu]
    share = _SHARE_OF_FP8_RATE.get(problem.dtype)
    multiplies = OPS[problem.op].work(problem).flops > 0
    return Peaks(tb_per_s=tb_per_s, tflops=fp8_tflops * share if share and multiplies else None)


def floor_us(problem: Problem, peaks: Peaks) -> float:
    work = OPS[problem.op].work(problem)
    return max(work.bytes / peaks.tb_per_s, work.flops / peaks.tflops if peaks.tflops else 0) / 1e6
