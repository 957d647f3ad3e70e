"""Takes over `nn.Linear` and transformers' fp8 linears."""

from typing import Any

import torch

from tilebook.client.engines.linear import fp8_linear
from tilebook.client.engines.transformers import weights
from tilebook.client.engines.transformers.shapes import LinearDemand
from tilebook.client.engines.transformers.takeover import FP8, kernels_take, override
from tilebook.client.ops.gemm import quantize_view
from tilebook.client.ops.rowwise import fp8_gemm_rowwise, quantize_view_rowwise
from tilebook.kernels.tensors import DTYPE_NAMES
from tilebook.tuner.ops.eligibility import Linear, RowwiseLinear

_FP8_CLASSES = "FP8Linear", "CompressedTensorsFP8Linear"


def matches(module: torch.nn.Module) -> bool:
    return isinstance(module, torch.nn.Linear) or type(module).__name__ == "Conv1D"  # GPT-2's linear


def fault(module: Any, quantize: bool) -> str | None:
    if type(module) is not torch.nn.Linear and type(module).__name__ not in _FP8_CLASSES:
        return f"{type(module).__name__} is not a plain linear"
    return weights.format_fault(module, "weight", quantize) or _form_of(module).fault()


def take(module: Any, name: str, model: torch.nn.Module) -> LinearDemand:
    weights.adopt(module, "weight")
    override(module, "forward", _forward)
    # The first parameter that is neither fp8 nor a scale is as a rule the embedding, which sets the activations' type.
    wide = (p.dtype for label, p in model.named_parameters() if p.itemsize > 1 and "_scale" not in label)
    form = _form_of(module)._replace(dtype=DTYPE_NAMES.get(next(wide, torch.bfloat16), "bf16"))
    return LinearDemand(tuple(form.families()))


def _form_of(module: Any) -> Linear | RowwiseLinear:
    n, k = module.weight.shape
    if weights.is_rowwise(module, "weight"):
        return RowwiseLinear(n, k, static=weights.input_scale(module) is not None)
    return Linear(n, k)


def _forward(self: Any, input: torch.Tensor) -> torch.Tensor:
    weight, bias = self.weight, self.bias
    if not kernels_take(input) or weight.dtype != FP8:
        wide = weights.widened(self, input.dtype).weight
        return torch.nn.functional.linear(input, wide, None if bias is None else bias.to(input.dtype))
    rows, scales = input.reshape(-1, input.shape[-1]), weights.scales_of(self, "weight")
    if self.block_size is not None:
        return fp8_linear(input, weight, scales, bias, quantize_view(rows))
    quantized = quantize_view_rowwise(rows, weights.input_scale(self))
    fused = bias is None or bias.dtype in (torch.bfloat16, torch.float32)
    out = fp8_gemm_rowwise(*quantized, weight, scales, bias=bias if fused else None, constant_weights=True)
    out = out.to(input.dtype)
    return (out if fused else out + bias).view(*input.shape[:-1], len(weight))
