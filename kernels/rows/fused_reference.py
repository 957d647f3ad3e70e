"""The fused norm and the gated activation in plain torch, in fp32."""

import functools
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from tilebook.kernels.sizes import SCALE_BLOCK

_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "silu": functional.silu,
    "sigmoid": torch.sigmoid,
    "gelu": functional.gelu,
    "gelu_tanh": functools.partial(functional.gelu, approximate="tanh"),
}


def norm_reference(x: Tensor, weight: Tensor, eps: float, offset: float = 0.0) -> Tensor:
    return functional.rms_norm(x.float(), weight.shape, weight.float() + offset, eps)


def gate_reference(x: Tensor, gate: Tensor, activation: str, weight: Tensor | None = None, eps: float = 0.0) -> Tensor:
    if weight is not None:
        x = norm_reference(x.unflatten(-1, (-1, SCALE_BLOCK)), weight, eps).flatten(-2)
    return x.float() * _ACTIVATIONS[activation](gate.float())
