"""A whole layer of experts as one function, which never waits for the GPU."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor
from torch.compiler import is_compiling

from tilebook.client.runtime import custom_ops, eager, prepare
from tilebook.kernels.errors import InputError
from tilebook.kernels.experts.activation import Activation
from tilebook.kernels.experts.weights import Weights


def fused_experts(
    x: Tensor,
    expert_ids: Tensor,
    expert_weights: Tensor,
    layer: Weights,
    *,
    total_experts: int | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """As `fp8_experts`, for `ExpertWeights` in any format, with their biases and their activation."""
    if not isinstance(layer, Weights):
        raise InputError("layer", f"must be ExpertWeights, not {type(layer).__name__}")
    return mapped_experts(x, expert_ids, expert_weights, layer, None, total=total_experts, out=out)


def fp8_experts(
    x: Tensor,
    expert_ids: Tensor,
    expert_weights: Tensor,
    gate_up: Tensor,
    gate_up_scales: Tensor,
    down: Tensor,
    down_scales: Tensor,
    *,
    total_experts: int | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """For each token of bf16 `x` [tokens, hidden], the weighted sum of `down(silu(gate(x)) * up(x))` over its experts.

    `expert_ids` (int32 or int64) and `expert_weights` (bf16 or fp32) are [tokens, top_k]. `gate_up` is e4m3
    [experts, 2 * width, hidden] with the gate first, `down` is [experts, hidden, width], and both have an fp32 scale
    for each block of 128x128, for each row ([experts, rows, 1]) or for each expert ([experts], or [experts, 2] for the
    gate and the up apart). An id outside `range(experts)` adds nothing. If other GPUs hold more experts,
    `total_experts` counts them all, which only guides the choice of config. `out` may be `x` itself.
    """
    layer = Weights(gate_up, gate_up_scales, down, down_scales)
    return mapped_experts(x, expert_ids, expert_weights, layer, None, total=total_experts, out=out)


def mapped_experts(
    x: Tensor,
    expert_ids: Tensor,
    expert_weights: Tensor,
    layer: Weights | tuple[Tensor, Tensor, Tensor, Tensor],
    expert_map: Tensor | None,
    *,
    total: int | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """For the engines' plug-ins. `expert_map` is int32: this GPU's number, or -1, for each of the router's experts."""
    layer = Weights(*layer)
    if not is_compiling():
        return _run(x, expert_ids, expert_weights, out, expert_map, total, layer)
    if out is None:
        result: Tensor = _op(x, expert_ids, expert_weights, expert_map, total, *flattened(layer))
        return result
    _op_out(x, expert_ids, expert_weights, out, expert_map, total, *flattened(layer))
    return out


LAYER_SCHEMA = (
    "Tensor gate_up, Tensor? gate_up_scales, Tensor down, Tensor? down_scales, Tensor? gate_up_bias, "
    "Tensor? down_bias, str function, float[] numbers"
)


def flattened(layer: Weights) -> tuple[Any, ...]:
    """As `LAYER_SCHEMA` has it."""
    function, *numbers = layer.activation
    return *layer[:-1], function, numbers


def unflattened(fields: Sequence[Any]) -> Weights:
    *tensors, function, numbers = fields
    return Weights._make([*tensors, Activation(function, *numbers)])


def _run(
    x: Tensor,
    ids: Tensor,
    weights: Tensor,
    out: Tensor | None,
    expert_map: Tensor | None,
    total: int | None,
    layer: Weights,
) -> Tensor:
    in_place = out is x  # said apart, since a call with one tensor in two roles would get no shortcut
    tensors = x, ids, weights, None if in_place else out, expert_map, *layer.tensors
    outputs = eager.run(prepare.experts, tensors, layer.activation, total, in_place)
    return outputs[0] if out is None else out


def _run_out(*arguments: Any) -> None:
    x, ids, weights, out, expert_map, total, *layer = arguments
    _run(x, ids, weights, out, expert_map, total, unflattened(layer))


_BATCH, _REST = "Tensor x, Tensor ids, Tensor weights", f"Tensor? expert_map, SymInt? total, {LAYER_SCHEMA}"

_op = custom_ops.define(
    f"experts({_BATCH}, {_REST}) -> Tensor",
    lambda x, ids, weights, expert_map, total, *layer: _run(
        x, ids, weights, None, expert_map, total, unflattened(layer)
    ),
    lambda x, *_: x.new_empty(x.shape),
)
_op_out = custom_ops.define(f"experts_out({_BATCH}, Tensor(a!) out, {_REST}) -> ()", _run_out, lambda *_: None)
