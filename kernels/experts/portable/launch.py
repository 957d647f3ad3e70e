"""Launches the Triton expert layer with one config."""

from typing import Any

import torch

from tilebook.kernels.errors import InputError, TilebookError
from tilebook.kernels.experts.operands import Operands
from tilebook.kernels.experts.portable import config as builds
from tilebook.kernels.experts.portable.config import BLOCKS, TritonExpertsConfig
from tilebook.kernels.experts.sizes import NEEDS_HOPPER
from tilebook.kernels.runtime import triton_launch
from tilebook.kernels.runtime.pending import Launcher, Pending, submit
from tilebook.kernels.runtime.triton_build import TritonBuild
from tilebook.kernels.sizes import SCALE_BLOCK, ceil_div
from tilebook.kernels.tensors import DTYPE_NAMES, gpu_of, plane_strides


def launch(config: TritonExpertsConfig, operands: Operands, num_sms: int) -> None:
    """The cap holds for the kernels that multiply. The short ones around them use every SM."""
    gpu = gpu_of(operands.x.device)
    if fault := config.fault(gpu):
        raise InputError("config", f"{config}: {fault}")
    layer = operands.layer
    if layer.needs_hopper:
        raise TilebookError(NEEDS_HOPPER)
    if len(operands.x):
        build = builds.gemm_builds(config, gpu, layer.format.rowwise)[0]
        submit(Pending(build, operands[:9], lambda: _bind(config, operands, num_sms)))


def _bind(config: TritonExpertsConfig, operands: Operands, num_sms: int) -> Launcher:
    x, ids, weights, gate_up, _, down, _, out, expert_map = operands[:9]
    per_channel, gate_up_scales, down_scales = operands.layer.fp8_scales
    tokens, top_k, experts, hidden, width = sizes = operands.sizes
    device, gpu = x.device, gpu_of(x.device)
    slots, hidden_blocks, width_blocks = tokens * top_k, hidden // SCALE_BLOCK, width // SCALE_BLOCK
    most_tiles, token_programs = sizes.most_tiles(config.block_m), ceil_div(tokens * hidden_blocks, BLOCKS)
    most_programs = num_sms if num_sms < gpu.num_sms else num_sms * config.tile.resident(gpu)

    def bind(build: TritonBuild, programs: int, *numbers: int) -> Launcher:
        return triton_launch.bind(build, (programs, 1, 1), device, True, numbers)

    def bind_gemm(build: TritonBuild, n_blocks: int, b: torch.Tensor, scales: torch.Tensor, *rest: int) -> Launcher:
        numbers = n_blocks, b.shape[2] // SCALE_BLOCK, *plane_strides(b)[:2], *plane_strides(scales), *rest
        return bind(build, min(most_tiles * n_blocks, most_programs), *numbers)

    first, second = builds.gemm_builds(config, gpu, per_channel)
    count = bind(
        builds.count_build(f"i{8 * ids.itemsize}", gpu),
        experts + token_programs,
        *(tokens, top_k, experts, 0 if expert_map is None else len(expert_map), hidden_blocks, x.stride(0) // 8),
    )
    place = bind(builds.place_build(gpu), experts, slots, config.block_m)
    multiply_gate_up = bind_gemm(first, width_blocks, gate_up, gate_up_scales, top_k)
    multiply_down = bind_gemm(second, hidden_blocks, down, down_scales)
    summing = builds.sum_build(DTYPE_NAMES[weights.dtype], gpu)
    add_up = bind(summing, token_programs, tokens, top_k, hidden_blocks, out.stride(0) // 8)
    scratch = (
        *((size, torch.int32) for size in (slots, experts, slots, 1 + 3 * most_tiles)),
        *((tokens * hidden, torch.float8_e4m3fn), (tokens * hidden_blocks, torch.float32)),
        *((slots * width, torch.float8_e4m3fn), (slots * width_blocks, torch.float32)),
        (slots * hidden, torch.bfloat16),
    )

    def launcher(*tensors: Any) -> None:
        x, ids, weights, gate_up, gate_up_scales, down, down_scales, out, expert_map = tensors
        slot_experts, counts, row_slots, tiles, values, scales, inner, inner_scales, rows = (
            torch.empty(size, dtype=dtype, device=device) for size, dtype in scratch
        )
        count(x, ids, expert_map, slot_experts, counts, values, scales)
        place(slot_experts, counts, row_slots, tiles)
        multiply_gate_up(tiles, row_slots, values, scales, gate_up, gate_up_scales, inner, inner_scales)
        multiply_down(tiles, row_slots, inner, inner_scales, down, down_scales, rows)
        add_up(rows, slot_experts, weights, out)

    return launcher
