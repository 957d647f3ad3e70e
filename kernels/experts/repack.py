"""Puts 4-bit weights in the order in which the kernel's lanes read them, and back."""

import functools

import torch
from torch import Tensor

from tilebook.kernels.errors import InputError
from tilebook.kernels.experts.sizes import UNIT
from tilebook.kernels.experts.weights import Weights, check_weights
from tilebook.kernels.formats import MXFP4

_BYTES_AT_ONCE = 1 << 23  # bounds the memory that repacking takes
# cuda/dequantize.cuh reads a word as four pairs of weights. These are the bits that hold a pair's first weight, from
# its lowest on. Its second is 16 bits further round the word.
_MXFP4_BITS = (6, 7, 8, 15), (0, 1, 2, 9), (12, 13, 14, 21), (10, 3, 4, 11)
_INT4_BITS = (0, 1, 2, 3), (4, 5, 6, 7), (8, 9, 10, 11), (12, 13, 14, 15)
_EXPONENT_SHIFT = 94  # cuda/dequantize.cuh says why


def repack(layer: Weights) -> Weights:
    """Reorders 4-bit weights and their scales in place, and returns views of them. Other formats need nothing.

    Each expert's bytes stay its own, so experts may be copied or moved afterwards.
    """
    check_weights(layer, getattr(layer.down, "device", torch.device("cpu")))
    if layer.down.dtype != torch.uint8 or layer.is_repacked:
        return layer
    repacked, mxfp4 = as_repacked(layer), layer.format == MXFP4
    tables = _tables(mxfp4, layer.down.device)
    for values, scales, halves in _matrices(layer):
        step = max(_BYTES_AT_ONCE // values[0].numel(), 1)
        for some, their_scales in zip(values.detach().split(step), scales.detach().split(step), strict=True):
            pairs = _lanes_of(some, halves).flatten(-2)
            words = functools.reduce(torch.bitwise_or, (tables[at][pairs[..., at].int()] for at in range(4)))
            some.view(-1).copy_(words.reshape(-1).view(torch.uint8))
            ordered = _scale_lanes_of(their_scales, halves).clone(memory_format=torch.contiguous_format)
            if mxfp4:
                ordered.clamp_(max=255 - _EXPONENT_SHIFT).add_(_EXPONENT_SHIFT)
            their_scales.view(-1).copy_(ordered.view(-1))
    return repacked


repack_experts = repack
"""Its public name."""


def as_repacked(layer: Weights) -> Weights:
    """The views that `repack` returns, for tensors that it has reordered before."""
    if layer.down.dtype != torch.uint8 or layer.is_repacked:
        return layer
    return _reshaped(layer, [each.shape[1] // UNIT for each in layer[:4] if each is not None])


def restored(layer: Weights) -> Weights:
    """The layer as its checkpoint has it: a copy, if it has been repacked."""
    if not layer.is_repacked:
        return layer
    copy = Weights(*(each if each is None else each.clone() for each in layer.tensors), layer.activation)  # type: ignore[arg-type]
    copy, mxfp4 = (
        _reshaped(copy, [each.shape[1] * UNIT for each in layer[:4] if each is not None]),
        layer.format == MXFP4,
    )
    for values, scales, halves in _matrices(copy):
        pairs, scale_lanes = _lanes_of(values, halves), _scale_lanes_of(scales, halves)
        words = values.view(torch.int32).view(pairs.shape[:-2]).clone()
        for at, bits in enumerate(_pair_bits(mxfp4)):
            pairs[..., at // 2, at % 2] = sum((words >> source & 1) << bit for bit, source in enumerate(bits))
        scale_lanes.copy_((scales - _EXPONENT_SHIFT if mxfp4 else scales.clone()).view(scale_lanes.shape))
    return copy


def _reshaped(layer: Weights, rows: list[int]) -> Weights:
    views = {}
    for name, tensor, count in zip(layer._fields, layer.tensors, rows, strict=False):
        if tensor is None or not tensor.is_contiguous():
            raise InputError(name, "must be contiguous to be repacked in place")
        views[name] = tensor.detach().view(len(tensor), count, -1)
    return layer._replace(**views)  # type: ignore[arg-type]


def _matrices(layer: Weights) -> list[tuple[Tensor, Tensor, bool]]:
    """Both weights with their scales, and whether each has a gate half and an up half."""
    assert layer.gate_up_scales is not None and layer.down_scales is not None
    return [(layer.gate_up, layer.gate_up_scales, layer.activation.gated), (layer.down, layer.down_scales, False)]


def _units_of(matrices: Tensor, halves: bool) -> Tensor:
    """[experts, unit, block, near or far, row, column]. A unit's blocks are 16 gate rows and their up rows, if any."""
    if halves:
        return matrices.unflatten(1, (2, -1, 2, 8)).transpose(1, 2)
    return matrices.unflatten(1, (-1, 2, 2, 8))


def _lanes_of(values: Tensor, halves: bool) -> Tensor:
    """A view in the order of wgmma's fragments: [experts, unit, 32 of k, lane (two sides), word (two), pair (two)]."""
    return _units_of(values, halves).unflatten(-1, (-1, 2, 2, 4)).permute(0, 1, 5, 4, 8, 2, 6, 7, 3)


def _scale_lanes_of(scales: Tensor, halves: bool) -> Tensor:
    return _units_of(scales, halves).permute(0, 1, 5, 4, 2, 3)


def _pair_bits(mxfp4: bool) -> list[list[int]]:
    return [[*bits, *((bit + 16) % 32 for bit in bits)] for bits in (_MXFP4_BITS if mxfp4 else _INT4_BITS)]


def _tables(mxfp4: bool, device: torch.device) -> Tensor:
    """What each byte adds to a word, as each of its four pairs."""
    bits = torch.arange(256, device=device)[:, None] >> torch.arange(8, device=device) & 1
    return (bits << torch.tensor(_pair_bits(mxfp4), device=device)[:, None]).sum(2).int()
