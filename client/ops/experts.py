"""A whole layer of fp8 experts as one function, which never waits for the GPU."""

from typing import Any

from torch import Tensor
from torch.compiler import is_compiling

from tilebook.client.runtime import custom_ops, eager, prepare
from tilebook.kernels.experts.operands import Weights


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
    return _call((x, expert_ids, expert_weights, gate_up, gate_up_scales, down, down_scales), out, None, total_experts)


def mapped_experts(
    x: Tensor,
    expert_ids: Tensor,
    expert_weights: Tensor,
    layer: Weights,
    expert_map: Tensor | None,
    *,
    total: int | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """For the engines' plug-ins. `expert_map` is int32: this GPU's number, or -1, for each of the router's experts."""
    return _call((x, expert_ids, expert_weights, *layer), out, expert_map, total)


def _call(tensors: tuple[Tensor, ...], out: Tensor | None, expert_map: Tensor | None, total: int | None) -> Tensor:
    if not is_compiling():
        return _run(*tensors, out, expert_map, total)
    if out is None:
        result: Tensor = _op(*tensors, expert_map, total)
        return result
    _op_out(*tensors, out, expert_map, total)
    return out


def _run(*arguments: Any) -> Tensor:
    *tensors, out, expert_map, total = arguments
    in_place = out is tensors[0]  # said apart, since a call with one tensor in two roles would get no shortcut
    outputs = eager.run(prepare.experts, (*tensors, None if in_place else out, expert_map), total, in_place)
    result: Tensor = outputs[0] if out is None else out
    return result


def _run_out(*arguments: Any) -> None:
    _run(*arguments)


LAYER_SCHEMA = "Tensor gate_up, Tensor gate_up_scales, Tensor down, Tensor down_scales"
_OPERANDS, _OPTIONS = f"Tensor x, Tensor ids, Tensor weights, {LAYER_SCHEMA}", "Tensor? expert_map, SymInt? total"

_op = custom_ops.define(
    f"experts({_OPERANDS}, {_OPTIONS}) -> Tensor",
    lambda *arguments: _run(*arguments[:7], None, *arguments[7:]),
    lambda x, *_: x.new_empty(x.shape),
)
_op_out = custom_ops.define(f"experts_out({_OPERANDS}, Tensor(a!) out, {_OPTIONS}) -> ()", _run_out, lambda *_: None)
