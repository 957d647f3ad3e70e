"""The weights of a layer of experts, in any format."""

from typing import NamedTuple

import torch
from torch import Tensor

from tilebook.kernels.errors import InputError
from tilebook.kernels.experts.activation import SILU, Activation
from tilebook.kernels.experts.scales import Scales, read_scales
from tilebook.kernels.experts.sizes import MAX_EXPERTS, UNIT, is_plain, unsupported_size_reason
from tilebook.kernels.formats import BF16, FP8_BLOCK, FP8_PER_CHANNEL, INT4_GROUPS, MXFP4, WeightFormat
from tilebook.kernels.tensors import check_tensor

_FP8, _BF16, _BYTES = torch.float8_e4m3fn, torch.bfloat16, torch.uint8


class Weights(NamedTuple):
    """`gate_up` is [experts, 2 * width, hidden] with the gate first, and `down` is [experts, hidden, width].

    Without a gate, `gate_up` has `width` rows. The types of the weights and their scales name the format:

    bf16    has no scales.
    e4m3    has fp32 scales, for each block of 128x128, each row ([experts, rows, 1]) or each expert ([experts], or
            [experts, 2] for the gate and the up apart).
    uint8   holds two weights, the first in its low half, and has scales [experts, rows, groups]. They are uint8 for
            mxfp4, and bf16 for int4 with 8 added, in groups of 32, 64 or 128. Both must go through `repack_experts`.

    Biases are bf16 [experts, rows].
    """

    gate_up: Tensor
    gate_up_scales: Tensor | None
    down: Tensor
    down_scales: Tensor | None
    gate_up_bias: Tensor | None = None
    down_bias: Tensor | None = None
    activation: Activation = SILU

    @property
    def tensors(self) -> tuple[Tensor | None, ...]:
        return self[:-1]

    @property
    def is_repacked(self) -> bool:
        return self.down.dtype == _BYTES and self.gate_up.shape[2] == self.down.shape[1] * UNIT * UNIT // 2

    @property
    def sizes(self) -> tuple[int, int, int]:
        """The count of experts, the hidden size and the width."""
        experts, rows, columns = self.down.shape
        if self.is_repacked:
            rows, columns = rows * UNIT, columns // UNIT
        return experts, rows, columns * 2 if self.down.dtype == _BYTES else columns

    @property
    def format(self) -> WeightFormat:
        """Scales for whole tensors count as per channel."""
        if self.down.dtype == _FP8:
            return FP8_PER_CHANNEL if self.fp8_scales.per_channel else FP8_BLOCK
        if self.down_scales is None:
            return BF16
        return MXFP4 if self.down_scales.dtype == _BYTES else INT4_GROUPS[_group_of(self.down, self.down_scales)]

    @property
    def fp8_scales(self) -> Scales:
        assert self.gate_up_scales is not None and self.down_scales is not None
        return read_scales(self.gate_up_scales, self.down_scales, *self.sizes, gated=self.activation.gated)

    @property
    def is_biased(self) -> bool:
        return self.gate_up_bias is not None or self.down_bias is not None

    @property
    def is_plain(self) -> bool:
        return is_plain(*self.sizes[1:], self.activation, self.is_biased)

    @property
    def needs_hopper(self) -> bool:
        return self.down.dtype != _FP8 or not self.is_plain

    @property
    def kernel_format(self) -> WeightFormat | None:
        """None for a plain layer in block fp8, which has kernels of its own."""
        return None if (format := self.format) == FP8_BLOCK and self.is_plain else format

    def of_experts(self, first: int, end: int) -> "Weights":
        """Views. A scale for the whole layer stays as it is."""
        return Weights._make(
            each[first:end] if isinstance(each, Tensor) and each.shape[:1] == self.down.shape[:1] else each
            for each in self
        )


ExpertWeights = Weights
"""Its public name."""


def check_weights(layer: Weights, device: torch.device, wanted_hidden: int | None = None) -> None:
    """In either order, if they have 4 bits. Scales of fp8 weights may have any strides."""
    gate_up, gate_up_scales, down, down_scales, gate_up_bias, down_bias, activation = layer
    if not isinstance(activation, Activation):
        raise InputError("activation", f"must be an Activation, not {type(activation).__name__}")
    if reason := activation.unsupported_reason():
        raise InputError("activation", reason.removeprefix("its "))
    for name, weight in ("down", down), ("gate_up", gate_up):
        check_tensor(name, weight, device, (_FP8, _BF16, _BYTES) if name == "down" else (down.dtype,))
        if weight.dim() != 3 or not 0 < len(weight) <= MAX_EXPERTS:
            raise InputError(name, f"must be a stack of 1 to {MAX_EXPERTS:,} matrices, not {list(weight.shape)}")
    experts, hidden, width = layer.sizes
    if wanted_hidden not in (None, hidden):
        raise InputError("down", f"must be [experts, {wanted_hidden}, width], not {[experts, hidden, width]}")
    rows, packed = width * (1 + activation.gated), down.dtype == _BYTES
    unit = UNIT if layer.is_repacked else 1
    for name, scales in ("down_scales", down_scales), ("gate_up_scales", gate_up_scales):
        if (scales is None) != (down.dtype == _BF16):
            raise InputError(name, f"must be None if, and only if, the weights are bf16. They are {down.dtype}")
        if scales is not None:
            check_tensor(name, scales, device, (_BYTES, _BF16) if packed else (torch.float32,))
    if packed and down_scales is not None:
        group = MXFP4.k_multiple if down_scales.dtype == _BYTES else _group_of(down, down_scales)
        if group not in INT4_GROUPS:
            raise InputError("down_scales", f"must be for groups of 32, 64 or 128, unlike {list(down_scales.shape)}")
    if reason := unsupported_size_reason(hidden, width, FP8_BLOCK if down.dtype == _FP8 else layer.format):
        raise InputError("down", reason)
    check_tensor("gate_up", gate_up, device, (down.dtype,), (experts, rows // unit, unit * hidden >> packed))
    format = layer.format  # which checks the scales of fp8 weights
    for name, scales, n, k in (
        ("gate_up_scales", gate_up_scales, rows, hidden),
        ("down_scales", down_scales, hidden, width),
    ):
        if packed and scales is not None:
            dtype = _BYTES if format == MXFP4 else _BF16
            _check_dense(name, scales, device, dtype, (experts, n // unit, unit * k // format.k_multiple))
    for name, bias, n in ("gate_up_bias", gate_up_bias, rows), ("down_bias", down_bias, hidden):
        if bias is not None:
            _check_dense(name, bias, device, _BF16, (experts, n))


def _group_of(values: Tensor, scales: Tensor) -> int:
    return 2 * values.numel() // max(scales.numel(), 1)


def _check_dense(name: str, tensor: Tensor, device: torch.device, dtype: torch.dtype, shape: tuple[int, ...]) -> None:
    check_tensor(name, tensor, device, (dtype,), shape)
    if not tensor.is_contiguous():
        raise InputError(name, "must be contiguous")
