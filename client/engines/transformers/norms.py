"""Takes over LayerNorm and RMSNorm, of which nearly every model in transformers has a class of its own."""

import inspect
from typing import Any, cast

import torch
from torch.nn import functional

from tilebook.client.engines.transformers import probe
from tilebook.client.engines.transformers.shapes import Demand
from tilebook.client.engines.transformers.takeover import kernels_take, override, twin_of
from tilebook.client.ops.norms import layer_norm, rms_norm
from tilebook.kernels.rows.config import MAX_WIDTH
from tilebook.kernels.rows.layout import FLOATS
from tilebook.kernels.tensors import DTYPE_NAMES
from tilebook.tuner.ops.eligibility import OpShape

# Some classes take another path for a certain type or number of dimensions.
_PROBES = (torch.float32, (2,)), (torch.float32, (3, 2)), (torch.bfloat16, (2, 3, 2)), (torch.float16, (1, 2))


def matches(module: torch.nn.Module) -> bool:
    named = any(word in type(module).__name__ for word in ("LayerNorm", "RMSNorm"))
    return named and not any(isinstance(part, torch.nn.Linear) for part in module.modules())  # as `PreLayerNormModel`


def unsupported_reason(module: Any, quantize: bool) -> str | None:
    weight = getattr(module, "weight", None)
    if not isinstance(weight, torch.Tensor) or weight.dim() != 1:
        return "it has no weight along one dimension"
    if weight.dtype not in FLOATS or len(weight) > MAX_WIDTH:
        return f"its weight is not bf16, fp16 or fp32 of at most {MAX_WIDTH:,} elements"
    return None if _op(module) else f"{type(module).__name__} is neither a plain LayerNorm nor a plain RMSNorm"


def take(module: Any, name: str, model: torch.nn.Module) -> list[Demand]:
    op, width = cast("str", _op(module)), len(module.weight)
    override(module, "forward", _layer_norm if op == "layernorm" else _rms_norm)
    # A norm such as `q_norm` has a row for each head in the output of `q_proj`.
    parent, _, own = name.rpartition(".")
    source = getattr(model.get_submodule(parent), f"{own.partition('_')[0]}_proj", None)
    heads = max(getattr(source, "out_features", width) // width, 1)
    return [Demand(OpShape(op, width, dtype=DTYPE_NAMES[module.weight.dtype]), heads)]


def _eps(module: Any) -> Any:
    return module.variance_epsilon if hasattr(module, "variance_epsilon") else getattr(module, "eps", None)


def _op(module: Any) -> str | None:
    """The op that the module computes, found by trying it: its name says too little. Gemma's adds 1 to its weight."""
    eps, own = _eps(module), dict(module.named_parameters())
    takes_one_input = len(inspect.signature(type(module).forward).parameters) == 2
    if not isinstance(eps, float) or not takes_one_input or not {"weight"} <= own.keys() <= {"weight", "bias"}:
        return None
    if [*module.buffers()] or own.get("bias", module.weight).shape != module.weight.shape:
        return None
    ops = ["layernorm"] if "bias" in own else ["rmsnorm", "layernorm"]
    with probe.on_cpu():
        return next((op for op in ops if all(_computes(module, op, *each) for each in _PROBES)), None)


def _computes(module: Any, op: str, dtype: torch.dtype, rows: tuple[int, ...]) -> bool:
    twin, eps, width = twin_of(module).eval(), _eps(module), len(module.weight)
    own = {name: torch.randn(weight.shape, dtype=dtype) for name, weight in module.named_parameters()}
    twin._parameters.update(own)
    # The mean tells the two ops apart, and the small row shows where eps goes.
    x = torch.randn(*rows, width, dtype=dtype) + 1
    x[..., 1, :] *= 1 if dtype == torch.float16 else eps**0.5 or 1
    normed = (functional.layer_norm if op == "layernorm" else functional.rms_norm)(x.double(), (width,), eps=eps)
    return not probe.difference(twin.forward, [x], normed * own["weight"] + own.get("bias", 0))


def _layer_norm(self: Any, x: torch.Tensor) -> torch.Tensor:
    if _differs(self, x):
        return cast("torch.Tensor", type(self).forward(self, x))
    return layer_norm(x, self.weight, self._parameters.get("bias"), _eps(self))


def _rms_norm(self: Any, x: torch.Tensor) -> torch.Tensor:
    if _differs(self, x):
        return cast("torch.Tensor", type(self).forward(self, x))
    return rms_norm(x, self.weight, _eps(self))


def _differs(module: Any, x: torch.Tensor) -> bool:
    """With mixed types each class has its own rule for the output's."""
    return bool(x.dtype != module.weight.dtype or not kernels_take(x))
