"""The builds of the row-wise GEMM on both back ends, and the sizes that it takes. It loads neither torch nor CUDA."""

import functools
from dataclasses import dataclass, replace

from tilebook.kernels.errors import InputError
from tilebook.kernels.gemm.hopper import build as hopper
from tilebook.kernels.gemm.hopper.config import HopperConfig
from tilebook.kernels.gemm.kinds import Kind, check_output_width
from tilebook.kernels.gemm.portable import config as portable
from tilebook.kernels.gemm.portable.config import TritonConfig
from tilebook.kernels.gpus import Gpu
from tilebook.kernels.runtime.triton_build import TritonBuild
from tilebook.kernels.sizes import K_MULTIPLE


def check_depth(field: str, k: int) -> None:
    if k < K_MULTIPLE or k % K_MULTIPLE:
        raise InputError(field, f"must be a positive multiple of {K_MULTIPLE}, so that rows start on 16 bytes, not {k}")


def check_sizes(n: int, k: int) -> None:
    check_depth("k", k)
    check_output_width(n)


@dataclass(frozen=True)
class RowwiseBuild(hopper.HopperBuild):
    MAIN = hopper.FOLDER / "rowwise.cu"
    FUNCTION = "tilebook_gemm_rowwise"
    ROWWISE = True


def hopper_build(config: HopperConfig) -> RowwiseBuild:
    return RowwiseBuild(Kind.DENSE, config)


@functools.cache
def triton_build(config: TritonConfig, gpu: Gpu) -> TritonBuild:
    block = portable.triton_build(Kind.DENSE, config, gpu)
    pointers = "*fp8e4nv:16", "*fp32", "*fp8e4nv:16", "*fp32", "*bf16:16", "*bf16", "*fp32"
    return replace(
        block,
        kernel="tilebook.kernels.gemm.rowwise_kernel:tilebook_gemm_rowwise",
        types=(*pointers, "i32", "i32", "i32:16", "i32", "i64:16", "i64:16", "i64", "i64", "i64"),
        constants=tuple(pair for pair in block.constants if pair[0] != "KIND"),
    )
