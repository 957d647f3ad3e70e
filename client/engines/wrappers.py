"""Runs an engine's norms and activations on our kernels, where no graph is compiled.

A wrapper calls the layer's own code while it is traced, and on any input that our kernels do not take.
"""

import functools
import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_compiling
from torch.nn import Module

from tilebook.client.engines import activation_cache
from tilebook.client.engines.layouts import fits_rows
from tilebook.client.ops import fused
from tilebook.kernels.rows.config import MAX_WIDTH
from tilebook.kernels.rows.reference import step_reference
from tilebook.kernels.rows.steps import Step
from tilebook.kernels.vectors import whole_vectors

_TOLERANCE = 0.01  # of a row's length: twice what three roundings to bf16 can cost


@dataclass(eq=False)
class Wrapper:
    theirs: Callable[..., Any]
    step: Step

    def run(self, x: Tensor, other: Tensor | None = None, weight: Tensor | None = None, eps: float = 0.0) -> Any:
        """The result, and the sum if `other` is a residual."""
        outputs = fused.step(self._names[other is not None], x, other, weight, None, eps)
        return activation_cache.store(outputs) if self.step.keep else outputs

    @functools.cached_property
    def _names(self) -> tuple[str, str]:
        return self.step.name, self.step._replace(add=not self.step.gate).name


@dataclass(eq=False)
class Norm(Wrapper):
    layer: Any

    def __call__(self, x: Tensor, residual: Tensor | None = None, *arguments: Any, **options: Any) -> Any:
        weight = self.layer.weight  # a reload may replace it
        asks_more = (arguments or options) and any(each is not None for each in (*arguments, *options.values()))
        if is_compiling() or asks_more or not self._takes(x, residual, weight):
            return self.theirs(x, residual, *arguments, **options)
        outputs = self.run(x, residual, weight, self.layer.variance_epsilon)
        return outputs[0] if residual is None else tuple(outputs)

    def _takes(self, x: Tensor, residual: Tensor | None, weight: Tensor) -> bool:
        """The kernel walks any strides, as of the heads in a fused qkv, but a linear wants its fp8 as a matrix."""
        alike = residual is None or (residual.dtype, residual.shape) == (x.dtype, x.shape)
        fits = (x.dtype, x.device, x.shape[-1:]) == (weight.dtype, weight.device, weight.shape)
        return alike and fits and (x.dim() == 2 or not self.step.keep)


class Activation(Wrapper):
    def __call__(self, x: Tensor) -> Any:
        return self.theirs(x) if is_compiling() or not fits_rows(self.step, x) else self.run(x)[0]


def norm_width(layer: Module) -> int:
    """Of a layer that looks like an RMSNorm which our kernels can take. For any other, 0."""
    weight = getattr(layer, "weight", None)
    if not (isinstance(weight, torch.nn.Parameter) and isinstance(getattr(layer, "variance_epsilon", None), float)):
        return 0
    fits = weight.dim() == 1 and weight.dtype == torch.bfloat16 and weight.is_contiguous()
    return len(weight) if fits and whole_vectors("bf16", len(weight)) and len(weight) <= MAX_WIDTH else 0


@torch.inference_mode()
def try_norm(norm: Callable[..., Any], weight: Tensor, eps: float) -> Step | None:
    """Models bring norms of their own, so each is tried: is it RMSNorm times its weight, or times 1 + its weight?"""
    # Rows that are off centre and louder at one end tell other statistics apart, and the faint one shows eps.
    noise = torch.randn(2, 2, len(weight), generator=torch.Generator().manual_seed(0), device="cpu").float()
    rows = (noise + 1) * torch.linspace(0.2, 2, len(weight), device="cpu")
    x, residual = (rows * torch.tensor([[1], [eps**0.5]], device="cpu")).to(weight.device, weight.dtype)
    try:
        if list(inspect.signature(norm).parameters) != ["x", "residual"]:
            return None
        alone, (added, summed) = norm(x.clone()), norm(x.clone(), residual.clone())
        errors = {
            step: max(
                _error(summed, x + residual),
                _error(alone, step_reference(step, x, weight=weight, eps=eps)),
                _error(added, step_reference(step, x + residual, weight=weight, eps=eps)),
            )
            for step in (Step(norm="rmsnorm"), Step(norm="rmsnorm", offset=True))
        }
    except Exception:  # it is anyone's code, and may need more than a loaded model has yet
        return None
    best = min(errors, key=errors.__getitem__)  # with large weights, both may be within the tolerance
    return best if errors[best] < _TOLERANCE else None


def _error(found: Tensor, expected: Tensor) -> float:
    """The worst row's. Weights of zero show nothing, and count as wrong."""
    if (found.dtype, found.shape) != (torch.bfloat16, expected.shape):
        return math.inf
    relative = (found.float() - expected).norm(dim=1) / expected.float().norm(dim=1)
    return float(relative.nan_to_num(math.inf).max())
