"""Puts our norms and gates next to our GEMMs, so that each GEMM fetches its weights while the kernel in front runs."""

from collections.abc import Collection, Iterator
from typing import Any

from torch.nn import Module

from tilebook.client.engines import activation_cache
from tilebook.client.engines.names import is_one_of
from tilebook.client.engines.report import Report
from tilebook.client.engines.sglang import api, gated
from tilebook.client.engines.wrappers import Activation, Norm, Wrapper, norm_width, try_norm
from tilebook.kernels.rows.steps import BLOCK, Step
from tilebook.tuner.ops import invariance
from tilebook.tuner.ops.eligibility import OpShape, step_shape


def attach(model: Module, names: Collection[str]) -> tuple[Report, frozenset[OpShape]]:
    """`names` are those of the linears that we run. It also returns what the wrapped layers can ask for."""
    modules = dict(model.named_modules())
    linears = {modules[name] for name in names}
    next_readers = api.NEXT_READERS if is_one_of("sglang", api.RELEASES) else {}
    report, op_shapes = Report(), set()
    for name, n, step in _steps(modules, linears):
        layer, (parent, _, child) = modules[name], name.rpartition(".")
        if isinstance(step, str):
            report.left[name] = step
            continue
        if activation_cache.connect(modules[parent], child, linears, next_readers):
            step = step.then(BLOCK, keep=True)
            if step.gate == "silu" and modules[parent].gate_up_proj in linears:
                op_shapes.update(gated.attach(modules[parent]))
        theirs = layer._resolve_forward_method()
        vars(layer)["_forward_method"] = Norm(theirs, step, layer) if step.norm else Activation(theirs, step)
        report.taken[name] = "norm" if step.norm else "activation"
        op_shapes |= {step_shape(step, n), step_shape(step._replace(add=bool(step.norm)), n)}
    return report, frozenset(op_shapes)


def _steps(modules: dict[str, Any], linears: Collection[Any]) -> Iterator[tuple[str, int, Step | str]]:
    """The layers that may run in front of one of the linears, each with its width, and its step or why it is left."""
    widths = {layer.weight.shape[1] for layer in linears}
    for name, layer in modules.items():
        down: Any = getattr(modules[name.rpartition(".")[0]], "down_proj", None)
        if type(layer) in (api.RMSNorm, api.GemmaRMSNorm) and norm_width(layer) in widths:
            yield name, norm_width(layer), _unsupported_reason(layer, linears) or _norm_step(layer)
        elif type(layer) in (api.SiluAndMul, api.GeluAndMul) and down in linears:
            yield name, down.weight.shape[1], _unsupported_reason(layer, linears) or _gate_step(layer)


def _unsupported_reason(layer: Any, linears: Collection[Module]) -> str | None:
    if invariance.is_on():
        return "SGLang runs its own batch-invariant norms and gates"
    if layer._forward_method is not None and not isinstance(layer._forward_method, Wrapper):  # a draft may share it
        return "the model has chosen its kernel"
    reader = getattr(layer, "_quant_linear", None)
    return None if reader is None or reader in linears else "SGLang may fuse it with the next linear's quantizer"


def _norm_step(layer: Any) -> Step | str:
    """The options of a norm all show in its plain torch form."""
    step = try_norm(lambda x, residual=None: layer.forward_native(x, residual), layer.weight, layer.variance_epsilon)
    return step or "its options are not a plain RMSNorm's"


def _gate_step(layer: Any) -> Step:
    gelu = "gelu_tanh" if getattr(layer, "approximate", None) == "tanh" else "gelu"
    return Step(gate="silu" if type(layer) is api.SiluAndMul else gelu, packed=True)
