"""Finds the layers whose weights must not become fp8, from what the model does with them. It changes nothing.

`trial` runs the model and watches. `code` reads its methods, for the branches that one run does not take.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any

import torch
from torch.nn import Module

from tilebook.client.engines.transformers.survey import code, trial
from tilebook.client.engines.transformers.takeover import has_values

_ROUTER = "a router keeps its precision"
_READ = "the model reads its weight itself"
_KEPT = "_keep_in_fp32_modules", "_keep_in_fp32_modules_strict"


def must_stay_bf16(model: Module, names: Collection[str], run: bool) -> dict[str, str]:
    """The reason for each of these linears and experts that has one. Without `run`, only what the model declares."""
    layers = {name: model.get_submodule(name) for name in names}
    reasons = dict(reversed([*_declared(model, layers)]))
    if not run:
        return reasons
    seen = trial.watch(model, layers)
    scoring = (name for name in names if name in seen.routers or _routes(model, name, name in seen.reached))
    routers = {_whole_router(model, name) for name in scoring}
    for found in (
        ((name, _ROUTER) for router in routers for name in names if _inside(name, router)),
        ((name, _READ) for name in (*seen.read, *code.read_layers(model, names))),
    ):
        for name, reason in found:
            reasons.setdefault(name, reason)
    return reasons


def read_by_code(model: Module, names: Collection[str]) -> dict[str, str]:
    """For layers that no trial can run, since their weights are still fp8."""
    return dict.fromkeys(code.read_layers(model, names), _READ)


def _declared(model: Module, layers: dict[str, Module]) -> Iterator[tuple[str, str]]:
    """What the model, or a model within it, says about its own layers."""
    part: Any
    for prefix, part in model.named_modules():
        if not hasattr(part, "get_output_embeddings"):
            continue
        head = part.get_output_embeddings()
        first = next((weight for weight in part.parameters() if weight.is_floating_point()), None)
        kept = [each for field in _KEPT for each in getattr(part, field, None) or ()]
        patterns = [re.escape(each).replace(r"\*", ".*") for each in kept]
        for name, layer in layers.items():
            if not _inside(name, prefix):
                continue
            if layer is head:
                yield name, "the output head keeps its precision"
            elif any(re.search(rf"{pattern}(\.|$)", f"{name}.weight") for pattern in patterns):
                yield name, "the model lists it in `_keep_in_fp32_modules`"
            elif any(weight is first for weight in layer.parameters()):
                yield name, "the model takes its dtype from this weight"
    tensors = [*model.named_parameters(remove_duplicate=False), *model.named_buffers(remove_duplicate=False)]
    owners = Counter(tensor.data_ptr() for _, tensor in tensors if has_values(tensor))
    for name, layer in layers.items():
        if any(owners[weight.data_ptr()] > 1 for weight in layer.parameters() if weight.dim() > 1):
            yield name, "it shares its weight with another layer"


def _routes(model: Module, name: str, reached: bool) -> bool:
    """Whether a linear is a router, though no choice was seen to follow from its output."""
    layer, (parent_name, _, own) = model.get_submodule(name), name.rpartition(".")
    if not isinstance(layer, torch.nn.Linear) or not name:
        return False
    parent = model.get_submodule(parent_name)
    if layer.out_features in _expert_counts(parent, layer):  # as when it mixes all the experts, and picks none
        return True
    return not reached and (own in ("gate", "router") or code.chooses(parent))


def _whole_router(model: Module, name: str) -> str:
    """A router may be a small network: then it is the module beside the experts that this layer lies in."""
    path = name.split(".")
    for depth in range(len(path) - 1, max(len(path) - 4, -1), -1):
        block, branch = model.get_submodule(".".join(path[:depth])), ".".join(path[: depth + 1])
        if _expert_counts(block, model.get_submodule(branch)):
            return branch
    return name


def _expert_counts(block: Module, router: Module) -> set[int]:
    """The lengths of the lists of modules, and of the stacks of matrices, that lie beside the router."""
    others = [child for child in block.children() if child is not router]
    lists = {len(each) for each in others if isinstance(each, torch.nn.ModuleList | torch.nn.ModuleDict)}
    stacks = (each for each in others if not isinstance(each, torch.nn.Conv1d))
    return lists | {len(weight) for each in stacks for weight in each.parameters(recurse=False) if weight.dim() == 3}


def _inside(name: str, block: str) -> bool:
    return not block or f"{name}.".startswith(f"{block}.")
