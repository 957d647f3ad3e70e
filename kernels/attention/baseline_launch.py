"""The baseline's stages. None is tuned, and none starts before the one in front has ended."""

import functools

import torch

from tilebook.kernels.attention import matmul_launch as matmul
from tilebook.kernels.attention import softmax_launch as softmax
from tilebook.kernels.attention import transpose_launch as transpose
from tilebook.kernels.attention.layer import Steps
from tilebook.kernels.attention.matmul_config import MatmulConfig
from tilebook.kernels.attention.matrices import all_aligned
from tilebook.kernels.attention.transpose_config import TransposeConfig
from tilebook.kernels.gpus import Gpu
from tilebook.kernels.rows.config import untuned
from tilebook.kernels.runtime import triton_launch
from tilebook.kernels.runtime.triton_build import TritonBuild
from tilebook.kernels.sizes import ceil_div
from tilebook.kernels.tensors import gpu_of
from tilebook.kernels.vectors import pointer_type, vector_length

_MATMUL = MatmulConfig(block_m=64, block_n=64, block_k=16, stages=2, warps=4)
_MASK_BLOCK = 1024


@functools.cache
def _mask_build(aligned: bool, gpu: Gpu) -> TritonBuild:
    return TritonBuild(
        "tilebook.kernels.attention.baseline_kernel:tilebook_mask",
        (*[pointer_type("fp16", aligned)] * 2, "i32", "fp32"),
        (("BLOCK", _MASK_BLOCK), ("VECTOR", vector_length("fp16", aligned)), ("PDL", gpu.has_pdl)),
        gpu.arch,
        warps=4,
    )


def _matmul(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    out = matmul.empty_product(a, b)
    matmul.launch(_MATMUL, a, b, out, pdl=False, tensor_cores=False)
    return out


def _transpose(x: torch.Tensor) -> torch.Tensor:
    out = transpose.empty_transposed(x)
    transpose.launch(TransposeConfig(), x, out, pdl=False)
    return out


def _mask_then_softmax(scores: torch.Tensor, scale: float) -> torch.Tensor:
    """Takes what the matmul gave: a dense, square matrix in fp16."""
    n, masked, aligned = len(scores), torch.empty_like(scores), all_aligned(scores)
    triton_launch.run(
        _mask_build(aligned, gpu_of(scores.device)),
        (n, ceil_div(n, _MASK_BLOCK), 1),
        scores.device,
        False,
        *(scores, masked, n // vector_length("fp16", aligned), scale),
    )
    operands = softmax.check_operands(masked, 1.0, causal=False)
    softmax.launch(untuned(n), operands, pdl=False)
    return operands.out


STEPS = Steps(_matmul, _transpose, _mask_then_softmax)
