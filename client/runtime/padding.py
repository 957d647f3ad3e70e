"""The build of the kernel that follows a contiguous GEMM in `tilebook.deep_gemm`. It loads neither torch nor Triton."""

from tilebook.kernels.gpus import Gpu
from tilebook.kernels.runtime.triton_build import TritonBuild

BLOCK_M = 8
"""Few rows for each program, so that even one group's padding is spread over many SMs."""


def zero_padding_build(gpu: Gpu) -> TritonBuild:
    return TritonBuild(
        kernel="tilebook.client.runtime.padding_kernel:tilebook_zero_padding",
        types=("*bf16:16", "*i32", "i32", "i32", "i64"),
        constants=(("BLOCK_M", BLOCK_M), ("BLOCK_N", 512), ("PDL", gpu.has_pdl)),
        arch=gpu.arch,
        warps=4,
    )
