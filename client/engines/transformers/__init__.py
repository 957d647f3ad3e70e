"""Puts a transformers model on our kernels. Layers are known by their attributes, so nothing of it is imported.

It only adapts: the work is done by `client.ops`, and it knows no other engine.
"""

import logging
from collections.abc import Collection
from fnmatch import fnmatchcase

import torch

from tilebook.client.engines import plugin
from tilebook.client.engines.transformers import experts, linears, norms
from tilebook.client.engines.transformers.shapes import ModelReport
from tilebook.client.engines.transformers.takeover import common_fault
from tilebook.kernels.errors import InputError

__all__ = ["ModelReport", "accelerate"]

_KINDS = {"linear": linears, "experts": experts, "norm": norms}


def accelerate(model: torch.nn.Module, *, quantize: bool = False, skip: Collection[str] = ()) -> ModelReport:
    """Moves the model's linears, experts and norms onto Tilebook's kernels, in place, and freezes it for inference.

    Block-fp8 weights are taken as they are. With `quantize`, bf16 ones become block-fp8 too, all but the output head
    and the routers. Layers whose names match a pattern in `skip`, such as `*.o_proj`, are left alone.
    """
    if not isinstance(model, torch.nn.Module):
        raise InputError("model", f"must be a torch module, not {type(model).__name__}")
    if isinstance(skip, str):
        raise InputError("skip", f"must be a list of patterns, such as [{skip!r}]")
    modules = dict(model.named_modules())
    for pattern in skip:
        if not any(fnmatchcase(name, pattern) for name in modules):
            raise InputError("skip", f"{pattern!r} matches no layer of the model")

    if plugin.wanted():
        plugin.share_autotune(logging.getLogger("tilebook"))
    model.eval().requires_grad_(False)  # the kernels have no backward pass
    report, keep_wide = ModelReport(), linears.sensitive(model)
    for name, module in modules.items():
        for kind, layers in _KINDS.items():
            if not layers.matches(module):
                continue
            if any(fnmatchcase(name, pattern) for pattern in skip):
                fault: str | None = "it matches `skip`"
            else:
                fault = common_fault(module) or keep_wide.get(name) or layers.fault(module, quantize)
            report.add(name, kind, fault)
            if not fault:
                report.demands.add(layers.take(module, name, model))
    return report
