"""A layer's fp8 weights, which stay with their scales when the model is cast, loaded into or assigned to."""

import functools
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import Module, Parameter
from torch.nn.modules.module import register_module_parameter_registration_hook

from tilebook.client.engines.transformers.takeover import FP8, twin_of
from tilebook.client.ops.gemm import dense
from tilebook.kernels.errors import InputError
from tilebook.kernels.quantize.config import FP8_MAX
from tilebook.kernels.quantize.reference import dequantize_weights, quantize_weights
from tilebook.kernels.rowwise.reference import quantize_reference
from tilebook.kernels.sizes import SCALE_BLOCK
from tilebook.kernels.tensors import VECTOR_BYTES, gpu_of
from tilebook.tuner.ops.eligibility import block_fault

SCALES = "_scale_inv"
"""What a checkpoint adds to a weight's name for its scales. compressed-tensors and ModelOpt add `_scale`."""
_INPUT_SCALES = "activation_scale", "input_scale"

_layers: weakref.WeakSet[Module] = weakref.WeakSet()


def format_fault(layer: Module, name: str, quantize: bool) -> str | None:
    """Why this weight of the layer neither has a format of our kernels nor is to get one, or None."""
    weight = getattr(layer, name)
    if not isinstance(weight, Parameter):
        return "its weight is computed, and no parameter"
    if not (gpu := gpu_of(weight.device)).has_fp8:
        return f"{gpu.name} has no fp8 tensor cores"
    if weight.dtype == torch.bfloat16:
        return None if quantize else "its weights are bf16, and `quantize` is off"
    if weight.dtype != FP8:
        return f"its weights are {weight.dtype}, neither e4m3 nor bf16"
    if name not in scaled_names(layer):
        return "its weights are e4m3 without scales"
    if not is_rowwise(layer, name):
        is_static = getattr(layer, "activation_scheme", "dynamic") != "dynamic" or input_scale(layer) is not None
        return "its activations have a static scale" if is_static else block_fault(_block_of(layer))
    scale = input_scale(layer)
    return None if scale is None or scale.numel() == 1 else "its activations have several static scales"


def is_rowwise(layer: Module, name: str) -> bool:
    """Whether the weight has scales already, and those are not for blocks."""
    return getattr(layer, name).dtype == FP8 and _block_of(layer) is None


def scales_of(layer: Module, name: str) -> Any:
    return getattr(layer, _scales_name(layer, name))


def input_scale(layer: Module) -> Tensor | None:
    """A linear's static one."""
    return next((scale for name in _INPUT_SCALES if (scale := layer._parameters.get(name)) is not None), None)


def adopt(layer: Module, *names: str) -> None:
    """Leaves these weights in e4m3 with fp32 scales. Those that are wide get a scale for each block."""
    vars(layer)["block_size"] = None if is_rowwise(layer, names[0]) else (SCALE_BLOCK, SCALE_BLOCK)
    for name in names:
        weight = getattr(layer, name)
        if weight.dtype == FP8:
            scales = scales_of(layer, name).float()  # exact for ue8m0
        else:
            weight, scales = _in_blocks(weight)
        layer._parameters.update({name: _frozen(weight), _scales_name(layer, name): _frozen(scales)})
    for name in _INPUT_SCALES:
        if (scale := layer._parameters.get(name)) is not None:
            layer._parameters[name] = _frozen(scale.float())
    vars(layer)["_apply"] = _Caster(layer)
    guard_loading(layer)


def guard_loading(module: Module) -> None:
    if _before_loading not in [getattr(each, "hook", None) for each in module._load_state_dict_pre_hooks.values()]:
        module.register_load_state_dict_pre_hook(_before_loading)


def scaled_names(layer: Module) -> list[str]:
    """The layer's own weights that have scales."""
    return [name for name in layer._parameters if _scales_name(layer, name) in layer._parameters]


def widened(layer: Module, dtype: torch.dtype) -> Any:
    """A twin of the layer with plain weights."""
    twin = twin_of(layer)
    for name in scaled_names(layer):
        weight, scales = twin._parameters[name], twin._parameters.pop(_scales_name(layer, name))
        if is_rowwise(layer, name):
            weight = (_by_scale(weight, scales) * scales.reshape(-1, 1)).view(weight.shape)
        elif weight.dtype == FP8:
            weight = dequantize_weights(weight, scales)
        twin._parameters[name] = _frozen(weight.to(dtype))
    return twin


def holds_fp8_values(weight: Tensor) -> bool:
    """As a weight does that was cast without its scales."""
    return bool(weight.abs().max() <= FP8_MAX) and torch.equal(weight.to(FP8).to(weight.dtype), weight)


def _scales_name(layer: Module, name: str) -> str:
    return f"{name}_scale" if f"{name}_scale" in layer._parameters else name + SCALES


def _block_of(layer: Module) -> Sequence[int] | None:
    scheme = getattr(layer, "quantization_scheme", None)
    return getattr(layer, "block_size", scheme and scheme.weights.block_structure)


