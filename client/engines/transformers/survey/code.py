"""Reads the bytecode of a model's methods, which shows branches for other lengths, inputs and settings too."""

import dis
import functools
import inspect
from collections.abc import Collection, Iterator
from types import CodeType

from torch.nn import Module

from tilebook.client.engines.transformers.survey.trial import CHOICES, UNCHANGED

_ATTRIBUTE = ("LOAD_ATTR", "LOAD_METHOD")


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
