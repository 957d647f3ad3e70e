"""A layer's fp8 weights, which stay with their scales when the model is cast, loaded into or assigned to."""

import functools
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import Module, Parameter
from torch.nn.modules.module import register_module_parameter_registration_hook

from tilebook.client.engines.transformers.readonly import ReadOnlyParameter, plain, read_only, unchecked
from tilebook.client.engines.transformers.scales import (
    INPUT_SCALES,
    UE8M0,
    checked_scales,
    is_unscaled,
    quantize_blocks,
    quantize_rows,
)
from tilebook.client.engines.transformers.takeover import FP8, twin_of
from tilebook.client.ops.quantize import dense
from tilebook.kernels.errors import InputError
from tilebook.kernels.formats import FP8_BLOCK, FP8_PER_CHANNEL, FP8_PER_TENSOR, WeightFormat
from tilebook.kernels.tensors import VECTOR_BYTES, gpu_of
from tilebook.tuner.ops.eligibility import unsupported_block_reason

SCALES = "_scale_inv"
"""What a checkpoint adds to a weight's name for its scales. compressed-tensors and ModelOpt add `_scale`."""

adopted: weakref.WeakSet[Module] = weakref.WeakSet()


def unsupported_reason(layer: Module, name: str, quantize: bool) -> str | None:
    """Why this weight of the layer neither has a format of our kernels nor is to get one, or None."""
    weight = getattr(layer, name)
    if not isinstance(weight, Parameter):
        return "its weight is computed, not stored as a parameter"
    if not (gpu := gpu_of(weight.device)).has_fp8:
        return f"{gpu.name} has no fp8 tensor cores"
    if weight.dtype == torch.bfloat16:
        if not quantize:
            return "its weights are bf16, and `quantize` is off"
        own = (each for each in layer.parameters() if each.dtype == weight.dtype)
        return None if all(map(_is_finite, own)) else "its weights are not all finite"
    if weight.dtype != FP8:
        return f"its weights are {weight.dtype}, neither e4m3 nor bf16"
    if name not in scaled_names(layer):
        return "its weights are e4m3 without scales"
    if not is_rowwise(layer, name):
        is_static = getattr(layer, "activation_scheme", "dynamic") != "dynamic" or input_scale(layer) is not None
        return "its activations have a static scale" if is_static else unsupported_block_reason(_block_of(layer))
    scale = input_scale(layer)
    return None if scale is None or scale.numel() == 1 else "its activations have several static scales"


def unknown_tensor(layer: Module, *names: str) -> str | None:
    """A reason that names what the layer holds besides these tensors and their scales, or None."""
    known = {*INPUT_SCALES, *names, *(scales_name(layer, name) for name in names)}
    known |= {f"{name}_activation_scale" for name in names}  # experts quantise their inputs dynamically
    held = (name for name, _ in (*layer.named_parameters(), *layer.named_buffers()))
    return next((f"our kernels would ignore its {name}" for name in held if name not in known), None)


def is_rowwise(layer: Module, name: str) -> bool:
    """Whether the weight has scales already, and those are not for blocks."""
    return getattr(layer, name).dtype == FP8 and _block_of(layer) is None


def format_of(layer: Module, name: str) -> WeightFormat:
    """The one that the weight has, or is to get."""
    if not is_rowwise(layer, name):
        return FP8_BLOCK
    return FP8_PER_TENSOR if scales_of(layer, name).numel() == 1 else FP8_PER_CHANNEL


def scales_name(layer: Module, name: str) -> str:
    return f"{name}_scale" if f"{name}_scale" in layer._parameters else name + SCALES


def scales_of(layer: Module, name: str) -> Any:
    return getattr(layer, scales_name(layer, name))


def input_scale(layer: Module) -> Tensor | None:
    """A linear's static one."""
    return next((scale for name in INPUT_SCALES if (scale := layer._parameters.get(name)) is not None), None)


def scaled_names(layer: Module) -> list[str]:
    """The layer's own weights that have scales."""
    return [name for name in layer._parameters if scales_name(layer, name) in layer._parameters]


def all_scales(layer: Module) -> dict[str, Tensor]:
    """Those of the layer's e4m3 weights, and of their input."""
    names = [scales_name(layer, name) for name in scaled_names(layer) if getattr(layer, name).dtype == FP8]
    names += INPUT_SCALES if names else ()
    return {name: scales for name in names if (scales := layer._parameters.get(name)) is not None}


def adopt(layer: Module, names: Sequence[str], ue8m0: bool) -> None:
    """Leaves these weights in e4m3 with fp32 scales. Those in bf16 get a scale for each block."""
    if layer in adopted:
        return
    own = {name: checked_scales(name, scales) for name, scales in all_scales(layer).items()}
    # transformers casts scales to this type as it loads them, so those that we make must survive that.
    stored = next((scales.dtype for scales in all_scales(layer).values()), torch.float32)
    vars(layer)["_scales_dtype"] = UE8M0 if ue8m0 or stored.itemsize == 1 else stored
    vars(layer)["block_size"] = None if is_rowwise(layer, names[0]) else FP8_BLOCK.scale_block
    for name in names:
        weight = getattr(layer, name)
        own |= {name: weight} if weight.dtype == FP8 else quantized(layer, name, weight)
    for name, tensor in own.items():
        if (old := layer._parameters.get(name)) is not None:
            old.__class__ = ReadOnlyParameter  # a trainer that still holds it would write to no effect
        layer._parameters[name] = frozen(tensor)
    vars(layer)["_apply"] = _Caster(layer)


