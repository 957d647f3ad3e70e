"""The calls that an engine's plug-in puts between GEMMs. They have no config, and their names are not public.

Their weights, like RoPE's positions and table, must not be written by a kernel queued just before.
"""

from collections.abc import Callable, Sequence
from typing import Any

from torch import Tensor

from tilebook.client.runtime import custom_ops, eager
from tilebook.kernels.attention import rope_launch
from tilebook.kernels.rows.fused_launch import plan_gate, plan_norm


def norm(
    x: Tensor, residual: Tensor | None, weight: Tensor, eps: float, offset: float, write_bf16: bool, quantize: bool
) -> Sequence[Tensor]:
    """RMSNorm of `x + residual` times `weight + offset`: in bf16 if asked, as `quantize` gives it, and the sum."""
    return eager.run(_norm, (x, residual, weight), eps, offset, write_bf16, quantize)


def gate(
    x: Tensor, gate: Tensor, weight: Tensor | None, activation: str, eps: float, write_bf16: bool
) -> Sequence[Tensor]:
    """`x * activation(gate)`: in bf16 if asked, and as `quantize` gives it. A weight norms each 128 of x first."""
    return eager.run(_gate, (x, gate, weight), activation, eps, write_bf16)


def rope(operands: rope_launch.Operands, eps: float, offset: float, neox: bool, cache_dtype: str) -> None:
    eager.run(_rope, operands, eps, offset, neox, cache_dtype)


def _call(x: Tensor, outputs: Sequence[Tensor], launch: Callable[[], None]) -> eager.Call:
    return eager.Call(outputs, lambda *_: launch(), x.device, eager.UNTUNED, "bf16", len(x), x.shape[-1])


def _norm(x: Tensor, *rest: Any) -> eager.Call:
    return _call(x, *plan_norm(x, *rest))


def _gate(x: Tensor, *rest: Any) -> eager.Call:
    return _call(x, *plan_gate(x, *rest))


def _rope(*arguments: Any) -> eager.Call:
    *tensors, eps, offset, neox, cache_dtype = arguments
    return _call(tensors[0], [], rope_launch.plan(rope_launch.Operands(*tensors), eps, offset, neox, cache_dtype))


def _fake_norm(
    x: Tensor, residual: Tensor | None, weight: Tensor, eps: float, offset: float, write_bf16: bool, quantize: bool
) -> list[Tensor]:
    out = [x.new_empty(x.shape)] if write_bf16 else []
    summed = [] if residual is None else [x.new_empty(x.shape)]
    return out + (custom_ops.fake_quantize(x, False) if quantize else []) + summed


def _fake_gate(
    x: Tensor, gate: Tensor, weight: Tensor | None, activation: str, eps: float, write_bf16: bool
) -> list[Tensor]:
    return ([x.new_empty(x.shape)] if write_bf16 else []) + custom_ops.fake_quantize(x, False)


norm_op = custom_ops.define(
    "fused_norm(Tensor x, Tensor? residual, Tensor weight, float eps, float offset, bool write_bf16, bool quantize)"
    " -> Tensor[]",
    norm,
    _fake_norm,
)
gate_op = custom_ops.define(
    "gate(Tensor x, Tensor gate, Tensor? weight, str activation, float eps, bool write_bf16) -> Tensor[]",
    gate,
    _fake_gate,
)
