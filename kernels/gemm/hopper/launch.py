"""Launches the Hopper GEMM with one config."""

import math
import struct

import torch
from torch import Tensor

from tilebook.kernels.errors import CudaError, InputError
from tilebook.kernels.formats import BF16
from tilebook.kernels.gemm.hopper.build import HopperBuild, build_type
from tilebook.kernels.gemm.hopper.config import HopperConfig
from tilebook.kernels.gemm.hopper.tensor_maps import UNUSED, Element, layout_of, tensor_map
from tilebook.kernels.gemm.kinds import Kind
from tilebook.kernels.gemm.operands import Launch, Operands
from tilebook.kernels.runtime.devices import device_at, dram_bytes_per_cycle
from tilebook.kernels.runtime.loaded import load
from tilebook.kernels.runtime.pending import Launcher, Pending, submit
from tilebook.kernels.sizes import GROUP_ALIGNMENT, SCALE_BLOCK, ceil_div, round_up
from tilebook.kernels.tensors import VECTOR_BYTES, plane_strides, stream_getter

# With a swizzle this tall, tiles that run together cover a squarish patch, which reads the fewest bytes from DRAM.
_SWIZZLE_ROWS = 2048
# A swizzle whose part of A stays in L2 may be taller still, and B is then read fewer times.
_SWIZZLE_BYTES = 8 << 20

_ADDRESSED = struct.Struct("=" + "128s" * 4 + "4Q")  # the start of the arguments: tensor maps and pointers


def launch(config: HopperConfig, operands: Operands, how: Launch) -> None:
    check_launch(config, operands, how)
    if operands.m > 0:
        build = build_type(operands.format, operands.gated)(operands.kind, config)
        submit(Pending(build, operands.tensors, lambda: bind(build, config, operands, how)))


def check_launch(config: HopperConfig, operands: Operands, how: Launch) -> None:
    a = operands.a
    if not a.is_cuda or not device_at(a.device.index).gpu.is_hopper:
        raise InputError("a", f"is on {a.device}, which is not a Hopper GPU")
    if fault := config.fault(operands.kind, how.num_sms):
        raise InputError("config", f"{config}: {fault}")


