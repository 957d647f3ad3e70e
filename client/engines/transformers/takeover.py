"""Changes what a module runs while it keeps its class, hooks and parameter names, which model code relies on."""

from collections.abc import Callable
from types import MethodType

import torch

from tilebook.client.engines.linear import block_fault
from tilebook.kernels.errors import InputError
from tilebook.kernels.quantize.reference import quantize_weights
from tilebook.kernels.sizes import SCALE_BLOCK
from tilebook.kernels.tensors import check_device, gpu_of

_FP8 = torch.float8_e4m3fn


def set_forward(module: torch.nn.Module, forward: Callable[..., torch.Tensor]) -> None:
    module.forward = MethodType(forward, module)


def common_fault(module: torch.nn.Module) -> str | None:
    """Why no kernel can take this module, whatever its kind, or None."""
    own = vars(module).get("forward")
    if own is not None and not getattr(own, "__module__", "").startswith(__package__):
        return "another library has wrapped its forward"
    for weight in module.parameters():
        if type(weight.data) is not torch.Tensor:
            return f"its weights are of the type {type(weight.data).__name__}"
        try:
            check_device("weight", weight)
        except InputError:
            return f"its weights are on {weight.device}, not on a CUDA device"
    return None


def format_fault(module: torch.nn.Module, weight: torch.Tensor, quantize: bool) -> str | None:
    """Why this weight of the module neither is block-fp8 nor is to become that, or None."""
    if not (gpu := gpu_of(weight.device)).has_fp8:
        return f"{gpu.name} has no fp8 tensor cores"
    if weight.dtype == torch.bfloat16:
        return None if quantize else "its weights are bf16, and `quantize` is off"
    if weight.dtype != _FP8:
        return f"its weights are {weight.dtype}, neither e4m3 nor bf16"
    if getattr(module, "activation_scheme", "dynamic") != "dynamic":
        return "its activations have a static scale"
    return block_fault(getattr(module, "block_size", None))


def make_block_fp8(module: torch.nn.Module, weight_name: str, scales_name: str) -> None:
    """Leaves the weight in e4m3 with fp32 scales, under the names that a checkpoint has for them."""
    weight = getattr(module, weight_name)
    if weight.dtype == _FP8:
        scales = getattr(module, scales_name).float()  # exact for ue8m0
    else:
        weight, scales = quantize_weights(weight)
        vars(module)["block_size"] = (SCALE_BLOCK, SCALE_BLOCK)
    setattr(module, weight_name, torch.nn.Parameter(weight.contiguous(), requires_grad=False))
    setattr(module, scales_name, torch.nn.Parameter(scales, requires_grad=False))
