"""Wraps the norms and gates that run outside torch.compile: whole models, and shared experts inside vLLM's MoE op."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from torch import Tensor
from torch.compiler import is_compiling
from torch.nn import Module

from tilebook.client.engines.layouts import fits_rows
from tilebook.client.engines.report import Report
from tilebook.client.engines.vllm import api
from tilebook.client.engines.vllm.fusion import survey
from tilebook.client.engines.wrappers import Activation, Norm, Wrapper, norm_width, try_norm
from tilebook.kernels.rows.steps import Step
from tilebook.kernels.sizes import SCALE_BLOCK

_NO_FP8 = "its output is not known to go straight to a block-fp8 GEMM"


@dataclass(eq=False)
class _SigmoidGate(Wrapper):
    returns_scales: bool

    def __call__(self, x: Tensor, gate: Tensor, *arguments: Any, **options: Any) -> Any:
        """Further arguments ask for vLLM's own fp8."""
        if is_compiling() or arguments or options or not fits_rows(self.step, x, gate):
            return self.theirs(x, gate, *arguments, **options)
        (out,) = self.run(x, gate)
        return (out, None) if self.returns_scales else out


class _GatedNorm(Wrapper):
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
            if not isinstance(theirs, Wrapper):
                setattr(layer, slot, Activation(theirs, step))
            if not compiled:
                report.add(name, "activation", None)
        elif compiled or isinstance(theirs, Wrapper):
            continue
        elif norm_width(layer):
            if isinstance(found := _norm_step(layer, theirs), Step):
                setattr(layer, slot, Norm(theirs, survey.eager_step(found, parent, child, linears), layer))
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
    if isinstance(theirs, Wrapper):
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
    return try_norm(theirs, layer.weight, layer.variance_epsilon) or f"{type(layer).__name__} is another kind of norm"