def bind(build: HopperBuild, config: HopperConfig, operands: Operands, how: Launch) -> Launcher:
    """The launcher takes `operands.tensors`."""
    kind, a, b, m, n, groups = operands.kind, operands.a, operands.b, operands.m, operands.n, operands.groups
    k_bytes, out = operands.k * a.itemsize, operands.out.view(torch.bfloat16) if operands.gated else operands.out
    device, planes, k_blocks = a.device.index, groups if kind is Kind.MASKED else 1, ceil_div(k_bytes, SCALE_BLOCK)
    kernel, gpu = load(build, device), device_at(device).gpu

    span_m, span_n = config.span(kind)
    count_m, count_n = ceil_div(m, span_m), ceil_div(n, span_n)
    ctas = how.num_sms if how.num_sms < gpu.num_sms else gpu.num_sms * config.resident
    clusters = min(planes * count_m * count_n, ctas // config.cluster)
    if config.cluster > 1:
        clusters = min(clusters, kernel.max_clusters(config.cluster, config.smem_bytes))
        if clusters == 0:
            raise CudaError(
                f"{config} needs clusters of {config.cluster} CTAs, and the driver has room for none."
                " The process may have too small a share of the GPU, as under MPS"
            )
    swizzle = max(_SWIZZLE_ROWS, _SWIZZLE_BYTES // k_bytes) // span_m
    if kind is Kind.CONTIGUOUS:
        # Groups share no weights, so a swizzle gains nothing by being taller than both a group and a wave.
        swizzle = min(swizzle, max(ceil_div(count_m, groups), ceil_div(clusters, count_n)))

    # Early loads go out no faster than DRAM delivers them. The clusters down a swizzle all ask for the same weights.
    readers = min(count_m, swizzle) if kind is Kind.DENSE else 1
    step_bytes = ceil_div(clusters, readers) * config.split_k * span_n * SCALE_BLOCK
    pace = min(math.ceil(step_bytes / dram_bytes_per_cycle(device)), 0xFFFF) if how.constant_weights else 0

    # Whether no later wave comes back to a weight. A group's rows are unknown here, but a short tile means few.
    read_once = (count_m == 1 or count_m * count_n == clusters) if kind is Kind.DENSE else config.block_m <= 64
    if kind is Kind.CONTIGUOUS and ceil_div(m, GROUP_ALIGNMENT) <= groups:  # so does a block or less for each group
        read_once = True

    # Of a shared operand, each CTA of the pair fetches half.
    shares_a, shares_b = config.multicast_operand == "a", config.multicast_operand == "b"
    a_rows = config.block_m if shares_a else min(config.block_m, m)  # TMA is slow to fill rows that A does not have
    a_box = a_rows >> shares_a, SCALE_BLOCK
    b_box = config.block_n >> (shares_b or build.GATED), SCALE_BLOCK
    a_layout = layout_of(device, Element.FP8, (planes, m, k_bytes), _byte_strides(a), a_box)
    b_layout = layout_of(device, Element.FP8, (groups, n, k_bytes), _byte_strides(b), b_box)

    out_strides, out_layout, fp32_output = plane_strides(out)[:2], None, out.dtype == torch.float32
    unaligned = (out.data_ptr() | 2 * out_strides[1] | 2 * n) % VECTOR_BYTES != 0
    if not (config.swap or fp32_output or unaligned):
        out_box = 16, config.store_columns
        out_layout = layout_of(device, Element.BF16, (planes, m, out.shape[-1]), out_strides, out_box)

    (a_scale_strides, b_scale_strides), scales_layout = operands.scale_strides, None
    gather = operands.format.blockwise
    if gather and _is_column_major(_address(operands.a_scales), (planes, m, k_blocks), a_scale_strides):
        shape, strides, box = (planes, k_blocks, round_up(m, 4)), a_scale_strides[::2], (1, round_up(a_rows, 4))
        scales_layout, gather = layout_of(device, Element.FP32, shape, strides, box, False), False

    send = kernel.bind(
        (clusters * config.cluster, 1, 1),
        how.pdl,
        _ADDRESSED,
        *out_strides,
        *a_scale_strides,
        *b_scale_strides,
        *(m, n, count_n, config.output_bytes, k_blocks, groups, swizzle, a_rows, pace),
        *(config.stages, config.staged_subtiles, shares_a, shares_b, config.split_k),
        *(how.constant_weights, read_once, gather, ceil_div(1 << 15, config.split_k), operands.bias_bytes),
        *((fp32_output, unaligned) if operands.format == BF16 else ()),
        cluster=config.cluster,
        smem_bytes=config.smem_bytes,
    )
    stream = stream_getter(a.device)

    def launcher(
        a: Tensor, a_scales: Tensor | None, b: Tensor, b_scales: Tensor | None, out: Tensor, extra: Tensor | None
    ) -> None:
        scales_at, out_at = _address(a_scales), out.data_ptr()
        send(
            stream(),
            tensor_map(a_layout, a.data_ptr()),
            tensor_map(b_layout, b.data_ptr()),
            tensor_map(scales_layout, scales_at) if scales_layout else UNUSED,
            tensor_map(out_layout, out_at) if out_layout else UNUSED,
            scales_at,
            _address(b_scales),
            out_at,
            _address(extra),
        )

    return launcher


def _address(tensor: Tensor | None) -> int:
    return 0 if tensor is None else tensor.data_ptr()


def _byte_strides(tensor: Tensor) -> tuple[int, int]:
    """By plane and row. TMA moves A and B as bytes, whatever their format."""
    plane, row, _ = plane_strides(tensor)
    return plane * tensor.itemsize, row * tensor.itemsize


def _is_column_major(address: int, shape: tuple[int, int, int], strides: tuple[int, int, int]) -> bool:
    """Whether TMA can read A's scales: each column dense and starting on 16 bytes, and nothing broadcast."""
    plane, row, column = strides
    aligned = (address | 4 * plane | 4 * column) % VECTOR_BYTES == 0
    return aligned and row <= 1 and strides.count(0) == shape.count(1)