def refuse_training(weight: Tensor) -> None:
    if weight.requires_grad and torch.is_grad_enabled():
        raise InputError("weight", "requires a gradient, but the fp8 kernels have no backward pass")


def quantized(layer: Any, name: str, weight: Tensor) -> dict[str, Tensor]:
    """The weight and its scales by their names, in the layer's format."""
    if layer.block_size is None:
        values, scales = quantize_rows(weight.detach(), scales_of(layer, name).shape, layer._scales_dtype)
    else:
        values, scales = quantize_blocks(weight.detach(), layer._scales_dtype)
    return {name: values, scales_name(layer, name): scales}


def check_new_weight(key: str, weight: Tensor) -> None:
    """One that is to be quantised."""
    if not weight.is_floating_point() or weight.itemsize == 1 or is_unscaled(weight):
        way = "give `load_state_dict` true values in 16 bits or more, or e4m3 with its scales"
        raise InputError(key, f"holds quantised values, as {weight.dtype}, without their scales: {way}")
    if not _is_finite(weight):
        raise InputError(key, "holds values that are not finite, so it has no scales")


def checked_new_scales(layer: Any, key: str, scales: Tensor) -> Tensor:
    """In the form of those that the key's last part names."""
    own = getattr(layer, key.rpartition(".")[2])
    if scales.shape != own.shape and not scales.numel() == own.numel() == 1:
        raise InputError(key, f"has the shape {list(scales.shape)}, not {list(own.shape)}")
    return checked_scales(key, scales, ue8m0=layer._scales_dtype == UE8M0).reshape(own.shape)


def dequantized(layer: Module, dtype: torch.dtype) -> Any:
    """A twin of the layer with plain weights."""
    twin = twin_of(layer)
    for name in scaled_names(layer):
        weight, scales = twin._parameters[name], twin._parameters.pop(scales_name(layer, name))
        if weight.dtype == FP8:
            weight = format_of(layer, name).dequantize(weight, scales)
        twin._parameters[name] = Parameter(weight.to(dtype), requires_grad=False)
    return twin


def frozen(tensor: Tensor) -> Parameter:
    """One that is mapped from a file may begin anywhere."""
    tensor = dense(plain(tensor))
    return read_only(tensor.clone() if tensor.data_ptr() % VECTOR_BYTES else tensor)


def _is_finite(weight: Tensor) -> bool:
    return not weight.numel() or all(bound.isfinite() for bound in weight.aminmax())


def _block_of(layer: Module) -> Sequence[int] | None:
    scheme = getattr(layer, "quantization_scheme", None)
    return getattr(layer, "block_size", scheme and scheme.weights.block_structure)


class _Caster:
    """Stands for `Module._apply`, so that `to`, `half` and their like move the weights and scales but do not cast them.

    A copy of the layer, or one that is unpickled, gets a new caster, and so becomes known here too.
    """

    def __init__(self, layer: Module) -> None:
        self.layer = layer
        adopted.add(layer)
        _watch_assignments()

    def __reduce__(self) -> tuple[Any, ...]:
        return _Caster, (self.layer,)

    def __call__(self, convert: Callable[[Tensor], Tensor], recurse: bool = True) -> Any:
        layer, names = self.layer, [*scaled_names(self.layer), *all_scales(self.layer)]
        own = {id(getattr(layer, name)) for name in names}

        def keep_type(tensor: Tensor) -> Tensor:
            if id(tensor) not in own:
                return convert(tensor)
            moved = convert(torch.atleast_1d(tensor).view(torch.uint8))
            if moved.dtype != torch.uint8:
                return tensor.detach().to(moved.device)
            return moved.view(tensor.dtype).view(tensor.shape)

        with unchecked():
            type(layer)._apply(layer, keep_type, recurse)
        for name in names:
            getattr(layer, name).__class__ = ReadOnlyParameter  # some moves make new parameters
        return layer


@functools.cache
def _watch_assignments() -> None:
    register_module_parameter_registration_hook(_on_assignment)


def _on_assignment(layer: Any, name: str, given: Parameter | None) -> Any:
    """`layer.weight = other` brings the scales along, or makes them."""
    if "_apply" not in vars(layer) or layer not in adopted or given is None or given is layer._parameters.get(name):
        return None
    if name in all_scales(layer):
        return frozen(checked_new_scales(layer, name, given))
    if name not in scaled_names(layer):
        return None
    for other in adopted:
        for own in scaled_names(other):
            if other._parameters[own] is given:
                if _block_of(other) != _block_of(layer):
                    raise InputError(name, "is scaled by blocks in one of the two layers, and not in the other")
                checked_scales(name, scales_of(other, own), ue8m0=layer._scales_dtype == UE8M0)
                layer._parameters[scales_name(layer, name)] = scales_of(other, own)
                return None
    if is_rowwise(layer, name) and given.shape != getattr(layer, name).shape:
        raise InputError(name, "must keep its shape, since its scales are not for blocks")
    check_new_weight(name, given)
    layer._parameters.update({key: frozen(tensor) for key, tensor in quantized(layer, name, given).items()})
    return layer._parameters[name]
