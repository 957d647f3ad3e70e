"""Wraps the norms and gates that run outside torch.compile: whole models, and shared experts inside vLLM's MoE op.

A wrapper calls the layer's own code while it is traced, and on any input that our kernels do not take.
"""

import functools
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
from tilebook.client.engines.vllm import activation_cache, api
from tilebook.client.engines.vllm.fusion import survey
from tilebook.client.engines.vllm.fusion.layouts import fits_rows
from tilebook.client.ops import fused
from tilebook.kernels.rows.reference import step_reference
from tilebook.kernels.rows.steps import Step
from tilebook.kernels.sizes import SCALE_BLOCK

_TOLERANCE = 0.01  # of a row's length: twice what three roundings to bf16 can cost
_NO_FP8 = "its output is not known to go straight to a block-fp8 GEMM"


@dataclass(eq=False)
class _Wrapper:
    theirs: Callable[..., Any]
    step: Step

    def run(self, x: Tensor, other: Tensor | None = None, weight: Tensor | None = None, eps: float = 0.0) -> Any:
        """The result, and the sum if `other` is a residual."""
        outputs = fused.step(self._names[other is not None], x, other, weight, None, eps)
        return activation_cache.store(outputs) if self.step.keep else outputs

    @functools.cached_property
    def _names(self) -> tuple[str, str]:
        return self.step.name, self.step._replace(add=not self.step.gate).name


@dataclass(eq=False)
class _Norm(_Wrapper):
    layer: Any

    def __call__(self, x: Tensor, residual: Tensor | None = None) -> Any:
        weight = self.layer.weight  # a reload may replace it
        if is_compiling() or not self._takes(x, residual, weight):
            return self.theirs(x, residual)
        outputs = self.run(x, residual, weight, self.layer.variance_epsilon)
        return outputs[0] if residual is None else tuple(outputs)

    def _takes(self, x: Tensor, residual: Tensor | None, weight: Tensor) -> bool:
        """The kernel walks any strides, as of the heads in a fused qkv, but a linear wants its fp8 as a matrix."""
        alike = residual is None or (residual.dtype, residual.shape) == (x.dtype, x.shape)
        fits = (x.dtype, x.device, x.shape[-1:]) == (weight.dtype, weight.device, weight.shape)
        return alike and fits and (x.dim() == 2 or not self.step.keep)


class _Activation(_Wrapper):
    def __call__(self, x: Tensor) -> Any:
        return self.theirs(x) if is_compiling() or not fits_rows(self.step, x) else self.run(x)[0]


@dataclass(eq=False)
class _SigmoidGate(_Wrapper):
    returns_scales: bool

    def __call__(self, x: Tensor, gate: Tensor, *arguments: Any, **options: Any) -> Any:
        """Further arguments ask for vLLM's own fp8."""
        if is_compiling() or arguments or options or not fits_rows(self.step, x, gate):
            return self.theirs(x, gate, *arguments, **options)
        (out,) = self.run(x, gate)
        return (out, None) if self.returns_scales else out


class _GatedNorm(_Wrapper):
    """Of a linear-attention layer, which calls it with these keywords and passes its result on to a linear."""

    _KEYWORDS = frozenset("x z weight out out_proj eps num_v_heads head_v_dim norm_before_gate activation".split())  # noqa: SIM905

    def __call__(self, *arguments: Any, **given: Any) -> Any:
        if is_compiling() or arguments or given.keys() != self._KEYWORDS:
            return self.theirs(*arguments, **given)
        x, z, weight, activation = given["x"], given["z"], given["weight"], survey.GATES.get(given["activation"])
        known = given["norm_before_gate"] and (weight.shape, weight.dtype) == ((SCALE_BLOCK,), x.dtype)
        if not (known and activation == self.step.gate and fits_rows(self.step, x, z)):
            return self.theirs(**given)
        return self.run(x, z, weight, given["eps"])[0]


def wrap(model: Module, linears: survey.Linears, compiled: bool) -> Report:
    """A compiled model's norms are in its graph, so only its activations are wrapped."""
    report, modules = Report(), dict(model.named_modules(remove_duplicate=False))  # MLPs may share an activation
    for name, layer in modules.items():
        parent_name, _, child = name.rpartition(".")
        is_op = hasattr(layer, "forward_native") and hasattr(layer, "_forward_method")
        parent, theirs = modules[parent_name], getattr(layer, slot := "_forward_method" if is_op else "forward")
        if (activation := survey.activation_of(layer)) and any(down in linears for _, down in survey.mlps_in(parent)):
            step = survey.eager_step(Step(gate=activation, packed=True), parent, child, linears)
            if not isinstance(theirs, _Wrapper):
                setattr(layer, slot, _Activation(theirs, step))
            if not compiled:
                report.add(name, "activation", None)
        elif compiled or isinstance(theirs, _Wrapper):
            continue
        elif survey.norm_width(layer):
            if isinstance(found := _norm_step(layer, theirs), Step):
                setattr(layer, slot, _Norm(theirs, survey.eager_step(found, parent, child, linears), layer))
            report.add(name, "norm", found if isinstance(found, str) else None)
        elif (gate := survey.output_gate(layer)) and (form := linears.get(survey.output_linear(layer))):
            step = survey.eager_step(gate, layer, api.GATED_NORM if gate.norm else api.SIGMOID_GATE, linears)
            # vLLM's own kernel is as good unless ours ends where the GEMM begins.
            report.add(
                name, "output gate", _NO_FP8 if form.scaling != step.quantize else _wrap_output_gate(layer, step)
            )
    return report


def _wrap_output_gate(layer: Module, step: Step) -> str | None:
    """Returns why it is left. A plain gate is a function, which the module of the layer's `forward` has imported."""
    owner = layer if step.norm else sys.modules[type(layer).forward.__module__]
    theirs = getattr(owner, name := api.GATED_NORM if step.norm else api.SIGMOID_GATE, None)
    if theirs is None:
        return "the model does not call vLLM's kernel for it"
    if isinstance(theirs, _Wrapper):
        return None
    if step.norm:
        setattr(owner, name, _GatedNorm(theirs, step))
    elif (returns_scales := api.sigmoid_gate_returns_scales(theirs)) is not None:
        setattr(owner, name, _SigmoidGate(theirs, step, returns_scales))
    else:
        return f"{name} takes other parameters now"
    return None


def _norm_step(layer: Any, theirs: Callable[..., Any]) -> Step | str:
    """What the layer computes, or why it is left."""
    if api.envs.VLLM_BATCH_INVARIANT and isinstance(layer, api.RMSNorm):
        return "vLLM runs its own batch-invariant norm"
    return _try_norm(theirs, layer.weight, layer.variance_epsilon) or f"{type(layer).__name__} is another kind of norm"


@torch.inference_mode()
def _try_norm(norm: Callable[..., Any], weight: Tensor, eps: float) -> Step | None:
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
            step: max(
                _error(summed, x + residual),
                _error(alone, step_reference(step, x, weight=weight, eps=eps)),
                _error(added, step_reference(step, x + residual, weight=weight, eps=eps)),
            )
            for step in (Step(norm="rmsnorm"), Step(norm="rmsnorm", offset=True))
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
