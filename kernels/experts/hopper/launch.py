"""Launches the Hopper expert layer with one config."""

import struct
from typing import Any

import torch
from torch import Tensor

from tilebook.kernels.errors import InputError
from tilebook.kernels.experts.hopper import prepare
from tilebook.kernels.experts.hopper.build import CombineBuild, MainBuild, PerChannelBuild
from tilebook.kernels.experts.hopper.config import HopperExpertsConfig
from tilebook.kernels.experts.hopper.scratch import lay_out
from tilebook.kernels.experts.operands import Operands, Router
from tilebook.kernels.gemm.hopper.tensor_maps import Element, Layout, layout_of, tensor_map
from tilebook.kernels.runtime.devices import device_at
from tilebook.kernels.runtime.loaded import load
from tilebook.kernels.runtime.pending import Launcher, Pending, submit
from tilebook.kernels.sizes import SCALE_BLOCK, ceil_div
from tilebook.kernels.tensors import VECTOR_BYTES, plane_strides, stream_getter

_MAIN_ADDRESSES, _COMBINE_ADDRESSES = struct.Struct("=128s 128s 3Q"), struct.Struct("=3Q")


def launch(config: HopperExpertsConfig, operands: Operands, num_sms: int, router: Router | None = None) -> None:
    """The cap holds for the kernel that multiplies. The short ones around it use every SM."""
    x = operands.x
    if not x.is_cuda or not device_at(x.device.index).gpu.is_hopper:
        raise InputError("x", f"is on {x.device}, which is not a Hopper GPU")
    if fault := config.fault():
        raise InputError("config", f"{config}: {fault}")
    if len(x):
        tensors = *operands, *((router.logits, router.bias, router.padding) if router else (None,) * 3)
        submit(Pending(MainBuild(config.block_m), tensors, lambda: _bind(config, operands, num_sms, router)))


def _bind(config: HopperExpertsConfig, operands: Operands, num_sms: int, router: Router | None) -> Launcher:
    sizes, device, out = operands.sizes, operands.x.device, operands.out
    scratch = lay_out(config, sizes)
    preparations = prepare.bind(config, operands, scratch, router)
    gate = prepare.bind_gate(operands.x, router) if router and router.is_gate else None
    logits_bytes = 4 * sizes.tokens * router.total if router and gate else 0
    scales = operands.scales
    multiply = load((PerChannelBuild if scales.per_channel else MainBuild)(config.block_m), device.index).bind(
        (min(num_sms, scratch.most_jobs), 1, 1),
        True,
        _MAIN_ADDRESSES,
        *scratch.layer,
        *plane_strides(scales.gate_up),
        *plane_strides(scales.down),
        *(config.span, min(config.up_depth, config.stages), min(config.down_depth, config.stages)),
    )
    warps = sizes.tokens * ceil_div(sizes.hidden, 2 * SCALE_BLOCK)
    combine = load(CombineBuild(), device.index).bind(
        (ceil_div(32 * warps, CombineBuild().threads), 1, 1),
        True,
        _COMBINE_ADDRESSES,
        out.stride(0) * out.itemsize // VECTOR_BYTES,
        *(operands.expert_weights.dtype == torch.bfloat16, 0, *scratch.layer),
    )
    gate_up_layout, down_layout = _layout_of(operands.gate_up), _layout_of(operands.down)
    current_stream = stream_getter(device)

    def launcher(*tensors: Any) -> None:
        addresses = [0 if tensor is None else tensor.data_ptr() for tensor in tensors]
        x, ids, weights, gate_up, gate_up_scales, down, down_scales, out, expert_map, logits, *rest = addresses
        # torch hands this memory on only to later work of the same stream.
        memory = torch.empty(scratch.bytes + logits_bytes, dtype=torch.uint8, device=device)
        stream, base = current_stream(), memory.data_ptr()
        if gate:
            gate(stream, base + scratch.bytes, x, logits)
            logits = base + scratch.bytes
        for send in preparations:
            send(stream, base, x, gate_up, expert_map, ids, weights, logits, *rest)
        maps = tensor_map(gate_up_layout, gate_up), tensor_map(down_layout, down)
        multiply(stream, *maps, base, gate_up_scales, down_scales)
        combine(stream, base, weights, out)

    return launcher


def _layout_of(weights: Tensor) -> Layout:
    experts, n, k = weights.shape
    box = SCALE_BLOCK, SCALE_BLOCK
    return layout_of(weights.device.index, Element.FP8, (experts, n, k), plane_strides(weights)[:2], box)
