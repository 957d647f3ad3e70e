"""Puts a transformers model on our kernels. Layers are known by their attributes, and only `checkpoints` imports it.

It only adapts: the work is done by `client.ops`, and it knows no other engine.
"""

import logging
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase

import torch

from tilebook.client.engines import plugin
from tilebook.client.engines.transformers import experts, linears, norms, survey, weights
from tilebook.client.engines.transformers.checkpoints import compressed, modelopt, saving
from tilebook.client.engines.transformers.shapes import ModelReport
from tilebook.client.engines.transformers.takeover import common_fault, is_taken
from tilebook.kernels.errors import InputError

__all__ = ["ModelReport", "accelerate"]

_KINDS = {"linear": linears, "experts": experts, "norm": norms}


def accelerate(model: torch.nn.Module, *, quantize: bool = False, skip: Collection[str] = ()) -> ModelReport:
    """Moves the model's linears, experts and norms onto Tilebook's kernels, in place, and freezes it for inference.

    fp8 weights are taken as they are, with scales for blocks, channels or tensors. With `quantize`, bf16 ones become
    block-fp8, all but the output head, the routers and those that the model reads itself. A pattern in `skip`, such as
    `*.o_proj` or `model.layers.0`, spares the modules that it matches and all inside them.
    """
    if not isinstance(model, torch.nn.Module):
        raise InputError("model", f"must be a torch module, not {type(model).__name__}")
    skipped = _skipped(model, skip)
    if plugin.wanted():
        plugin.share_autotune(logging.getLogger("tilebook"))
    restored = modelopt.restore_scales(model)

    found = {name: (kind, module) for name, module in model.named_modules() if (kind := _kind_of(module))}
    faults = {
        name: "it matches `skip`" if each in skipped else compressed.scheme_fault(each) or common_fault(each)
        for name, (_, each) in found.items()
    }
    wide = [name for name, (kind, module) in found.items() if kind != "norm" and not faults[name] and _is_wide(module)]
    faults = {name: faults[name] or _KINDS[kind].fault(module, quantize) for name, (kind, module) in found.items()}
    wanted = [name for name in wide if not faults[name]]
    if wanted and (mixing := saving.mixing_fault(model)):
        faults |= dict.fromkeys(wanted, mixing)
    faults |= survey.must_stay_wide(model, wide, run=bool(wanted))
    # Without us the model would see these in its own type.
    packed = [name for name, (_, each) in found.items() if each in restored or compressed.is_compressed(each)]
    faults |= survey.read_by_code(model, [name for name in packed if not faults[name]])

    model.eval().requires_grad_(False)  # the kernels have no backward pass
    report = ModelReport()
    for name, (kind, module) in found.items():
        report.add(name, kind, faults[name])
        if not faults[name]:
            report.demands.add(_KINDS[kind].take(module, name, model))
    compressed.keep_taken_layers(model)
    modelopt.finish(model, restored)
    if any(name in report.taken for name in wanted):
        saving.save_as_fp8(model)
    if any(kind != "norm" for kind in report.taken.values()):
        weights.guard_loading(model)
    return report


def _kind_of(module: torch.nn.Module) -> str | None:
    return next((kind for kind, layers in _KINDS.items() if layers.matches(module)), None)


def _is_wide(module: torch.nn.Module) -> bool:
    return all(weight.itemsize > 1 for weight in module.parameters())


def _skipped(model: torch.nn.Module, skip: Collection[str]) -> set[torch.nn.Module]:
    if isinstance(skip, str):
        raise InputError("skip", f"must be a list of patterns, such as [{skip!r}]")
    if not isinstance(skip, Iterable):
        raise InputError("skip", f"must be a list of patterns, not {skip!r}")
    skipped: set[torch.nn.Module] = set()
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
