"""Takes over `nn.Linear` and transformers' `FP8Linear`."""

from typing import Any, cast

import torch

from tilebook.client.engines.linear import fp8_linear
from tilebook.client.engines.transformers.shapes import LinearDemand
from tilebook.client.engines.transformers.takeover import FP8, format_fault, kernels_take, override
from tilebook.client.engines.transformers.weights import make_block_fp8, widened
from tilebook.client.ops.gemm import quantize_view
from tilebook.kernels.tensors import DTYPE_NAMES
from tilebook.tuner.ops.eligibility import size_fault


def matches(module: torch.nn.Module) -> bool:
    return isinstance(module, torch.nn.Linear) or type(module).__name__ == "Conv1D"  # GPT-2's linear


def fault(module: Any, quantize: bool) -> str | None:
    if type(module) is not torch.nn.Linear and type(module).__name__ != "FP8Linear":
        return f"{type(module).__name__} is not a plain linear"
    return format_fault(module, module.weight, quantize) or size_fault(*module.weight.shape)


def take(module: Any, name: str, model: torch.nn.Module) -> LinearDemand:
    make_block_fp8(module, "weight")
    override(module, "forward", _forward)
    # The first parameter that is neither fp8 nor a scale is as a rule the embedding, which sets the activations' type.
    wide = (p.dtype for label, p in model.named_parameters() if p.itemsize > 1 and not label.endswith("scale_inv"))
    n, k = module.weight.shape
    return LinearDemand(n, k, DTYPE_NAMES.get(next(wide, torch.bfloat16), "bf16"))


def _forward(self: Any, input: torch.Tensor) -> torch.Tensor:
    if not kernels_take(input) or self.weight.dtype != FP8:
        return cast("torch.Tensor", widened(self, input.dtype).forward(input))
    quantized = quantize_view(input.reshape(-1, input.shape[-1]))
    return fp8_linear(input, self.weight, self.weight_scale_inv, self.bias, quantized)
