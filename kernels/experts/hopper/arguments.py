"""What the main kernel is told of a layer's weights and activation, in the terms of cuda/layout.cuh."""

import math

from torch import Tensor

from tilebook.kernels.experts.activation import Activation
from tilebook.kernels.experts.sizes import UNIT
from tilebook.kernels.experts.weights import Weights
from tilebook.kernels.gemm.hopper.tensor_maps import Element, Layout, layout_of
from tilebook.kernels.sizes import SCALE_BLOCK
from tilebook.kernels.tensors import plane_strides

_SIGMOID_GATE, _SITU, _RELU2 = range(3)
_TANH_SLOPE = math.sqrt(2 / math.pi)
# The factors of g, g^3 and g^5 under the tanh. Those of the exact GELU are a fit, which is within 3e-5 of it.
_GELUS = {"gelu_tanh": (_TANH_SLOPE, 0.044715 * _TANH_SLOPE, 0.0), "gelu": (0.7975079, 0.03700565, -0.000351517)}
_NO_CAP = 2.0**20  # far above any activation, so that its tanh is a straight line


def layouts(layer: Weights, stage_k: int) -> list[Layout]:
    """Those of `gate_up` and `down`, and for 4 bits then those of their scales."""
    device, format = layer.down.device.index, layer.format
    if format.bits == 4:
        assert layer.gate_up_scales is not None and layer.down_scales is not None
        values = [_repacked_layout(each, UNIT * stage_k // 2) for each in (layer.gate_up, layer.down)]
        scales = layer.gate_up_scales, layer.down_scales
        return values + [_repacked_layout(each, UNIT * stage_k // format.k_multiple) for each in scales]
    element, found = Element.FP8 if format.bits == 8 else Element.BF16, []
    for weights, halves in (layer.gate_up, layer.activation.gated and layer.kernel_format), (layer.down, False):
        (experts, n, k), (expert_stride, row_stride, _) = weights.shape, plane_strides(weights)
        if halves:
            experts, n, expert_stride = 2 * experts, n // 2, n // 2 * row_stride
        found.append(layout_of(device, element, (experts, n, k), (expert_stride, row_stride), (SCALE_BLOCK, stage_k)))
    return found


def scale_strides(layer: Weights) -> tuple[int, ...]:
    if layer.format.bits != 8:
        return (0,) * 6
    scales = layer.fp8_scales
    return *plane_strides(scales.gate_up), *plane_strides(scales.down)


def beyond_plain(layer: Weights, x: Tensor, down_split: int) -> tuple[float, ...]:
    _, hidden, width = layer.sizes
    group_shift = (layer.format.k_multiple // UNIT).bit_length() - 1 if layer.format.bits == 4 else 0
    return hidden, width, plane_strides(x)[1] * x.itemsize, group_shift, down_split, *_numbers_of(layer.activation)


def _repacked_layout(tensor: Tensor, box_columns: int) -> Layout:
    """A box has at most 256 elements along a side, so they are as wide as can be."""
    per_element = 8 // tensor.itemsize
    experts, units, columns = tensor.shape
    shape, box = (experts, units, columns // per_element), (2 * SCALE_BLOCK // UNIT, box_columns // per_element)
    expert_stride, unit_stride, _ = plane_strides(tensor)
    strides = expert_stride // per_element, unit_stride // per_element
    return layout_of(tensor.device.index, Element.INT64, shape, strides, box, False)


def _numbers_of(activation: Activation) -> tuple[float, ...]:
    """The struct of cuda/activation.cuh."""
    function, limit, alpha, offset, gate_cap, up_cap = activation
    gate_limit, result_limit = (math.inf, limit) if function == "step" else (limit, math.inf)
    return (
        {"situ": _SITU, "relu2": _RELU2}.get(function, _SIGMOID_GATE),
        *_GELUS.get(function, (alpha / 2, 0.0, 0.0)),
        *(gate_limit, result_limit, limit, offset, min(gate_cap, _NO_CAP), min(up_cap, _NO_CAP)),
    )
