"""Takes over `nn.Linear` and transformers' fp8 linears."""

from typing import Any

import torch

from tilebook.client.engines.linear import fp8_linear
from tilebook.client.engines.transformers import weights
from tilebook.client.engines.transformers.readonly import unchecked
from tilebook.client.engines.transformers.shapes import Demand
from tilebook.client.engines.transformers.takeover import FP8, kernels_take, override
from tilebook.client.ops.linears import fp8_gemm_rowwise
from tilebook.client.ops.quantize import quantize_view
from tilebook.kernels.formats import FP8_BLOCK
from tilebook.kernels.tensors import DTYPE_NAMES
from tilebook.tuner.ops.eligibility import Linear

WEIGHTS = ("weight",)

_CLASSES = (
    "torch.nn.modules.linear.Linear",
    "transformers.integrations.finegrained_fp8.FP8Linear",
    "transformers.integrations.compressed_tensors.CompressedTensorsFP8Linear",
)


def matches(module: torch.nn.Module) -> bool:
    return isinstance(module, torch.nn.Linear) or type(module).__name__ == "Conv1D"  # GPT-2's linear


def unsupported_reason(module: Any, quantize: bool) -> str | None:
    if f"{type(module).__module__}.{type(module).__name__}" not in _CLASSES:
        return f"{type(module).__name__} is not a plain linear"
    reason = weights.unsupported_reason(module, "weight", quantize) or weights.unknown_tensor(module, "weight", "bias")
    if reason or (reason := _form_of(module).unsupported_reason()) or module.weight.dtype != FP8:
        return reason
    (n, k), shape = module.weight.shape, list(weights.scales_of(module, "weight").shape)
    by_rows, by_blocks = [[], [1], [1, 1], [n], [n, 1], [1, n]], [list(FP8_BLOCK.scales_shape(n, k))]
    fits = shape in (by_rows if weights.is_rowwise(module, "weight") else by_blocks)
    return None if fits else f"its scales have the shape {shape}"


def take(module: Any, name: str, model: torch.nn.Module) -> list[Demand]:
    override(module, "forward", _forward)
    # The first parameter that is neither fp8 nor a scale is as a rule the embedding, which sets the activations' type.
    dtypes = (p.dtype for label, p in model.named_parameters() if p.itemsize > 1 and "_scale" not in label)
    form = _form_of(module)._replace(dtype=DTYPE_NAMES.get(next(dtypes, torch.bfloat16), "bf16"))
    return [Demand(op_shape) for op_shape in form.op_shapes()]


def _form_of(module: Any) -> Linear:
    n, k = module.weight.shape
    return Linear(n, k, weights.format_of(module, "weight"), static=weights.input_scale(module) is not None)


def _forward(self: Any, input: torch.Tensor) -> torch.Tensor:
    with unchecked():
        weights.refuse_training(self.weight)
        return _linear(self, input)


def _linear(self: Any, input: torch.Tensor) -> torch.Tensor:
    weight, bias = self.weight, self.bias
    if not kernels_take(input) or weight.dtype != FP8:
        weight = weights.dequantized(self, input.dtype).weight
        return torch.nn.functional.linear(input, weight, None if bias is None else bias.to(input.dtype))
    rows, scales = input.reshape(-1, input.shape[-1]), weights.scales_of(self, "weight")
    if self.block_size is not None:
        return fp8_linear(input, weight, scales, bias, quantize_view(rows, "quantize"))
    scale = weights.input_scale(self)
    quantized = quantize_view(rows, "quantize_rowwise" if scale is None else "quantize_static", scale)
    fused = bias is None or bias.dtype in (torch.bfloat16, torch.float32)
    out = fp8_gemm_rowwise(*quantized, weight, scales, bias=bias if fused else None, constant_weights=True)
    out = out.to(input.dtype)
    return (out if fused else out + bias).view(*input.shape[:-1], len(weight))
