"""Launches the steps of an expert layer that lie around its GEMMs. Their tensors have passed `check_operands`."""

from typing import NamedTuple

import torch

from tilebook.kernels.experts.builds import ACTIVATE_BLOCKS, BLOCKS, builds_for
from tilebook.kernels.gemm.kinds import Kind
from tilebook.kernels.quantize.launch import empty_scales
from tilebook.kernels.runtime import triton_launch
from tilebook.kernels.runtime.triton_build import TritonBuild
from tilebook.kernels.sizes import GROUP_ALIGNMENT, SCALE_BLOCK, ceil_div, round_up
from tilebook.kernels.tensors import DTYPE_NAMES, VECTOR_BYTES, gpu_of

_ID_TYPES = {torch.int32: "i32", torch.int64: "i64"}


class Placement(NamedTuple):
    """Where each token's copies lie in the buffers of a grouped GEMM."""

    shape: tuple[int, ...]
    """That of a buffer, without its width: [groups, max_m] if masked, else [m]."""
    routing: torch.Tensor
    """The GEMM's `row_counts` or `row_groups`."""
    slot_rows: torch.Tensor
    """[tokens, top_k]: the row of each choice, counted through all groups, or -1."""


def place(kind: Kind, ids: torch.Tensor, groups: int, multiple: int = 1) -> Placement:
    """The buffers have room for the worst routing, since the host never learns the real one.

    A masked one's rows are rounded up to `multiple`, for a GEMM that writes whole tiles.
    """
    (tokens, top_k), device = ids.shape, ids.device
    builds, id_type = builds_for(gpu_of(device)), _ID_TYPES[ids.dtype]
    counts, slot_rows = ids.new_empty(groups, dtype=torch.int32), ids.new_empty(ids.shape, dtype=torch.int32)
    if kind is Kind.MASKED:
        m = round_up(tokens, multiple)
        _run(builds.place_masked[id_type], groups, ids, counts, slot_rows, 0, tokens, top_k, m)
        return Placement((groups, m), counts, slot_rows)
    rows = tokens * min(top_k, groups)
    m = round_up(rows + (GROUP_ALIGNMENT - 1) * min(groups, rows), GROUP_ALIGNMENT)
    row_groups = counts.new_empty(m)
    _run(builds.count_tokens[id_type], groups, ids, counts, tokens, top_k)
    _run(builds.place_contiguous[id_type], groups, ids, counts, slot_rows, row_groups, tokens, top_k, m)
    return Placement((m,), row_groups, slot_rows)


def scatter(x: torch.Tensor, placement: Placement) -> tuple[torch.Tensor, torch.Tensor]:
    """The first GEMM's activations and their scales."""
    (tokens, top_k), k_blocks = placement.slot_rows.shape, x.shape[1] // SCALE_BLOCK
    values, scales = _empty_quantized(placement, k_blocks)
    _run(
        builds_for(gpu_of(x.device)).scatter,
        ceil_div(tokens * k_blocks, BLOCKS),
        *(x, placement.slot_rows, values, scales),
        *(tokens, top_k, k_blocks, placement.shape[-1], x.stride(0) * x.itemsize // VECTOR_BYTES, scales.stride(-1)),
    )
    return values, scales


def activate(gate_up: torch.Tensor, placement: Placement) -> tuple[torch.Tensor, torch.Tensor]:
    """The second GEMM's activations and their scales, from the first one's output."""
    slots, k_blocks = placement.slot_rows.numel(), gate_up.shape[-1] // (2 * SCALE_BLOCK)
    values, scales = _empty_quantized(placement, k_blocks)
    _run(
        builds_for(gpu_of(gate_up.device)).activate,
        ceil_div(slots * k_blocks, ACTIVATE_BLOCKS),
        *(gate_up, placement.slot_rows, values, scales, slots, k_blocks, placement.shape[-1], scales.stride(-1)),
    )
    return values, scales


def combine(rows: torch.Tensor, weights: torch.Tensor, placement: Placement) -> torch.Tensor:
    """The layer's output, from the second GEMM's."""
    (tokens, top_k), k_blocks = weights.shape, rows.shape[-1] // SCALE_BLOCK
    out = rows.new_empty(tokens, rows.shape[-1])
    _run(
        builds_for(gpu_of(rows.device)).combine[DTYPE_NAMES[weights.dtype]],
        ceil_div(tokens * k_blocks, BLOCKS),
        *(rows, placement.slot_rows, weights, out, tokens, top_k, k_blocks),
    )
    return out


def _empty_quantized(placement: Placement, k_blocks: int) -> tuple[torch.Tensor, torch.Tensor]:
    values = placement.routing.new_empty(*placement.shape, k_blocks * SCALE_BLOCK, dtype=torch.float8_e4m3fn)
    return values, empty_scales((*placement.shape, k_blocks), values.device)


def _run(build: TritonBuild, programs: int, first: torch.Tensor, *arguments: torch.Tensor | int) -> None:
    triton_launch.run(build, (programs, 1, 1), first.device, True, first, *arguments)
