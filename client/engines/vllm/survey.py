"""Tells which layers of a loaded model are ours, and which kernels they can ask for."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from torch.nn import Module

from tilebook.client.engines.report import Report
from tilebook.client.engines.vllm import parts
from tilebook.client.engines.vllm.api import LinearBase
from tilebook.client.runtime.kernel_set import Scope
from tilebook.kernels.formats import BF16
from tilebook.tuner.ops.eligibility import Linear, OpShape


@dataclass
class Survey:
    reports: dict[str, Report] = field(default_factory=lambda: defaultdict(Report))
    """By part."""
    op_shapes: dict[str, list[OpShape]] = field(default_factory=dict)
    """Of the layers that are taken, by their names."""
    between: set[OpShape] = field(default_factory=set)
    """Of the fused steps between them."""
    linears: dict[Module, Linear] = field(default_factory=dict)
    unquantized: list[Module] = field(default_factory=list)
    """The bf16 linears and heads that are taken. Each has yet to be attached."""
    routers: list[Any] = field(default_factory=list)
    decoders: list[Any] = field(default_factory=list)
    """Like the routers, each has yet to be attached."""

    @property
    def scope(self) -> Scope:
        return Scope(frozenset(self.between).union(*self.op_shapes.values()))


def survey(model: Module) -> Survey:
    """This launches nothing."""
    found = Survey()
    heads = _heads(model)
    for name, module in model.named_modules():
        if isinstance(module, LinearBase) or module in heads:
            reason = parts.off_reason("linears") or _add_linear(found, model, name, module)
            found.reports["linears"].add(name, "linear", reason)
        elif hasattr(module, "w13_weight") or name.endswith(".routed_experts"):
            reason = parts.off_reason("experts") or _add_experts(found, name, module)
            found.reports["experts"].add(name, "experts", reason)
        elif hasattr(module, "impl") and hasattr(module, "kv_cache"):
            with parts.guarded("attention"):
                reason = parts.off_reason("attention") or _add_attention(found, name, module)
                found.reports["attention"].add(name, "attention", reason)
    for name, module in model.named_modules():
        if f"{name}.routed_experts" in found.reports["experts"].taken:
            with parts.guarded("routing"):
                reason = parts.off_reason("routing") or _add_router(found, f"{name}.router", module)
                found.reports["routing"].add(f"{name}.router", "routing", reason)
    if not parts.off_reason("fusion"):
        with parts.guarded("fusion"):
            _add_fusions(found, model)
    return found


def _heads(model: Module) -> list[Module]:
    if parts.load_error("unquantized"):
        return []
    from tilebook.client.engines.vllm import unquantized

    return unquantized.heads(model)


def _add_linear(found: Survey, model: Module, name: str, layer: Module) -> str | None:
    from tilebook.client.engines.vllm import linears

    if isinstance(form := linears.form_of(layer), str) and not parts.load_error("unquantized"):
        from tilebook.client.engines.vllm import unquantized

        if unquantized.is_unquantized(layer):
            form = unquantized.form_of(model, name, layer)
    if isinstance(form, str):
        return form
    found.op_shapes[name] = form.op_shapes()
    if form.format == BF16:
        found.unquantized.append(layer)
    if isinstance(layer, LinearBase):  # nothing is fused around a head
        found.linears[layer] = form
    return None


def _add_experts(found: Survey, name: str, layer: Module) -> str | None:
    from tilebook.client.engines.vllm import experts

    if isinstance(form := experts.form_of(layer), str):
        return form
    found.op_shapes[name] = form.op_shapes()
    return None


def _add_router(found: Survey, name: str, runner: Module) -> str | None:
    from tilebook.client.engines.vllm import routing

    if isinstance(router := routing.router_of(name, runner), str):
        return router
    found.routers.append(router)
    found.op_shapes[name] = [router.op_shape]
    return None


def _add_attention(found: Survey, name: str, layer: Module) -> str | None:
    from tilebook.client.engines.vllm import attention

    if isinstance(decoder := attention.decoder_of(name, layer), str):
        return decoder
    found.decoders.append(decoder)
    found.op_shapes[name] = decoder.form.op_shapes()
    return None


def _add_fusions(found: Survey, model: Module) -> None:
    from tilebook.client.engines.vllm.fusion import survey

    # A linear with a bound on its input's scales keeps vLLM's quantiser, so nothing is fused in front of it.
    found.linears = {layer: form for layer, form in found.linears.items() if not form.bounded}
    found.between = set(survey.op_shapes(model, found.linears))
