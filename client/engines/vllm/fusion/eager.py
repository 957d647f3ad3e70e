"""Wraps the norms and gates that run outside torch.compile: whole models, and shared experts inside vLLM's MoE op.

A wrapper calls the layer's own code while it is traced, and on any input that our kernels do not take.
"""

import inspect
import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_compiling
from torch.nn import Module

from tilebook.client.engines.report import Report
from tilebook.client.engines.vllm import api, handover
from tilebook.client.engines.vllm.fusion import survey
from tilebook.client.engines.vllm.fusion.layouts import fits_rows
from tilebook.client.ops import fused
from tilebook.client.ops.norms import add_rms_norm, rms_norm
from tilebook.kernels.rows.fused_reference import norm_reference
from tilebook.kernels.sizes import SCALE_BLOCK

_TOLERANCE = 0.01  # of a row's length: twice what three roundings to bf16 can cost
_UNKNOWN_READER = "its output is not known to go straight to one of our GEMMs"


@dataclass(eq=False)
class _Wrapper:
    theirs: Callable[..., Any]


@dataclass(eq=False)
class _Norm(_Wrapper):
    layer: Any
    offset: float
    quantize: bool

    def __call__(self, x: Tensor, residual: Tensor | None = None) -> Any:
        weight, eps = self.layer.weight, self.layer.variance_epsilon  # a reload may replace the weight
        if is_compiling() or not (fits_rows(x, residual) and weight.device == x.device):
            return self.theirs(x, residual)
        if self.quantize:
            outputs = handover.attach(fused.norm(x, residual, weight, eps, self.offset, True, True))
        elif self.offset:
            outputs = list(fused.norm(x, residual, weight, eps, self.offset, True, False))
        else:
            return rms_norm(x, weight, eps) if residual is None else add_rms_norm(x, residual, weight, eps)
        return outputs[0] if residual is None else tuple(outputs)


@dataclass(eq=False)
class _Activation(_Wrapper):
    activation: str

    def __call__(self, x: Tensor) -> Any:
        if is_compiling() or not (fits_rows(x) and x.shape[1] % (2 * SCALE_BLOCK) == 0):
            return self.theirs(x)
        gate, up = x.chunk(2, 1)
        return handover.attach(fused.gate(up, gate, None, self.activation, 0.0, True))[0]


@dataclass(eq=False)
class _SigmoidGate(_Wrapper):
    returns_scales: bool

    def __call__(self, x: Tensor, gate: Tensor, *arguments: Any, **options: Any) -> Any:
        """Further arguments ask for vLLM's own fp8."""
        if is_compiling() or arguments or options or not fits_rows(x, gate):
            return self.theirs(x, gate, *arguments, **options)
        out = handover.attach(fused.gate(x, gate, None, "sigmoid", 0.0, True))[0]
        return (out, None) if self.returns_scales else out


class _GatedNorm(_Wrapper):
    """Of a linear-attention layer, which calls it with these keywords and passes its result on to a linear."""

    _KEYWORDS = frozenset("x z weight out out_proj eps num_v_heads head_v_dim norm_before_gate activation".split())  # noqa: SIM905

    def __call__(self, *arguments: Any, **given: Any) -> Any:
        if is_compiling() or arguments or given.keys() != self._KEYWORDS:
            return self.theirs(*arguments, **given)
        x, z, weight, activation = given["x"], given["z"], given["weight"], survey.GATES.get(given["activation"])
        known = given["norm_before_gate"] and (weight.shape, weight.dtype) == ((SCALE_BLOCK,), x.dtype)
        if not (activation and known and fits_rows(x, z)):
            return self.theirs(**given)
        return handover.attach(fused.gate(x, z, weight, activation, given["eps"], True))[0]


