"""Takes over LayerNorm and RMSNorm, of which nearly every model in transformers has a class of its own."""

import inspect
from typing import Any, cast

import torch
from torch.nn import functional

from tilebook.client.engines.transformers.shapes import NormDemand
from tilebook.client.engines.transformers.takeover import set_forward
from tilebook.client.ops.norms import layer_norm, rms_norm
from tilebook.kernels.rows.config import MAX_WIDTH
from tilebook.kernels.rows.layout import FLOATS
from tilebook.kernels.tensors import DTYPE_NAMES


def matches(module: torch.nn.Module) -> bool:
    return any(word in type(module).__name__ for word in ("LayerNorm", "RMSNorm"))


def fault(module: Any, quantize: bool) -> str | None:
    weight = getattr(module, "weight", None)
    if not isinstance(weight, torch.Tensor) or weight.dim() != 1:
        return "it has no weight along one dimension"
    if weight.dtype not in FLOATS or len(weight) > MAX_WIDTH:
        return f"its weight is not bf16, fp16 or fp32 of at most {MAX_WIDTH:,} elements"
    return None if _op(module) else f"{type(module).__name__} is neither a plain LayerNorm nor a plain RMSNorm"


def take(module: Any, name: str, model: torch.nn.Module) -> NormDemand:
    op, width = cast("str", _op(module)), len(module.weight)
    set_forward(module, _layer_norm if op == "layernorm" else _rms_norm)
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
    trial = {name: torch.randn(width, generator=random, device="cpu") for name in own}
    # The mean tells the two ops apart, and the small row shows where eps goes.
    x = torch.randn(1, 2, width, generator=random, device="cpu") + 1
    x[0, 1] *= eps**0.5
    twin = object.__new__(type(module))  # so that neither the module's hooks nor a forward of ours run
    vars(twin).update(vars(module), _parameters=dict(module._parameters) | trial)
    try:
        got = type(module).forward(twin, x)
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
    """With mixed types each class has its own rule for the output's, and our kernels read only dense rows."""
    return bool(x.dtype != module.weight.dtype or x.stride(-1) != 1)
