"""Changes what a module runs while it keeps its class, hooks and parameter names, which model code relies on."""

import os
from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import Module

from tilebook.client.engines.transformers.readonly import ReadOnly
from tilebook.kernels.errors import InputError
from tilebook.kernels.rows.layout import FLOATS
from tilebook.kernels.tensors import check_device

FP8 = torch.float8_e4m3fn

_INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"
_COMPRESSED_FORWARD = "compressed_tensors.quantization.lifecycle.forward"
_BOUND = "forward", "_apply", "save_pretrained", "_compiled_call_impl"


def override(module: Module, method: str, function: Callable[..., Any]) -> None:
    """Unlike a bound method, a partial survives pickling."""
    vars(module)[method] = partial(function, module)


def is_taken(module: Module) -> bool:
    function = getattr(vars(module).get("forward"), "func", None)
    return getattr(function, "__module__", "").startswith(__package__)


def _is_wrapped(module: Module) -> bool:
    """By a library whose wrapper we cannot stand in for. That of compressed-tensors takes the name of what it wraps."""
    if "forward" not in vars(module) or is_taken(module):
        return False
    return getattr(module.forward, "__globals__", {}).get("__name__") != _COMPRESSED_FORWARD


def twin_of(module: Module, twins: dict[Module, Module] | None = None) -> Any:
    """A copy on the same tensors that runs its class's own code: no forward hook, and no method set on the instance."""
    twins = {} if twins is None else twins
    if module not in twins:
        twins[module] = twin = object.__new__(type(module))
        vars(twin).update(
            {name: value for name, value in vars(module).items() if name not in _BOUND},
            _parameters=dict(module._parameters),
            _buffers=dict(module._buffers),
            _modules={name: None if part is None else twin_of(part, twins) for name, part in module._modules.items()},
            _forward_hooks=OrderedDict(),
            _forward_pre_hooks=OrderedDict(),
        )
    return twins[module]


def has_values(tensor: Tensor) -> bool:
    """Whether all of them are here to be read, unlike those of a sharded or offloaded weight."""
    return type(tensor.data) in (Tensor, ReadOnly) and not tensor.is_meta and tensor.numel() > 0


def kernels_take(x: Tensor) -> bool:
    """A model may be moved off its GPU, or cast to fp64, after it was accelerated."""
    return (x.is_cuda or _INTERPRETED) and x.dtype in FLOATS


def unsupported_reason(module: Module) -> str | None:
    """Why no kernel can take this module, whatever its kind, or None."""
    if any(map(_is_wrapped, module.modules())):
        return "another library has wrapped its forward"
    if any(part._forward_hooks or part._forward_pre_hooks for part in module.modules() if part is not module):
        return "a module inside it has a hook, which our kernels would not call"
    for weight in module.parameters():
        if type(weight.data) not in (Tensor, ReadOnly):
            return f"its weights are of the type {type(weight.data).__name__}"
        try:
            check_device("weight", weight)
        except InputError:
            return f"its weights are on {weight.device}, not on a CUDA device"
    return None
