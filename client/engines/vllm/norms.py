"""Our kernels as implementations of vLLM's two RMSNorm ops, for a model that runs without torch.compile."""

from typing import Any

import torch
from torch import Tensor

from tilebook.client.engines.vllm.api import CompilationMode, RMSNorm, envs, get_config, ir_add_rms_norm, ir_rms_norm
from tilebook.client.ops.norms import add_rms_norm, rms_norm
from tilebook.kernels.rows.config import MAX_WIDTH
from tilebook.kernels.rows.steps import Step
from tilebook.kernels.tensors import DTYPES
from tilebook.tuner.ops.eligibility import OpShape, step_shape

BATCH_INVARIANT_REASON = "vLLM runs its own batch-invariant norm"

_PROVIDER = "tilebook"
_loaded: set[tuple[int, torch.dtype]] = set()
"""The widths and types that have their kernels. Any layer may call the ops, and none may wait for a compiler."""


def survey(model: torch.nn.Module, dtype: str) -> dict[str, list[OpShape] | str]:
    """What each RMSNorm asks for, or why it is left. In a compiled model they belong to the graph pass."""
    config, found = get_config(), dict[str, list[OpShape] | str]()
    if config and config.compilation_config.mode != CompilationMode.NONE:
        return found
    for name, layer in model.named_modules():
        if isinstance(layer, RMSNorm):
            op_shapes = [step_shape(Step(add, "rmsnorm"), layer.hidden_size, dtype) for add in (False, True)]
            found[name] = _unsupported_reason(layer) or op_shapes
            if found[name] is op_shapes:
                _loaded.add((layer.hidden_size, DTYPES[dtype]))
    return found


def install() -> None:
    for op in (ir_rms_norm, ir_add_rms_norm) if _loaded else ():
        if _PROVIDER not in (theirs := op.get_priority()):
            op.set_default([_PROVIDER, *(theirs or ["native"])])


def _unsupported_reason(layer: Any) -> str | None:
    if type(layer) is not RMSNorm:
        return f"it is a {type(layer).__name__}"
    if layer.variance_size_override is not None or layer.hidden_size > MAX_WIDTH:
        return "its rows are too wide, or its variance is over a part of them"
    if envs.VLLM_BATCH_INVARIANT:
        return BATCH_INVARIANT_REASON
    return None if layer.enabled() else "rms_norm is not among vLLM's custom ops"


def _takes(x: Tensor, weight: Tensor | None, epsilon: float, variance_size: int | None = None) -> bool:
    fits = variance_size is None and (x.shape[-1], x.dtype) in _loaded and x.stride(-1) == 1
    return fits and (weight is None or (weight.dtype in (x.dtype, torch.float32) and weight.shape == x.shape[-1:]))


def _takes_add(
    x: Tensor, x_residual: Tensor, weight: Tensor | None, epsilon: float, variance_size: int | None = None
) -> bool:
    alike = (x_residual.dtype, x_residual.shape, x_residual.stride(-1)) == (x.dtype, x.shape, 1)
    return alike and _takes(x, weight, epsilon, variance_size)


def _norm(x: Tensor, weight: Tensor | None, epsilon: float, variance_size: int | None = None) -> Tensor:
    return rms_norm(x, weight, epsilon)


def _add_norm(
    x: Tensor, x_residual: Tensor, weight: Tensor | None, epsilon: float, variance_size: int | None = None
) -> tuple[Tensor, Tensor]:
    return add_rms_norm(x, x_residual, weight, epsilon)


# vLLM compares our signatures with its own here, so a change shows when this part loads.
ir_rms_norm.register_impl(_PROVIDER, supports_args=_takes)(_norm)
ir_add_rms_norm.register_impl(_PROVIDER, supports_args=_takes_add)(_add_norm)
