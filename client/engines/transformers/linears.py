"""Takes over `nn.Linear` and transformers' `FP8Linear`."""

from collections import Counter
from typing import Any

import torch

from tilebook.client.engines.linear import fp8_linear, size_fault
from tilebook.client.engines.transformers.shapes import LinearDemand
from tilebook.client.engines.transformers.takeover import format_fault, make_block_fp8, set_forward
from tilebook.kernels.tensors import DTYPE_NAMES

_ROUTERS = ("gate", "router")


def matches(module: torch.nn.Module) -> bool:
    return isinstance(module, torch.nn.Linear) or type(module).__name__ == "Conv1D"  # GPT-2's linear


def sensitive(model: Any) -> dict[str, str]:
    """The linears that are not fp8 and must not become so, with the reasons."""
    head = model.get_output_embeddings() if hasattr(model, "get_output_embeddings") else None
    owners = Counter(id(weight) for module in model.modules() for weight in module.parameters(recurse=False))
    reasons = {}
    for name, module in model.named_modules():
        if not isinstance(module, torch.nn.Linear) or module.weight.itemsize == 1:
            continue
        if module is head:
            reasons[name] = "the output head keeps its precision"
        elif name.rpartition(".")[2] in _ROUTERS:
            reasons[name] = "a router keeps its precision"
        elif owners[id(module.weight)] > 1:
            reasons[name] = "it shares its weight with another layer"
    return reasons


def fault(module: Any, quantize: bool) -> str | None:
    if type(module) is not torch.nn.Linear and type(module).__name__ != "FP8Linear":
        return f"{type(module).__name__} is not a plain linear"
    return format_fault(module, module.weight, quantize) or size_fault(*module.weight.shape)


def take(module: Any, name: str, model: torch.nn.Module) -> LinearDemand:
    make_block_fp8(module, "weight", "weight_scale_inv")
    set_forward(module, _forward)
    # The first parameter that is neither fp8 nor a scale is as a rule the embedding, which sets the activations' type.
    wide = (p.dtype for label, p in model.named_parameters() if p.itemsize > 1 and not label.endswith("scale_inv"))
    n, k = module.weight.shape
    return LinearDemand(n, k, DTYPE_NAMES.get(next(wide, torch.bfloat16), "bf16"))


def _forward(self: Any, input: torch.Tensor) -> torch.Tensor:
    return fp8_linear(input, self.weight, self.weight_scale_inv, self.bias)
