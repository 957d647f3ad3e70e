"""Puts 4-bit weights in the order in which the kernel's lanes read them, and back."""

import functools
from collections.abc import Callable

import torch
from torch import Tensor

from tilebook.kernels.errors import InputError
from tilebook.kernels.experts.sizes import UNIT
from tilebook.kernels.experts.weights import Weights, check_weights
from tilebook.kernels.formats import MXFP4

_BYTES_AT_ONCE = 1 << 23  # bounds the memory that repacking takes
# cuda/dequantize.cuh reads two words as eight pairs of weights. These are the bits of the two that hold a pair's first
# weight, from its lowest on. Its second is 16 bits further round the same word.
_MXFP4_BITS = (
    *((6, 7, 8, 15), (0, 1, 2, 9), (12, 13, 14, 21), (4, 35, 36, 43)),
    *((38, 39, 40, 47), (32, 33, 34, 41), (44, 45, 46, 53), (10, 11, 42, 19)),
)
_INT4_BITS = tuple(range(first, first + 4) for first in (0, 4, 8, 12, 32, 36, 40, 44))
_EXPONENT_SHIFT = 94  # cuda/dequantize.cuh says why
_MXFP4_MOST_EXPONENT, _INT4_MOST_EXPONENT = 33, 26  # of a scale. Larger ones overflow the kernel's factors


def repack(layer: Weights) -> Weights:
    """As `repack_experts`, for an engine's tensors, which keep their shapes and may not be loaded. It returns views."""
    check_weights(layer, layer.down.device)
    if layer.down.dtype != torch.uint8 or layer.is_repacked:
        return layer
    repacked, mxfp4 = as_repacked(layer), layer.format == MXFP4
    tables = _tables(mxfp4, layer.down.device)
    for values, scales, halves in _matrices(layer):
        step = max(_BYTES_AT_ONCE // values[0].numel(), 1)
        for some, their_scales in zip(values.detach().split(step), scales.detach().split(step), strict=True):
            pairs = _lanes_of(some, halves).flatten(-3)
            words = functools.reduce(torch.bitwise_or, (tables[at][pairs[..., at].int()] for at in range(8)))
            some.view(-1).copy_(words.reshape(-1).view(torch.uint8))
            ordered = _scale_lanes_of(their_scales, halves).clone(memory_format=torch.contiguous_format)
            if mxfp4:
                ordered.clamp_(max=255 - _EXPONENT_SHIFT).add_(_EXPONENT_SHIFT)
            their_scales.view(-1).copy_(ordered.view(-1))
    return repacked


def repack_experts(layer: Weights) -> Weights:
    """Reorders 4-bit weights and their scales in place, as `fused_experts` needs them. Other formats need nothing.

    The four tensors take new shapes, by which a second call knows to leave them. Each expert's bytes stay its own.
    """
    if not isinstance(layer, Weights):
        raise InputError("layer", f"must be ExpertWeights, not {type(layer).__name__}")
    check_weights(layer, getattr(layer.down, "device", torch.device("cpu")))
    if layer.format.bits != 4 or layer.is_repacked:
        return layer
    for name in "gate_up_scales", "down_scales":
        if reason := unsupported_scales_reason(getattr(layer, name)):
            raise InputError(name, reason)
    for own, view in zip(_matrices(layer), _matrices(repack(layer)), strict=True):
        own[0].data, own[1].data = view[:2]
    return layer


def unsupported_scales_reason(scales: Tensor) -> str | None:
    """For those of 4-bit weights, as a checkpoint has them."""
    mxfp4 = scales.dtype == torch.uint8
    exponent = _MXFP4_MOST_EXPONENT if mxfp4 else _INT4_MOST_EXPONENT
    fits = scales <= 127 + exponent if mxfp4 else scales.abs() <= 2.0**exponent
    return None if fits.all() else f"must be finite, and at most 2^{exponent}"


def as_repacked(layer: Weights) -> Weights:
    """The views that `repack` returns, for tensors that it has reordered before."""
    if layer.down.dtype != torch.uint8 or layer.is_repacked:
        return layer
    for name, tensor in ("gate_up", layer.gate_up), ("down", layer.down):
        if not tensor.is_contiguous():
            raise InputError(name, "must be contiguous to be repacked in place")
    return _changed(layer, lambda each: each.detach().view(len(each), each.shape[1] // UNIT, -1))


def restored(layer: Weights) -> Weights:
    """The layer as its checkpoint has it: a copy, if it has been repacked."""
    if not layer.is_repacked:
        return layer
    mxfp4 = layer.format == MXFP4
    copy = _changed(layer, lambda each: each.clone().view(len(each), each.shape[1] * UNIT, -1))
    for values, scales, halves in _matrices(copy):
        pairs, scale_lanes = _lanes_of(values, halves), _scale_lanes_of(scales, halves)
        words = values.view(torch.int64).view(pairs.shape[:-3]).clone()
        for at, bits in enumerate(_pair_bits(mxfp4)):
            pair = sum((words >> source & 1) << bit for bit, source in enumerate(bits))
            pairs[..., at // 4, at // 2 % 2, at % 2] = pair
        scale_lanes.copy_((scales - _EXPONENT_SHIFT if mxfp4 else scales.clone()).view(scale_lanes.shape))
    return copy


def _changed(layer: Weights, change: Callable[[Tensor], Tensor]) -> Weights:
    (gate_up, gate_up_scales, _), (down, down_scales, _) = _matrices(layer)
    return Weights(change(gate_up), change(gate_up_scales), change(down), change(down_scales), *layer[4:])


def _matrices(layer: Weights) -> list[tuple[Tensor, Tensor, bool]]:
    """Both weights with their scales, and whether each has a gate half and an up half."""
    assert layer.gate_up_scales is not None and layer.down_scales is not None
    return [(layer.gate_up, layer.gate_up_scales, layer.activation.gated), (layer.down, layer.down_scales, False)]


def _units_of(matrices: Tensor, halves: bool) -> Tensor:
    """[experts, unit, block, near or far, row, column]. A unit's blocks are 16 gate rows and their up rows, if any."""
    if halves:
        return torch.unflatten(matrices, 1, (2, -1, 2, 8)).transpose(1, 2)
    return torch.unflatten(matrices, 1, (-1, 2, 2, 8))


def _lanes_of(values: Tensor, halves: bool) -> Tensor:
    """A view in the order of wgmma's fragments: [experts, unit, 32 of k, lane (two sides), block, pair (three)]."""
    return torch.unflatten(_units_of(values, halves), -1, (-1, 2, 2, 4)).permute(0, 1, 5, 4, 8, 2, 6, 7, 3)


def _scale_lanes_of(scales: Tensor, halves: bool) -> Tensor:
    return _units_of(scales, halves).permute(0, 1, 5, 4, 2, 3)


def _pair_bits(mxfp4: bool) -> list[list[int]]:
    return [[*bits, *(bit ^ 16 for bit in bits)] for bits in (_MXFP4_BITS if mxfp4 else _INT4_BITS)]


def _tables(mxfp4: bool, device: torch.device) -> Tensor:
    """What each byte adds to two words, as each of their eight pairs."""
    bits = torch.arange(256, device=device)[:, None] >> torch.arange(8, device=device) & 1
    return (bits << torch.tensor(_pair_bits(mxfp4), device=device)[:, None]).sum(2)
