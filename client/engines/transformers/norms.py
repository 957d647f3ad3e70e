"""Takes over LayerNorm and RMSNorm, of which nearly every model in transformers has a class of its own."""

import inspect
from typing import Any, cast

import torch
from torch.nn import functional

from tilebook.client.engines.transformers.shapes import NormDemand
from tilebook.client.engines.transformers.takeover import kernels_take, override, twin_of
from tilebook.client.ops.norms import layer_norm, rms_norm
from tilebook.kernels.rows.config import MAX_WIDTH
from tilebook.kernels.rows.layout import FLOATS
from tilebook.kernels.tensors import DTYPE_NAMES


def matches(module: torch.nn.Module) -> bool:
    named = any(word in type(module).__name__ for word in ("LayerNorm", "RMSNorm"))
    return named and not any(isinstance(part, torch.nn.Linear) for part in module.modules())  # as `PreLayerNormModel`


def fault(module: Any, quantize: bool) -> str | None:
    weight = getattr(module, "weight", None)
    if not isinstance(weight, torch.Tensor) or weight.dim() != 1:
        return "it has no weight along one dimension"
    if weight.dtype not in FLOATS or len(weight) > MAX_WIDTH:
        return f"its weight is not bf16, fp16 or fp32 of at most {MAX_WIDTH:,} elements"
    return None if _op(module) else f"{type(module).__name__} is neither a plain LayerNorm nor a plain RMSNorm"


def take(module: Any, name: str, model: torch.nn.Module) -> NormDemand:
    op, width = cast("str", _op(module)), len(module.weight)
    override(module, "forward", _layer_norm if op == "layernorm" else _rms_norm)
    # A norm such as `q_norm` has a row for each head in the output of `q_proj`.
    parent, _, own = name.rpartition(".")
    source = getattr(model.get_submodule(parent), f"{own.partition('_')[0]}_proj", None)
    heads = max(getattr(source, "out_features", width) // width, 1)
    return NormDemand(op, width, DTYPE_NAMES[module.weight.dtype], heads)


def _eps(module: Any) -> Any:
    return module.variance_epsilon if hasattr(module, "variance_epsilon") else getattr(module, "eps", None)


def _op(module: Any) -> str | None:
    """The op that the module computes, found by trying it: its name says too little. Gemma's adds 1 to its weight."""
    eps, width, own = _eps(module), len(module.weight), dict(module.named_parameters())
    takes_one_input = len(inspect.signature(type(module).forward).parameters) == 2
    if not isinstance(eps, float) or not takes_one_input or not {"weight"} <= own.keys() <= {"weight", "bias"}:
        return None
    random = torch.Generator().manual_seed(0)
    trial = {name: torch.randn(width, generator=random, dtype=torch.float32, device="cpu") for name in own}
    # The mean tells the two ops apart, and the small row shows where eps goes.
    x = torch.randn(1, 2, width, generator=random, dtype=torch.float32, device="cpu") + 1
    x[0, 1] *= eps**0.5
    twin = twin_of(module)
    twin._parameters.update(trial)
    try:
        got = twin.forward(x)
    except (RuntimeError, ValueError, IndexError):
        return None  # it wants another shape, such as channels first
    known = {"layernorm": functional.layer_norm(x, (width,), trial["weight"], trial.get("bias"), eps)}
    if "bias" not in own:
        known["rmsnorm"] = functional.rms_norm(x, (width,), trial["weight"], eps)
    if not isinstance(got, torch.Tensor) or (got.shape, got.dtype) != (x.shape, x.dtype):
        return None
    return next((op for op, expected in known.items() if torch.allclose(got, expected, atol=1e-4)), None)


def _layer_norm(self: Any, x: torch.Tensor) -> torch.Tensor:
    if _differs(self, x):
        return cast("torch.Tensor", type(self).forward(self, x))
    return layer_norm(x, self.weight, getattr(self, "bias", None), _eps(self))


def _rms_norm(self: Any, x: torch.Tensor) -> torch.Tensor:
    if _differs(self, x):
        return cast("torch.Tensor", type(self).forward(self, x))
    return rms_norm(x, self.weight, _eps(self))


def _differs(module: Any, x: torch.Tensor) -> bool:
    """With mixed types each class has its own rule for the output's."""
    return bool(x.dtype != module.weight.dtype or not kernels_take(x))
