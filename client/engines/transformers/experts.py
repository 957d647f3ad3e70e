"""Takes over the modules in which transformers stacks a layer's experts."""

import copy
import inspect
from typing import Any, cast

import torch
from torch import Tensor

from tilebook.client.engines.transformers import probe, weights
from tilebook.client.engines.transformers.readonly import unchecked
from tilebook.client.engines.transformers.shapes import Demand
from tilebook.client.engines.transformers.takeover import FP8, kernels_take, override, twin_of
from tilebook.client.ops.experts import fp8_experts
from tilebook.client.ops.quantize import dense
from tilebook.kernels.experts.scales import read_scales, unsupported_scales_reason
from tilebook.kernels.formats import FP8_BLOCK, FP8_PER_CHANNEL
from tilebook.kernels.rows.quantize_reference import silu_mul_reference
from tilebook.kernels.sizes import SCALE_BLOCK
from tilebook.tuner.ops.eligibility import OpShape
from tilebook.tuner.ops.experts import experts_kind

WEIGHTS = "gate_up_proj", "down_proj"

_LAYOUT = {"has_gate": True, "is_concatenated": True, "is_transposed": False, "has_bias": False}
_KNOWN_OPTIONS = *_LAYOUT, "training", "top_k", "limit_after_act"  # the last acts only beside a limit
_IMPLEMENTATIONS = None, "eager", "auto", "batched_mm", "grouped_mm", "deepgemm", "sonicmoe"
_TOP_K_FIELDS = ("num_experts_per_tok", "num_experts_per_token", "moe_topk", "moe_k", "top_k_experts")


def matches(module: torch.nn.Module) -> bool:
    down = getattr(module, "down_proj", None)
    return isinstance(down, Tensor) and down.dim() == 3


def unsupported_reason(module: Any, quantize: bool) -> str | None:
    for flag, expected in _LAYOUT.items():
        if not all(hasattr(module, name) for name in (flag, "config", "_apply_gate")):
            return f"{type(module).__name__} does not follow transformers' interface for experts"
        if getattr(module, flag) != expected:
            return f"its {flag} is {not expected}"
    if (implementation := getattr(module.config, "_experts_implementation", None)) not in _IMPLEMENTATIONS:
        return f"its implementation is {implementation}"
    if reason := weights.unsupported_reason(module, "down_proj", quantize) or weights.unknown_tensor(module, *WEIGHTS):
        return reason
    groups, hidden, width = module.down_proj.shape
    if hidden % SCALE_BLOCK or width % SCALE_BLOCK:
        return f"its sizes, {hidden} and {width}, are not both multiples of {SCALE_BLOCK}"
    gate_up = module._parameters.get("gate_up_proj")
    if gate_up is None or (gate_up.shape, gate_up.dtype) != ((groups, 2 * width, hidden), module.down_proj.dtype):
        return "its gate_up_proj does not go with its down_proj"
    if module.down_proj.dtype == FP8:
        scales = module.gate_up_proj_scale_inv, module.down_proj_scale_inv
        if reason := unsupported_scales_reason(*scales, *module.down_proj.shape):
            return reason
    # An option may act only on inputs that the probe lacks, so each number must be a size, or be off.
    for option, value in vars(module).items():
        known = option.startswith("_") or option in _KNOWN_OPTIONS
        if isinstance(value, int | float) and not known and value not in (0, groups, hidden, width, 2 * width):
            return f"its {option} is {value}"
    return difference(module)


def difference(module: Any) -> str | None:
    """How the module's code differs from our kernels, or None. Its twin has small weights, whatever the model's."""
    groups, hidden, width, top_k = len(module.down_proj), 16, 24, 2
    twin = twin_of(module).eval()
    twin.config = copy.copy(module.config)
    twin.config._experts_implementation_internal = "eager"
    with probe.on_cpu():
        # transformers' other implementations never call the class's forward, only its `_apply_gate`.
        x = _rows(64, 2 * width)
        if reason := probe.difference(twin._apply_gate, [x], silu_mul_reference(x).double()):
            return f"its activation is not silu(gate) * up: {reason}"
        some = torch.linspace(0, groups - 1, 8, dtype=torch.float64).long()
        for x in _rows(1024, hidden), torch.randn(1, hidden, dtype=torch.bfloat16):
            ids = some[torch.rand(len(x), len(some), dtype=torch.float32).topk(top_k).indices]
            shares = torch.rand(ids.shape, dtype=x.dtype) + 0.5
            gate_up = torch.randn(groups, 2 * width, hidden, dtype=x.dtype)
            down = torch.randn(groups, hidden, width, dtype=x.dtype)
            twin._parameters.update(gate_up_proj=gate_up, down_proj=down)
            inner = silu_mul_reference(torch.einsum("tknh,th->tkn", gate_up.double()[ids], x.double()))
            expected = torch.einsum("tkhn,tkn->th", down.double()[ids], inner.double() * shares[..., None])
            if reason := probe.difference(twin.forward, [x, ids, shares], expected):
                return f"{type(module).__name__} is not a plain sum of SwiGLU experts: {reason}"
    return None if len(inspect.signature(twin.forward).parameters) == 3 else "its forward takes other arguments"


def _rows(count: int, width: int) -> Tensor:
    """Of many sizes. They are fp64, since a setting of torch may lower the precision of products in fp32."""
    return torch.randn(count, width, dtype=torch.float64) * torch.logspace(-2, 4, count, dtype=torch.float64)[:, None]


def take(module: Any, name: str, model: torch.nn.Module) -> list[Demand]:
    override(module, "forward", _forward)
    groups, hidden, width = module.down_proj.shape
    top_k = next((value for field in _TOP_K_FIELDS if type(value := getattr(module.config, field, None)) is int), None)
    scales = read_scales(module.gate_up_proj_scale_inv, module.down_proj_scale_inv, groups, hidden, width)
    format = FP8_PER_CHANNEL if scales.per_channel else FP8_BLOCK
    kind = experts_kind(format, plain=True, gated=True, top_k=top_k or 1, total=groups)
    return [Demand(OpShape(kind.op, width, hidden, groups, kind.variant if top_k else ""))]


def _forward(self: Any, hidden_states: Tensor, top_k_index: Tensor, top_k_weights: Tensor) -> Tensor:
    with unchecked():
        weights.refuse_training(self.down_proj)
        if kernels_take(hidden_states) and self.gate_up_proj.dtype == self.down_proj.dtype == FP8:
            return fp8_experts(
                dense(hidden_states.bfloat16()),
                top_k_index,
                top_k_weights.float() if top_k_weights.dtype == torch.float16 else top_k_weights,
                *(self.gate_up_proj, self.gate_up_proj_scale_inv, self.down_proj, self.down_proj_scale_inv),
            ).to(hidden_states.dtype)
    twin = weights.dequantized(self, hidden_states.dtype)
    forward = inspect.unwrap(type(self).forward)  # the plain loop, which runs on any device and type
    return cast("Tensor", forward(twin, hidden_states, top_k_index, top_k_weights))
