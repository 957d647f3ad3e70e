"""`load_state_dict` checks all that it is given, and then writes each fp8 weight together with its scales."""

from typing import Any

from torch import Tensor
from torch.nn import Module

from tilebook.client.engines.transformers import weights
from tilebook.client.engines.transformers.readonly import plain
from tilebook.client.engines.transformers.scales import UE8M0, checked_scales, holds_values_of, is_unscaled
from tilebook.client.engines.transformers.takeover import FP8
from tilebook.kernels.errors import InputError


def guard(module: Module) -> None:
    if _before_loading not in [getattr(each, "hook", None) for each in module._load_state_dict_pre_hooks.values()]:
        module.register_load_state_dict_pre_hook(_before_loading)


def check(module: Module, state: dict[str, Tensor], prefix: str = "") -> None:
    """Refuses a state that the module could not load rightly."""
    for path, layer in module.named_modules(prefix=prefix.removesuffix("."), remove_duplicate=False):
        (_checked if layer in weights.adopted else _check_left_layer)(layer, state, f"{path}." if path else "")


def _before_loading(layer: Module, state: dict[str, Any], prefix: str, options: dict[str, Any], *_: object) -> None:
    """Runs for the model first, so that a refusal comes before any weight has changed, and then for each layer."""
    if layer not in weights.adopted:
        check(layer, state, prefix)
        return
    new = _checked(layer, state, prefix)
    for name in new.keys() & weights.scaled_names(layer):
        has_scales = weights.scales_name(layer, name) in new
        new |= {name: new[name].to(FP8)} if has_scales else weights.quantized(layer, name, new[name])
    for name, tensor in new.items():
        if options.get("assign_to_params_buffers"):
            layer._parameters[name] = weights.frozen(tensor)
        else:
            plain(getattr(layer, name)).copy_(tensor.detach())
        state[prefix + name] = getattr(layer, name)  # which leaves torch nothing to write


def _checked(layer: Module, state: dict[str, Tensor], start: str) -> dict[str, Tensor]:
    """The layer's fp8 tensors in the state. A weight comes with scales if, and only if, it holds e4m3 values."""
    new = {}
    for name in weights.all_scales(layer):
        if start + name in state:
            new[name] = weights.checked_new_scales(layer, start + name, state[start + name])
    for name in weights.scaled_names(layer):
        key, scales, own = start + name, weights.scales_name(layer, name), getattr(layer, name)
        if (given := state.get(key)) is None:
            continue
        new[name] = given
        if given.shape != own.shape:
            raise InputError("state_dict", f"{key} has the shape {list(given.shape)}, not {list(own.shape)}")
        if given.dtype == FP8 and scales not in new:
            raise InputError("state_dict", f"{key} is e4m3, so it must come beside {start}{scales}")
        if given.dtype == FP8 or (scales in new and given.itemsize > 1 and is_unscaled(given)):
            continue  # in more bits, it is from a state that was cast whole
        weights.check_new_weight(key, given)
        # Scales beside a new weight are the old one's.
        if new.pop(scales, None) is not None and holds_values_of(FP8, given):
            raise InputError("state_dict", f"{key} may be scaled or not: give it as e4m3, or without {start}{scales}")
    return new


def _check_left_layer(layer: Module, state: dict[str, Tensor], start: str) -> None:
    """torch would cast between fp8 and other types, with no thought of the scales."""
    for name, own in layer.named_parameters(recurse=False):
        given = state.get(start + name)
        if isinstance(given, Tensor) and given.dtype != own.dtype and FP8 in (given.dtype, own.dtype):
            raise InputError("state_dict", f"{start}{name} is {given.dtype}, but its layer was left in {own.dtype}")
    for name, old in weights.all_scales(layer).items():
        if start + name in state:
            scales = checked_scales(start + name, state[start + name], ue8m0=old.itemsize == 1)
            state[start + name] = scales.to(UE8M0).view(old.dtype) if old.itemsize == 1 else scales
