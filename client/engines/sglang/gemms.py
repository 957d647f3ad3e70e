"""What the hooks share. Each gets SGLang's original function, and calls it for what we cannot do."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from tilebook.client.engines.sglang import log
from tilebook.kernels.errors import InputError
from tilebook.tuner.ops.eligibility import unsupported_block_reason, unsupported_size_reason

Original = Callable[..., Any]
Scaled = Sequence[Tensor]  # fp8 values and their scales

serving: set[str] = set()
"""The parts at work. There are none until a model is loaded: before that, a rank has neither GPU nor settings."""
_declined: set[str] = set()


def ran(gemm: Callable[..., Tensor], out: Tensor, *operands: object) -> bool:
    try:
        gemm(*operands, out=out, constant_weights=True, timing="plain")
    except InputError as error:  # raised before anything is launched
        if (cause := f"{gemm.__name__}, {error.field}") not in _declined:
            _declined.add(cause)
            log.warning("Tilebook leaves calls like this one to DeepGEMM: %s: %s", cause, error.reason)
        return False
    return True


def unsupported_weight_reason(weight: Tensor, scales: Tensor | None, block: Sequence[int] | None) -> str | None:
    if weight.dtype != torch.float8_e4m3fn or scales is None or scales.dtype != torch.float32:
        return "its weights are not e4m3 with fp32 scales"
    return unsupported_block_reason(block) or unsupported_size_reason(weight.shape[-2], weight.shape[-1])


def unsupported_parameter_reason(layer: Any, name: str) -> str | None:
    scales = getattr(layer, f"{name}_scale_inv", getattr(layer, f"{name}_scale", None))
    return unsupported_weight_reason(getattr(layer, name), scales, getattr(method_of(layer), "weight_block_size", None))


def method_of(layer: Any) -> Any:
    """compressed-tensors keeps a layer's kernel and format in a scheme."""
    return getattr(layer, "scheme", None) or layer.quant_method
