"""Launches the Triton GEMM with one config."""

from tilebook.kernels.errors import InputError
from tilebook.kernels.gemm.kinds import Kind
from tilebook.kernels.gemm.operands import Launch, Operands
from tilebook.kernels.gemm.portable.config import TritonConfig, triton_build
from tilebook.kernels.gpus import Gpu
from tilebook.kernels.runtime import triton_launch
from tilebook.kernels.sizes import SCALE_BLOCK, ceil_div
from tilebook.kernels.tensors import gpu_of, plane_strides


def check_launch(config: TritonConfig, kind: Kind, gpu: Gpu) -> None:
    if not gpu.has_fp8:
        raise InputError("a", f"is on {gpu.name}, which has no fp8 tensor cores")
    if fault := config.fault(kind, gpu):
        raise InputError("config", f"{config}: {fault}")


def launch(config: TritonConfig, operands: Operands, how: Launch) -> None:
    """It reads nothing before the kernel in front has ended, so constant weights make no difference to it."""
    kind, a, a_scales, b, b_scales, out, routing, m, n, k, groups = operands
    gpu = gpu_of(a.device)
    check_launch(config, kind, gpu)
    tiles = ceil_div(m, config.block_m) * ceil_div(n, config.block_n) * (groups if kind is Kind.MASKED else 1)
    if how.num_sms < gpu.num_sms:
        tiles = min(tiles, how.num_sms)
    elif kind is Kind.MASKED:  # its buffers are mostly empty, and a program for each empty tile would take long
        tiles = min(tiles, gpu.num_sms * config.resident(gpu))
    triton_launch.run(
        triton_build(kind, config, gpu),
        (tiles, 1, 1),
        a.device,
        how.pdl,
        *(a, a_scales, b, b_scales, out, 0 if routing is None else routing),
        *(m, n // 8, k // SCALE_BLOCK, groups),
        *plane_strides(a)[:2],
        *plane_strides(b)[:2],
        *(stride // 8 for stride in plane_strides(out)[:2]),
        *plane_strides(a_scales),
        *plane_strides(b_scales),
    )
