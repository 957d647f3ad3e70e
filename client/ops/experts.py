"""A whole layer of fp8 experts as one function, which never waits for the GPU."""

import functools
from typing import Any

import torch
from torch import Tensor

from tilebook.client.runtime import eager, prepare
from tilebook.kernels.errors import InputError
from tilebook.kernels.experts import launch
from tilebook.kernels.experts.operands import check_operands
from tilebook.kernels.gemm.kinds import Kind
from tilebook.tuner.plans.rows import Routing

# The masked layout needs no padding and one launch less, but gives every expert room for every token. Up to here,
# that takes at most twice the memory that the contiguous layout may spend on padding.
_MAX_MASKED_TOKENS = 256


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
) -> Tensor:
    """For each token of bf16 `x` [tokens, hidden], the weighted sum of `down(silu(gate(x)) * up(x))` over its experts.

    `expert_ids` (int32 or int64) and `expert_weights` (bf16 or fp32) are [tokens, top_k]. `gate_up` is e4m3
    [experts, 2 * width, hidden] with the gate first, `down` is [experts, hidden, width], and both have an fp32 scale
    for each block of 128x128. An id outside `range(experts)` adds nothing. If other GPUs hold more experts,
    `total_experts` counts them all, which only guides the choice of config.
    """
    tensors = x, expert_ids, expert_weights, gate_up, gate_up_scales, down, down_scales
    if not torch.compiler.is_compiling():
        return _run(*tensors, total_experts)
    with torch.no_grad():
        out: Tensor = _op(*tensors, total_experts)
    return out


@functools.lru_cache(maxsize=1 << 14)
def grouped_key(tokens: int, top_k: int, groups: int, total_experts: int) -> tuple[Kind, int]:
    """The layout of both GEMMs, and the m of their keys. The planner's own rule gives that, so the two cannot drift."""
    gpus = total_experts // groups
    routing = Routing(top_k, groups, tp=gpus, ep=gpus)
    if tokens <= _MAX_MASKED_TOKENS:
        return Kind.MASKED, max(routing.masked_rows([tokens]))
    return Kind.CONTIGUOUS, max(routing.contiguous_rows([tokens]))


def _run(
    x: Tensor,
    expert_ids: Tensor,
    expert_weights: Tensor,
    gate_up: Tensor,
    gate_up_scales: Tensor,
    down: Tensor,
    down_scales: Tensor,
    total_experts: int | None,
) -> Tensor:
    check_operands(x, expert_ids, expert_weights, gate_up, gate_up_scales, down, down_scales)
    (tokens, top_k), groups = expert_ids.shape, len(down)
    if total_experts is not None and (type(total_experts) is not int or total_experts < groups):
        raise InputError("total_experts", f"must be an int of at least this GPU's {groups}, not {total_experts!r}")
    if tokens == 0:
        return x.new_empty(x.shape)
    kind, m = grouped_key(tokens, top_k, groups, total_experts or groups)
    placement = launch.place(kind, expert_ids.contiguous(), groups)

    def multiply(activations: tuple[Tensor, Tensor], weights: Tensor, scales: Tensor) -> Tensor:
        return eager.run(_plan_gemm, (*activations, weights, scales, None, placement.routing), int(kind), m)[0]

    inner = multiply(launch.scatter(x, placement), gate_up, gate_up_scales)
    rows = multiply(launch.activate(inner, placement), down, down_scales)
    return launch.combine(rows, expert_weights.contiguous(), placement)


def _plan_gemm(*arguments: Any) -> eager.Call:
    """The buffers are sized for the worst routing, but the config is that of the expected one.

    The weights count as constant whatever the caller did to them: `scatter` lets no kernel start until all before it
    have ended.
    """
    a, a_scales, b, b_scales, out, routing, kind, m = arguments
    return prepare.gemm(a, a_scales, b, b_scales, out, routing, kind, m, True, True, "chained")._replace(m=m)


# One op for torch.compile, so that its graph serves both layouts.
_op = torch.library.custom_op("tilebook::experts", _run, mutates_args=())
_op.register_fake(lambda x, *_: x.new_empty(x.shape))
