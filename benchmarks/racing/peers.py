"""Other libraries' GEMMs, called on Tilebook's operands."""

from collections.abc import Callable

import torch

from tilebook.kernels.gemm.kinds import Kind
from tilebook.kernels.gemm.operands import Operands
from tilebook.kernels.sizes import round_up
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.ops.gemm.workload import GemmWorkload

Gemm = Callable[[Operands], object]

CUBLAS_ALIGNMENT = 4
"""cuBLAS wants each line of scales to start on 16 bytes, so m and the stride of B's scales are multiples of this."""


def deep_gemm(operands: Operands, problem: Problem, pdl: bool) -> None:
    import deep_gemm

    deep_gemm.set_num_sms(problem.num_sms)
    deep_gemm.set_pdl(pdl)
    tensors = (operands.a, operands.a_scales), (operands.b, operands.b_scales), operands.out
    if operands.kind is Kind.DENSE:
        deep_gemm.fp8_gemm_nt(*tensors, compiled_dims="nk")
    elif operands.kind is Kind.CONTIGUOUS:
        deep_gemm.m_grouped_fp8_gemm_nt_contiguous(*tensors, operands.routing, compiled_dims="nk")
    else:
        deep_gemm.fp8_m_grouped_gemm_nt_masked(*tensors, operands.routing, problem.m, compiled_dims="nk")


def warm_deep_gemm(problem: Problem) -> None:
    """It compiles for seconds on most shapes, and anew for each cap, so that is done from many processes first."""
    deep_gemm(GemmWorkload(problem, 1).operands[0], problem, False)
    torch.cuda.empty_cache()


def cublas(b_scales: torch.Tensor) -> Gemm:
    """cuBLAS's dense GEMM for weights with these scales, which are laid out once, as at a model's loading."""
    padding = round_up(b_scales.shape[1], CUBLAS_ALIGNMENT) - b_scales.shape[1]
    padded = torch.nn.functional.pad(b_scales, (0, padding))
    # cuBLAS gets only the address, and assumes padded rows. torch accepts only the strides of unpadded ones.
    scales = padded.flatten()[: b_scales.numel()].view(b_scales.shape).T

    def gemm(operands: Operands) -> None:
        a, b, out = operands.a, operands.b, operands.out
        torch._scaled_mm(a, b.T, operands.a_scales, scales, out_dtype=out.dtype, out=out)

    return gemm
