"""Launches the Triton GEMM with one config."""

from torch import Tensor

from tilebook.kernels.errors import InputError
from tilebook.kernels.gemm.kinds import Kind
from tilebook.kernels.gemm.operands import Launch, Operands
from tilebook.kernels.gemm.portable.config import TritonConfig, triton_build
from tilebook.kernels.runtime import triton_launch
from tilebook.kernels.sizes import SCALE_BLOCK, ceil_div
from tilebook.kernels.tensors import gpu_of, plane_strides


def launch(config: TritonConfig, operands: Operands, how: Launch) -> None:
    """It reads nothing before the kernel in front has ended, so constant weights make no difference to it."""
    kind, device, gpu = operands.kind, operands.a.device, gpu_of(operands.a.device)
    if not gpu.has_fp8:
        raise InputError("a", f"is on {gpu.name}, which has no fp8 tensor cores")
    if fault := config.fault(kind, gpu):
        raise InputError("config", f"{config}: {fault}")
    tiles = ceil_div(operands.m, config.block_m) * ceil_div(operands.n, config.block_n)
    if kind is Kind.MASKED:  # its buffers are mostly empty, and a program for each empty tile would take long
        tiles = min(tiles * operands.groups, gpu.num_sms * config.resident(gpu))
    if how.num_sms < gpu.num_sms:
        tiles = min(tiles, how.num_sms)
    build = triton_build(kind, config, gpu, operands.format)
    triton_launch.run(build, (tiles, 1, 1), device, how.pdl, *_arguments(operands))


def _arguments(operands: Operands) -> tuple[Tensor | int | None, ...]:
    """Sizes in vectors count 8 elements."""
    a, b, out, bias, m, n, k = operands.a, operands.b, operands.out, operands.bias, operands.m, operands.n, operands.k
    (a_plane, a_row, _), (b_plane, b_row, _), (out_plane, out_row, _) = map(plane_strides, (a, b, out))
    a_scale_strides, b_scale_strides = operands.scale_strides
    if operands.format.blockwise:
        sizes = m, n // 8, k // SCALE_BLOCK, operands.groups
        strides = a_plane, a_row, b_plane, b_row, out_plane // 8, out_row // 8, *a_scale_strides, *b_scale_strides
        return *operands.tensors, *sizes, *strides
    if operands.format.rowwise:
        row_strides = a_row, b_row, out_row // 8, a_scale_strides[1], b_scale_strides[1]
        return *operands.tensors, bias, m, n // 8, k, operands.bias_bytes, *row_strides
    return a, b, out, out, bias, bias, m, n, k // 8, out.itemsize, operands.bias_bytes, a_row // 8, b_row // 8, out_row
