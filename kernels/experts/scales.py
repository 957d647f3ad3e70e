"""Reads the scales of an expert layer's weights, in any of their formats, as one of the two that the kernels take."""

from typing import NamedTuple

from torch import Tensor

from tilebook.kernels.errors import InputError
from tilebook.kernels.sizes import SCALE_BLOCK, ceil_div


class Scales(NamedTuple):
    """Views that begin where the given tensors do. A scale that stands for many has a stride of 0."""

    per_channel: bool
    gate_up: Tensor
    """[experts, blocks of rows, blocks of k], or per channel [experts, width, 2] with the gate first."""
    down: Tensor
    """[experts, blocks of rows, blocks of k], or per channel [experts, hidden, 1]."""


def read_scales(gate_up: Tensor, down: Tensor, experts: int, hidden: int, width: int, gated: bool = True) -> Scales:
    """One weight's scales per tensor go with the other's in either format. The up rows begin a block of their own."""
    hidden_blocks, width_blocks, parts = ceil_div(hidden, SCALE_BLOCK), ceil_div(width, SCALE_BLOCK), 1 + gated
    shapes = (experts, parts * width_blocks, hidden_blocks), (experts, hidden_blocks, width_blocks)
    blocks = _as_blocks(gate_up, shapes[0]), _as_blocks(down, shapes[1])
    if blocks[0] is not None and blocks[1] is not None and (gate_up.shape == shapes[0] or down.shape == shapes[1]):
        return Scales(False, blocks[0], blocks[1])
    channels = _as_channels(gate_up, experts, width, parts), _as_channels(down, experts, hidden, 1)
    if channels[0] is not None and channels[1] is not None:
        return Scales(True, channels[0], channels[1])
    for at, (name, given, rows) in enumerate(
        [("gate_up_scales", gate_up, parts * width), ("down_scales", down, hidden)]
    ):
        if blocks[at] is None and channels[at] is None:
            formats = f"{list(shapes[at])} for blocks, {[experts, rows, 1]} for channels or {[experts]} for tensors"
            raise InputError(name, f"must have the shape {formats}, not {list(given.shape)}")
    raise InputError("down_scales", "blocks in one of the two weights do not go with channels or halves in the other")


def unsupported_scales_reason(gate_up: Tensor, down: Tensor, experts: int, hidden: int, width: int) -> str | None:
    """Why a layer with these scales stays on the engine's kernels, or None."""
    try:
        read_scales(gate_up, down, experts, hidden, width)
    except InputError as error:
        return f"its {error}"
    return None


def _as_blocks(scales: Tensor, shape: tuple[int, int, int]) -> Tensor | None:
    if scales.shape == shape:
        return scales
    per_tensor = scales.numel() == 1 or scales.shape in (shape[:1], (shape[0], 1), (shape[0], 1, 1))
    return scales.reshape(-1, 1, 1).expand(shape) if per_tensor else None


def _as_channels(scales: Tensor, experts: int, rows: int, parts: int) -> Tensor | None:
    """Checkpoints keep the gate and the up weights apart, so even per tensor each part may have a scale of its own."""
    if scales.shape in [(experts, count, *last) for count in (parts, parts * rows) for last in ((), (1,))]:
        return scales.reshape(experts, parts, -1).mT.expand(experts, rows, parts)
    per_tensor = _as_blocks(scales, (experts, 1, 1))
    return None if per_tensor is None else per_tensor.expand(experts, rows, parts)
