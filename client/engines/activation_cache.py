"""Without a graph, a norm or a gate caches its quantised activation on its bf16 output, for the next linear.

Any code in between could change the bf16 tensor unseen, through its address. So the cache is used only where the
model's code is known to pass the tensor straight on, as each engine's `NEXT_READERS` lists it.
"""

from collections.abc import Container, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import Module

from tilebook.client.engines.names import INPUT

NextReaders = Mapping[str, Mapping[str, str]]
"""For the `forward` of each class, the child that gets its input, or a step's output, before any other code does."""

_FP8, _PATH = "tilebook_fp8", "tilebook_path"


class _Path(NamedTuple):
    producer: Module | None
    """None for a function."""
    steps: list[tuple[Module, str, Module]]
    """Each module on the way, behind its parent and its name there. The last is the linear."""

    def is_intact(self) -> bool:
        """A hook, or a module that has been put in another's place, is code that we do not know."""
        if self.producer is not None and self.producer._forward_hooks:
            return False
        return all(
            parent._modules[name] is child and not child._forward_pre_hooks and "forward" not in vars(child)
            for parent, name, child in self.steps
        )


def connect(parent: Module, step: str, linears: Container[Module], next_readers: NextReaders) -> Module | None:
    """The one of these linears that this step of the parent's `forward` leads straight to. It then uses the cache."""
    path, module = _Path(parent._modules.get(step), []), parent
    while module not in linears:
        readers = next_readers.get(_owner_of_forward(module), {}).get(step, "")
        name = next((name for name in readers.split() if name in module._modules), None)
        if name is None:
            return None
        path.steps.append((module, name, child := getattr(module, name)))
        module, step = child, INPUT
    vars(module)[_PATH] = path
    return module


def store(outputs: Sequence[Tensor]) -> list[Tensor]:
    """Of a bf16 result, its fp8 values, their scales and maybe more, this caches the middle two on the first."""
    out, values, scales, *rest = outputs
    vars(out)[_FP8] = values, scales
    return [out, *rest]


def take(linear: Module, x: Tensor) -> Any:
    """x as `quantize` gives it, or None. Only x's first reader gets it."""
    if torch.compiler.is_compiling():
        return None
    quantized = vars(x).pop(_FP8, None)
    return quantized if quantized and is_connected(linear) else None


def is_connected(linear: Module) -> bool:
    """Whether its input still comes straight from the step that `connect` found."""
    path = vars(linear).get(_PATH)
    return path is not None and path.is_intact()


def _owner_of_forward(module: Module) -> str:
    forward = type(module).forward
    return f"{forward.__module__}.{forward.__qualname__.removesuffix('.forward')}"
