"""Takes over the modules in which transformers stacks a layer's experts."""

import inspect
from typing import Any, cast

import torch

from tilebook.client.engines.transformers.shapes import ExpertsDemand
from tilebook.client.engines.transformers.takeover import FP8, kernels_take, override
from tilebook.client.engines.transformers.weights import adopt, format_fault, widened
from tilebook.client.ops.experts import fp8_experts
from tilebook.client.ops.gemm import dense
from tilebook.kernels.experts.scales import scales_fault
from tilebook.kernels.quantize.reference import silu_mul_reference
from tilebook.kernels.sizes import SCALE_BLOCK

_LAYOUT = {"has_gate": True, "is_concatenated": True, "is_transposed": False, "has_bias": False}
_TOP_K_FIELDS = ("num_experts_per_tok", "num_experts_per_token", "moe_topk", "moe_k", "top_k_experts")


def matches(module: torch.nn.Module) -> bool:
    down = getattr(module, "down_proj", None)
    return isinstance(down, torch.Tensor) and down.dim() == 3


def fault(module: Any, quantize: bool) -> str | None:
    for flag, expected in _LAYOUT.items():
        if not hasattr(module, flag):
            return f"{type(module).__name__} does not follow transformers' interface for experts"
        if getattr(module, flag) != expected:
            return f"its {flag} is {not expected}"
    if reason := format_fault(module, "down_proj", quantize):
        return reason
    _, hidden, width = module.down_proj.shape
    if hidden % SCALE_BLOCK or width % SCALE_BLOCK:
        return f"its sizes, {hidden} and {width}, are not both multiples of {SCALE_BLOCK}"
    if module.down_proj.dtype == FP8:
        scales = module.gate_up_proj_scale_inv, module.down_proj_scale_inv
        if reason := scales_fault(*scales, *module.down_proj.shape):
            return reason
    # The values are large enough to show a clamp, which several models have.
    probe = torch.linspace(-100, 100, width, dtype=torch.float32, device=module.down_proj.device).repeat(1, 2)
    if not torch.allclose(module._apply_gate(probe), silu_mul_reference(probe.clone()), rtol=1e-4, atol=1e-5):
        return "its activation is not silu(gate) * up"
    return None


def take(module: Any, name: str, model: torch.nn.Module) -> ExpertsDemand:
    adopt(module, "gate_up_proj", "down_proj")
    override(module, "forward", _forward)
    groups, hidden, width = module.down_proj.shape
    top_k = next((value for field in _TOP_K_FIELDS if type(value := getattr(module.config, field, None)) is int), None)
    return ExpertsDemand(groups, hidden, width, top_k)


def _forward(
    self: Any, hidden_states: torch.Tensor, top_k_index: torch.Tensor, top_k_weights: torch.Tensor
) -> torch.Tensor:
    if not kernels_take(hidden_states) or not self.gate_up_proj.dtype == self.down_proj.dtype == FP8:
        wide = widened(self, hidden_states.dtype)
        forward = inspect.unwrap(type(self).forward)  # the plain loop, which runs on any device and type
        return cast("torch.Tensor", forward(wide, hidden_states, top_k_index, top_k_weights))
    return fp8_experts(
        dense(hidden_states.bfloat16()),
        top_k_index,
        top_k_weights.float() if top_k_weights.dtype == torch.float16 else top_k_weights,
        *(self.gate_up_proj, self.gate_up_proj_scale_inv, self.down_proj, self.down_proj_scale_inv),
    ).to(hidden_states.dtype)