def _by_scale(weight: Tensor, scales: Tensor) -> Tensor:
    """In fp32, with a row for each of its row-wise scales: those of rows, of an expert's halves, or of the whole."""
    return weight.float().reshape(scales.numel(), -1)


def _quantize(layer: Module, name: str, weight: Tensor) -> tuple[Tensor, Tensor]:
    """In the format of the weight that it is to replace."""
    if _block_of(layer) is not None:
        return _in_blocks(weight)
    values, scales = quantize_reference(_by_scale(weight, like := scales_of(layer, name)))
    return values.view(weight.shape), scales.view(like.shape)


def _in_blocks(weight: Tensor) -> tuple[Tensor, Tensor]:
    values, scales = quantize_weights(weight)
    n, blocks = weight.shape[-2], scales.shape[-2]
    if n % SCALE_BLOCK == 0 or blocks == 1 or n % blocks:
        return values, scales
    # To dequantise, transformers takes 192 rows with two scales for blocks of 96. Equal scales are right either way.
    scales = scales.amax(0).repeat(blocks, 1)
    return (weight / scales[0].repeat_interleave(SCALE_BLOCK)).to(FP8), scales


def _frozen(tensor: Tensor) -> Parameter:
    """One that is mapped from a file may begin anywhere."""
    tensor = dense(tensor.detach())
    return Parameter(tensor.clone() if tensor.data_ptr() % VECTOR_BYTES else tensor, requires_grad=False)


class _Caster:
    """Stands for `Module._apply`, so that `to`, `half` and their like move the weights and scales but do not cast them.

    A copy of the layer, or one that is unpickled, gets a new caster, and so becomes known here too.
    """

    def __init__(self, layer: Module) -> None:
        self.layer = layer
        _layers.add(layer)
        _watch_assignments()

    def __reduce__(self) -> tuple[Any, ...]:
        return _Caster, (self.layer,)

    def __call__(self, convert: Callable[[Tensor], Tensor], recurse: bool = True) -> Any:
        layer, names = self.layer, scaled_names(self.layer)
        own = {
            id(each) for name in names for each in (getattr(layer, name), scales_of(layer, name), input_scale(layer))
        }

        def keep_type(tensor: Tensor) -> Tensor:
            if id(tensor) not in own:
                return convert(tensor)
            moved = convert(torch.atleast_1d(tensor).view(torch.uint8))
            return (
                moved.view(tensor.dtype).view(tensor.shape) if moved.dtype == torch.uint8 else tensor.to(moved.device)
            )

        return type(layer)._apply(layer, keep_type, recurse)


@functools.cache
def _watch_assignments() -> None:
    register_module_parameter_registration_hook(_on_assignment)  # type: ignore[arg-type]


def _on_assignment(layer: Module, name: str, weight: Parameter) -> Parameter | None:
    """`layer.weight = other` brings the scales along, or makes them."""
    if "_apply" not in vars(layer) or layer not in _layers or name not in scaled_names(layer):
        return None
    if weight.dtype != FP8:
        weight, layer._parameters[_scales_name(layer, name)] = map(_frozen, _quantize(layer, name, weight))
        return weight
    for other in _layers:
        for own in scaled_names(other):
            if other._parameters[own] is weight:
                if _block_of(other) != _block_of(layer):
                    raise InputError(name, "is scaled by blocks in one of the two layers, and not in the other")
                layer._parameters[_scales_name(layer, name)] = scales_of(other, own)
    return None


def _before_loading(module: Module, state: dict[str, Tensor], prefix: str, *_: object) -> None:
    """Runs for the model first, so that a refusal comes before any weight has changed, and then for each layer."""
    for path, layer, name in _fp8_weights(module, prefix):
        key, scales_key = (f"{path}.{each}".removeprefix(".") for each in (name, _scales_name(layer, name)))
        own, given, scales = getattr(layer, name), state.get(key), state.get(scales_key)
        if given is None:
            continue
        if given.shape != own.shape:
            raise InputError("state_dict", f"{key} has the shape {list(given.shape)}, not {list(own.shape)}")
        if given.itemsize == 1:
            expected = list(scales_of(layer, name).shape)
            if given.dtype != FP8 or scales is None or list(scales.shape) != expected:
                raise InputError("state_dict", f"{key} must be wide, or e4m3 beside {scales_key} of shape {expected}")
        if layer is not module:
            continue
        # A wide one is from a state that was cast whole, or else it is new, and the scales are the old one's.
        if scales is not None and (given.dtype == FP8 or holds_fp8_values(given)):
            state[key], state[scales_key] = dense(given.to(FP8)), scales.float()
        else:
            state[key], state[scales_key] = _quantize(layer, name, given.float() if given.itemsize > 4 else given)


def _fp8_weights(module: Module, prefix: str) -> Iterator[tuple[str, Module, str]]:
    for path, layer in module.named_modules(prefix=prefix.removesuffix(".")):
        if layer in _layers:
            for name in scaled_names(layer):
                yield path, layer, name
