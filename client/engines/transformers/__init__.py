"""Puts a transformers model on our kernels. Layers are known by their attributes, and only `checkpoints` imports it.

It only adapts: the work is done by `client.ops`, and it knows no other engine.
"""

import logging
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase

from torch.nn import Module

from tilebook.client.engines import plugin
from tilebook.client.engines.transformers import (
    compressed,
    dropped,
    experts,
    linears,
    loading,
    norms,
    saving,
    survey,
    takeover,
    weights,
)
from tilebook.client.engines.transformers.scales import checked_scales
from tilebook.client.engines.transformers.shapes import ModelReport
from tilebook.client.engines.transformers.takeover import has_values, is_taken
from tilebook.kernels.errors import InputError

__all__ = ["ModelReport", "accelerate"]

_KINDS = {"linear": linears, "experts": experts, "norm": norms}


def accelerate(model: Module, *, quantize: bool = False, skip: Collection[str] = ()) -> ModelReport:
    """Moves the model's linears, experts and norms onto Tilebook's kernels, in place, and freezes it for inference.

    fp8 weights are taken as they are, with scales for blocks, channels or tensors. With `quantize`, bf16 ones become
    block-fp8, all but the output head, the routers and those that the model reads itself. A pattern in `skip`, such as
    `*.o_proj` or `model.layers.0`, spares the modules that it matches and all inside them.
    """
    if not isinstance(model, Module):
        raise InputError("model", f"must be a torch module, not {type(model).__name__}")
    skipped = _skipped(model, skip)
    if plugin.wanted():
        plugin.share_autotune(logging.getLogger("tilebook"))
    lost = dropped.find(model)
    ue8m0 = _check_scales(model)
    dropped.restore(lost)

    found = {name: (kind, module) for name, module in model.named_modules() if (kind := _kind_of(module))}
    reasons = {
        name: "it matches `skip`"
        if each in skipped
        else compressed.unsupported_reason(each) or takeover.unsupported_reason(each)
        for name, (_, each) in found.items()
    }
    bf16 = [name for name, (kind, each) in found.items() if kind != "norm" and not reasons[name] and not _is_fp8(each)]
    for name, (kind, module) in found.items():
        reasons[name] = reasons[name] or _KINDS[kind].unsupported_reason(module, quantize)
    wanted = [name for name in bf16 if not reasons[name]]
    if wanted and (mixing := saving.mixing_reason(model)):
        reasons |= dict.fromkeys(wanted, mixing)
    reasons |= survey.must_stay_bf16(model, bf16, run=bool(wanted))
    # Without us the model would see these in its own type.
    packed = [name for name, (_, each) in found.items() if each in lost or compressed.is_compressed(each)]
    reasons |= survey.read_by_code(model, [name for name in packed if not reasons[name]])

    model.eval().requires_grad_(False)  # the kernels have no backward pass
    report = ModelReport()
    for name, (kind, module) in found.items():
        report.add(name, kind, reasons[name])
        if reasons[name]:
            continue
        if kind != "norm":
            weights.adopt(module, _KINDS[kind].WEIGHTS, ue8m0=module in ue8m0)
        report.demands.update(_KINDS[kind].take(module, name, model))
    compressed.keep_taken_layers(model)
    dropped.finish(model, lost)
    if any(name in report.taken for name in wanted):
        saving.save_as_fp8(model)
    if any(kind != "norm" for kind in report.taken.values()):
        for module in model, *(each for _, each in found.values() if _is_fp8(each)):
            loading.guard(module)
        saving.guard(model)
    return report


def _check_scales(model: Module) -> set[Module]:
    """Returns the modules whose config allows only powers of two."""
    parts = (part for part in saving.savers(model) if saving.quantization(part).get("scale_fmt") == "ue8m0")
    ue8m0 = {layer for part in parts for layer in part.modules()}
    for path, layer in model.named_modules():
        for name, scales in weights.all_scales(layer).items():
            if has_values(scales):
                checked_scales(f"{path}.{name}", scales, ue8m0=layer in ue8m0)
    return ue8m0


def _kind_of(module: Module) -> str | None:
    return next((kind for kind, layers in _KINDS.items() if layers.matches(module)), None)


def _is_fp8(module: Module) -> bool:
    return any(weight.itemsize == 1 for weight in module.parameters())


def _skipped(model: Module, skip: Collection[str]) -> set[Module]:
    if isinstance(skip, str):
        raise InputError("skip", f"must be a list of patterns, such as [{skip!r}]")
    if not isinstance(skip, Iterable):
        raise InputError("skip", f"must be a list of patterns, not {skip!r}")
    skipped: set[Module] = set()
    for pattern in skip:
        if not isinstance(pattern, str):
            raise InputError("skip", f"each pattern must be a string, not {pattern!r}")
        modules = model.named_modules(remove_duplicate=False)
        inside = {part for name, block in modules if name and fnmatchcase(name, pattern) for part in block.modules()}
        if not inside:
            raise InputError("skip", f"{pattern!r} matches no layer of the model")
        if any(map(is_taken, inside)):
            raise InputError("skip", f"{pattern!r} matches a layer that an earlier call has taken")
        skipped |= inside
    return skipped
