"""A layer's block-fp8 weights, which stay with their scales when the model is cast, loaded into or assigned to."""

import functools
import weakref
from collections.abc import Callable, Iterator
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
from tilebook.kernels.sizes import SCALE_BLOCK

SCALES = "_scale_inv"
"""What a checkpoint adds to a weight's name for its scales."""

_layers: weakref.WeakSet[Module] = weakref.WeakSet()


def make_block_fp8(layer: Module, *names: str) -> None:
    """Leaves these weights in e4m3 with fp32 scales."""
    for name in names:
        weight = getattr(layer, name)
        if weight.dtype == FP8:
            scales = getattr(layer, name + SCALES).float()  # exact for ue8m0
        else:
            weight, scales = _quantize(weight)
            vars(layer)["block_size"] = (SCALE_BLOCK, SCALE_BLOCK)
        layer._parameters.update({name: _frozen(weight), name + SCALES: _frozen(scales)})
    vars(layer)["_apply"] = _Caster(layer)
    guard_loading(layer)


def guard_loading(module: Module) -> None:
    if _before_loading not in [getattr(each, "hook", None) for each in module._load_state_dict_pre_hooks.values()]:
        module.register_load_state_dict_pre_hook(_before_loading)


def scaled_names(layer: Module) -> list[str]:
    """The layer's own weights that have scales."""
    return [name for name in layer._parameters if name + SCALES in layer._parameters]


def widened(layer: Module, dtype: torch.dtype) -> Any:
    """A twin of the layer with plain weights."""
    twin = twin_of(layer)
    for name in scaled_names(layer):
        weight, scales = twin._parameters[name], twin._parameters.pop(name + SCALES)
        wide = dequantize_weights(weight, scales) if weight.dtype == FP8 else weight
        twin._parameters[name] = _frozen(wide.to(dtype))
    return twin


def _quantize(weight: Tensor) -> tuple[Tensor, Tensor]:
    values, scales = quantize_weights(weight)
    n, blocks = weight.shape[-2], scales.shape[-2]
    if n % SCALE_BLOCK == 0 or blocks == 1 or n % blocks:
        return values, scales
    # To dequantise, transformers takes 192 rows with two scales for blocks of 96. Equal scales are right either way.
    scales = scales.amax(0).repeat(blocks, 1)
    return (weight / scales[0].repeat_interleave(SCALE_BLOCK)).to(FP8), scales


def _frozen(tensor: Tensor) -> Parameter:
    return Parameter(dense(tensor.detach()), requires_grad=False)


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
        own = {id(getattr(self.layer, name + end)) for name in scaled_names(self.layer) for end in ("", SCALES)}

        def keep_type(tensor: Tensor) -> Tensor:
            if id(tensor) not in own:
                return convert(tensor)
            moved = convert(tensor.view(torch.uint8))
            return moved.view(tensor.dtype) if moved.dtype == torch.uint8 else tensor.to(moved.device)

        return type(self.layer)._apply(self.layer, keep_type, recurse)


@functools.cache
def _watch_assignments() -> None:
    register_module_parameter_registration_hook(_on_assignment)  # type: ignore[arg-type]


def _on_assignment(layer: Module, name: str, weight: Parameter) -> Parameter | None:
    """`layer.weight = other` brings the scales along, or makes them."""
    if "_apply" not in vars(layer) or layer not in _layers or name not in scaled_names(layer):
        return None
    if weight.dtype != FP8:
        weight, layer._parameters[name + SCALES] = map(_frozen, _quantize(weight))
        return weight
    for other in _layers:
        for own in scaled_names(other):
            if other._parameters[own] is weight:
                layer._parameters[name + SCALES] = other._parameters[own + SCALES]
    return None


def _before_loading(module: Module, state: dict[str, Tensor], prefix: str, *_: object) -> None:
    """Runs for the model first, so that a refusal comes before any weight has changed, and then for each layer."""
    for key, layer, own in _fp8_weights(module, prefix):
        given, scales = state.get(key), state.get(key + SCALES)
        if given is None:
            continue
        if given.shape != own.shape:
            raise InputError("state_dict", f"{key} has the shape {list(given.shape)}, not {list(own.shape)}")
        if given.itemsize == 1:
            expected = list(layer.get_parameter(key.rpartition(".")[2] + SCALES).shape)
            if given.dtype != FP8 or scales is None or list(scales.shape) != expected:
                raise InputError("state_dict", f"{key} must be wide, or e4m3 beside {key}{SCALES} of shape {expected}")
        if layer is not module:
            continue
        if scales is not None and (given.dtype == FP8 or _holds_fp8_values(given)):
            state[key], state[key + SCALES] = dense(given.to(FP8)), scales.float()
        else:
            state[key], state[key + SCALES] = _quantize(given.float() if given.itemsize > 4 else given)


def _fp8_weights(module: Module, prefix: str) -> Iterator[tuple[str, Module, Tensor]]:
    for path, layer in module.named_modules(prefix=prefix.removesuffix(".")):
        if layer in _layers:
            for name in scaled_names(layer):
                yield f"{path}.{name}".removeprefix("."), layer, getattr(layer, name)


def _holds_fp8_values(weight: Tensor) -> bool:
    """As in a state that was cast whole. Otherwise it is a new weight, and the scales beside it are the old one's."""
    return bool(weight.abs().max() <= FP8_MAX) and torch.equal(weight.to(FP8).to(weight.dtype), weight)
