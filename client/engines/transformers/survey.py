"""Finds the layers whose weights must not become fp8, from what the model does with them. It changes nothing.

`trial` runs the model and watches. The bytecode of its methods shows the branches that one run does not take.
"""

import dis
import functools
import inspect
import re
from collections import Counter
from collections.abc import Collection, Iterator
from types import CodeType
from typing import Any

import torch
from torch.nn import Module

from tilebook.client.engines.transformers import trial
from tilebook.client.engines.transformers.takeover import has_values
from tilebook.client.engines.transformers.trial import CHOICES, UNCHANGED

_ROUTER = "a router keeps its precision"
_READ = "the model reads its weight itself"
_KEPT = "_keep_in_fp32_modules", "_keep_in_fp32_modules_strict"

_ATTRIBUTE = ("LOAD_ATTR", "LOAD_METHOD")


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
        ((name, _READ) for name in (*seen.read, *read_layers(model, names))),
    ):
        for name, reason in found:
            reasons.setdefault(name, reason)
    return reasons


def read_by_code(model: Module, names: Collection[str]) -> dict[str, str]:
    """For layers that no trial can run, since their weights are still fp8."""
    return dict.fromkeys(read_layers(model, names), _READ)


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
    return not reached and (own in ("gate", "router") or chooses(parent))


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


def read_layers(model: Module, names: Collection[str]) -> Iterator[str]:
    """The layers for which a module above them says `layer.weight`."""
    for name in names:
        path = name.split(".")
        for depth in range(len(path)):
            above = model.get_submodule(".".join(path[:depth]))
            holders = _weight_holders(type(above))  # type: ignore[arg-type]
            # An item of the module's own list is reached by a subscript or a loop, which give it no name.
            if path[-1] in holders or ("" in holders and path[-1].isdigit() and len(path) - depth <= 2):
                yield name


def chooses(module: Module) -> bool:
    return any(CHOICES.intersection(code.co_names) for code in _forward_code(type(module)))  # type: ignore[arg-type]


@functools.cache
def _weight_holders(kind: type) -> set[str]:
    """The attributes whose `weight` the class uses. An empty name stands for what is no attribute."""
    holders = set()
    for code in _forward_code(kind):
        steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
        for before, step, after in zip(steps, steps[1:], steps[2:], strict=False):
            harmless = after.opname in _ATTRIBUTE and after.argval in UNCHANGED
            if step.opname in _ATTRIBUTE and step.argval == "weight" and not harmless and before.argval != "self":
                holders.add(before.argval if before.opname in _ATTRIBUTE else "")
    return holders


@functools.cache
def _forward_code(kind: type) -> list[CodeType]:
    """`forward`, and every method and property that it may come to call."""
    found: list[CodeType] = []
    names, known = ["forward"], {"forward"}
    for name in names:
        for base in kind.__mro__:
            member = vars(base).get(name)
            function = inspect.unwrap(member.fget if isinstance(member, property) else member)  # type: ignore[arg-type]
            if base is Module or not inspect.isfunction(function):
                continue
            codes = [function.__code__]
            for code in codes:
                codes += [inner for inner in code.co_consts if isinstance(inner, CodeType)]
                names += set(code.co_names) - known
                known.update(code.co_names)
            found += codes
    return found
