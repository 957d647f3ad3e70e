"""The steps in plain torch, in fp32."""

import functools
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from tilebook.kernels.rows.steps import Step
from tilebook.kernels.sizes import SCALE_BLOCK

_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "silu": functional.silu,
    "sigmoid": torch.sigmoid,
    "gelu": functional.gelu,
    "gelu_tanh": functools.partial(functional.gelu, approximate="tanh"),
}


def step_reference(
    step: Step,
    x: Tensor,
    other: Tensor | None = None,
    weight: Tensor | None = None,
    eps: float = 0.0,
    bias: Tensor | None = None,
) -> Tensor:
    """The result before it is quantised. `other` is the residual, or the input of a gate that is not packed."""
    if step.packed:
        other, x = x.chunk(2, -1)
    if step.add and other is not None:
        x = x + other
    if step.norm:
        rows = x.unflatten(-1, (-1, SCALE_BLOCK)) if step.gate else x
        gamma = None if weight is None else weight.float() + step.offset
        x = norm_reference(step.centered, rows, gamma, bias, eps).reshape(x.shape)
    return _ACTIVATIONS[step.gate](other.float()).mul_(x) if step.gate and other is not None else x.float()


def norm_reference(centered: bool, x: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float) -> Tensor:
    x = x.float()
    if centered:
        x = x - x[..., :1]  # or the mean of a row far from zero would be rounded coarsely
        x -= x.mean(-1, keepdim=True)
    result = x * x.square().mean(-1, keepdim=True).add_(eps).rsqrt_()
    if weight is not None:
        result *= weight
    if bias is not None:
        result += bias
    return result
