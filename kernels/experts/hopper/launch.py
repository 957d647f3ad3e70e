"""Launches the Hopper expert layer with one config."""

import struct
from typing import Any

import torch

from tilebook.kernels.errors import InputError
from tilebook.kernels.experts.hopper import arguments, prepare
from tilebook.kernels.experts.hopper.build import builds_for
from tilebook.kernels.experts.hopper.config import HopperExpertsConfig
from tilebook.kernels.experts.hopper.scratch import lay_out
from tilebook.kernels.experts.operands import Operands, Router
from tilebook.kernels.gemm.hopper.tensor_maps import UNUSED, tensor_map
from tilebook.kernels.runtime.devices import device_at
from tilebook.kernels.runtime.loaded import load
from tilebook.kernels.runtime.pending import Launcher, Pending, submit
from tilebook.kernels.sizes import SCALE_BLOCK, ceil_div
from tilebook.kernels.tensors import VECTOR_BYTES, stream_getter

_PLAIN_ADDRESSES, _ADDRESSES = struct.Struct("=128s 128s 3Q"), struct.Struct("=128s 128s 128s 128s 6Q")
_COMBINE_ADDRESSES = struct.Struct("=3Q")


def launch(config: HopperExpertsConfig, operands: Operands, num_sms: int, router: Router | None = None) -> None:
    """The cap holds for the kernel that multiplies. The short ones around it use every SM."""
    x, layer = operands.x, operands.layer
    if not x.is_cuda or not device_at(x.device.index).gpu.is_hopper:
        raise InputError("x", f"is on {x.device}, which is not a Hopper GPU")
    if fault := config.fault(layer.kernel_format):
        raise InputError("config", f"{config}: {fault}")
    if len(x):
        tensors = *operands.tensors, *((router.logits, router.bias, router.padding) if router else (None,) * 3)
        build = builds_for(config.block_m, layer.kernel_format)[0]
        submit(Pending(build, tensors, lambda: _bind(config, operands, num_sms, router)))


def _bind(config: HopperExpertsConfig, operands: Operands, num_sms: int, router: Router | None) -> Launcher:
    sizes, device, out, layer = operands.sizes, operands.x.device, operands.out, operands.layer
    main_build, _, combine_build = builds_for(config.block_m, layer.kernel_format)
    plain, pipeline = main_build.format is None, main_build.pipeline
    scratch = lay_out(config, sizes, layer.format, layer.activation.gated)
    preparations = prepare.bind(config, operands, scratch, router)
    multiply = load(main_build, device.index).bind(
        (min(num_sms, scratch.most_jobs), 1, 1),
        True,
        _PLAIN_ADDRESSES if plain else _ADDRESSES,
        *scratch.layer,
        *arguments.scale_strides(layer),
        *(config.span, min(config.up_depth, pipeline.stages), min(config.down_depth, pipeline.stages)),
        *(() if plain else arguments.beyond_plain(layer, operands.x, scratch.down_split)),
    )
    warps = sizes.tokens * ceil_div(sizes.hidden, 2 * SCALE_BLOCK)
    combine = load(combine_build, device.index).bind(
        (ceil_div(32 * warps, combine_build.threads), 1, 1),
        True,
        _COMBINE_ADDRESSES,
        out.stride(0) * out.itemsize // VECTOR_BYTES,
        *(operands.expert_weights.dtype == torch.bfloat16, scratch.missing_vectors, *scratch.layer),
        *(() if plain else [scratch.down_split]),
    )
    gate_up_layout, down_layout, *scale_layouts = arguments.layouts(layer, pipeline.stage_k)
    current_stream = stream_getter(device)

    def launcher(*tensors: Any) -> None:
        addresses = [0 if tensor is None else tensor.data_ptr() for tensor in tensors]
        x, ids, weights, gate_up, gate_up_scales, down, down_scales, out, expert_map, *rest = addresses
        gate_up_bias, down_bias, logits, router_bias, padding = rest
        # torch hands this memory on only to later work of the same stream.
        memory = torch.empty(scratch.bytes, dtype=torch.uint8, device=device)
        stream, base = current_stream(), memory.data_ptr()
        for send in preparations:
            send(stream, base, x, gate_up, expert_map, ids, weights, logits, router_bias, padding)
        maps, scales = (
            (tensor_map(gate_up_layout, gate_up), tensor_map(down_layout, down)),
            (gate_up_scales, down_scales),
        )
        if plain:
            multiply(stream, *maps, base, *scales)
        else:
            scale_maps = map(tensor_map, scale_layouts, scales) if scale_layouts else (UNUSED, UNUSED)
            multiply(stream, *maps, *scale_maps, x, gate_up_bias, down_bias, base, *scales)
        combine(stream, base, weights, out)

    return launcher
