"""Runs a row-wise GEMM on the back end that its config belongs to."""

from tilebook.kernels.gemm import operands as block
from tilebook.kernels.gemm.hopper import launch as hopper
from tilebook.kernels.gemm.hopper.config import HopperConfig
from tilebook.kernels.gemm.kinds import Kind
from tilebook.kernels.gemm.launch import GemmConfig
from tilebook.kernels.gemm.operands import Launch
from tilebook.kernels.gemm.portable import launch as portable
from tilebook.kernels.gemm.portable.config import TritonConfig
from tilebook.kernels.gemm.rowwise_builds import hopper_build, triton_build
from tilebook.kernels.gemm.rowwise_operands import Operands
from tilebook.kernels.runtime import triton_launch
from tilebook.kernels.runtime.pending import Pending, submit
from tilebook.kernels.sizes import ceil_div
from tilebook.kernels.tensors import gpu_of, plane_strides


def launch(config: GemmConfig, operands: Operands, how: Launch) -> None:
    """Constant weights include the bias."""
    bias_bytes = 0 if operands.bias is None else operands.bias.itemsize
    if isinstance(config, HopperConfig):
        _on_hopper(config, operands, how, bias_bytes)
    else:
        _in_triton(config, operands, how, bias_bytes)


def _on_hopper(config: HopperConfig, operands: Operands, how: Launch, bias_bytes: int) -> None:
    a_scales, b_scales = operands.scale_columns
    layout = block.Operands(
        Kind.DENSE, operands.a, a_scales, operands.b, b_scales, operands.out, None, *operands.sizes, 1
    )
    hopper.check_launch(config, layout, how)
    if layout.m > 0:
        build = hopper_build(config)
        submit(Pending(build, operands, lambda: hopper.bind(build, config, layout, how, bias_bytes)))


def _in_triton(config: TritonConfig, operands: Operands, how: Launch, bias_bytes: int) -> None:
    (a, _, b, _, out, bias), (m, n, k) = operands, operands.sizes
    gpu = gpu_of(a.device)
    portable.check_launch(config, Kind.DENSE, gpu)
    tiles = ceil_div(m, config.block_m) * ceil_div(n, config.block_n)
    a_stride, b_stride, out_stride, *scale_strides = (
        plane_strides(each)[1] for each in (a, b, out, *operands.scale_columns)
    )
    triton_launch.run(
        triton_build(config, gpu),
        (min(tiles, how.num_sms) if how.num_sms < gpu.num_sms else tiles, 1, 1),
        a.device,
        how.pdl,
        *(*operands[:5], bias, bias),
        *(m, n // 8, k, bias_bytes, a_stride, b_stride, out_stride // 8, *scale_strides),
    )