def wrap(model: Module, linears: survey.Linears, compiled: bool) -> Report:
    """A compiled model's norms are in its graph, so only its activations are wrapped."""
    report, modules = Report(), dict(model.named_modules(remove_duplicate=False))  # MLPs may share an activation
    takers = {layer for layer, form in linears.items() if form.format.blockwise}
    for name, layer in modules.items():
        parent, _, step = name.rpartition(".")
        is_op = hasattr(layer, "forward_native") and hasattr(layer, "_forward_method")
        theirs = getattr(layer, slot := "_forward_method" if is_op else "forward")
        is_wrapped = isinstance(theirs, _Wrapper)
        if activation := survey.activation_of(layer):
            if (known := handover.connect(modules[parent], step, takers)) and not is_wrapped:
                setattr(layer, slot, _Activation(theirs, activation))
            if takers and not compiled:
                report.add(name, "activation", None if known else _UNKNOWN_READER)
        elif compiled or is_wrapped:
            continue
        elif survey.norm_width(layer):
            offset = _offset_of(theirs, layer.weight, layer.variance_epsilon)
            if offset is not None:
                setattr(layer, slot, _Norm(theirs, layer, offset, handover.connect(modules[parent], step, takers)))
            report.add(name, "norm", f"{type(layer).__name__} is another kind of norm" if offset is None else None)
        elif takers and (gated_norm := getattr(layer, api.GATED_NORM, None)):
            if (known := handover.connect(layer, api.GATED_NORM, takers)) and not isinstance(gated_norm, _Wrapper):
                setattr(layer, api.GATED_NORM, _GatedNorm(gated_norm))
            report.add(name, "gated norm", None if known else _UNKNOWN_READER)
        elif takers and survey.has_sigmoid_gate(layer):
            known = handover.connect(layer, api.SIGMOID_GATE, takers)
            report.add(name, "output gate", _wrap_sigmoid_gate(layer) if known else _UNKNOWN_READER)
    return report


def _wrap_sigmoid_gate(layer: Module) -> str | None:
    """It is a function, which the module that defines the layer's `forward` has imported. Returns why it is left."""
    names = vars(sys.modules[type(layer).forward.__module__])
    theirs = names[api.SIGMOID_GATE]
    if not isinstance(theirs, _Wrapper):
        if (returns_scales := api.sigmoid_gate_returns_scales(theirs)) is None:
            return f"{api.SIGMOID_GATE} takes other parameters now"
        names[api.SIGMOID_GATE] = _SigmoidGate(theirs, returns_scales)
    return None


@torch.inference_mode()
def _offset_of(norm: Callable[..., Any], weight: Tensor, eps: float) -> float | None:
    """Models bring norms of their own, so each is tried: is it RMSNorm times its weight, or times 1 + its weight?"""
    # Rows that are off centre and louder at one end tell other statistics apart, and the faint one shows eps.
    noise = torch.randn(2, 2, len(weight), generator=torch.Generator().manual_seed(0), device="cpu").float()
    rows = (noise + 1) * torch.linspace(0.2, 2, len(weight), device="cpu")
    x, residual = (rows * torch.tensor([[1], [eps**0.5]], device="cpu")).to(weight.device, weight.dtype)
    try:
        if list(inspect.signature(norm).parameters) != ["x", "residual"]:
            return None
        alone, (added, summed) = norm(x.clone()), norm(x.clone(), residual.clone())
        errors = {
            offset: max(
                _error(summed, x + residual),
                _error(alone, norm_reference(x, weight, eps, offset)),
                _error(added, norm_reference(x + residual, weight, eps, offset)),
            )
            for offset in (0.0, 1.0)
        }
    except Exception:  # it is anyone's code, and may need more than a loaded model has yet
        return None
    best = min(errors, key=errors.__getitem__)  # with large weights, both may be within the tolerance
    return best if errors[best] < _TOLERANCE else None


def _error(found: Tensor, expected: Tensor) -> float:
    """The worst row's. Weights of zero show nothing, and count as wrong."""
    if (found.dtype, found.shape) != (torch.bfloat16, expected.shape):
        return math.inf
    relative = (found.float() - expected).norm(dim=1) / expected.float().norm(dim=1)
    return float(relative.nan_to_num(math.inf).max())
