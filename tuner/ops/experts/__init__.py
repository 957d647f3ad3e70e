"""The records of the expert layers: m tokens of k values, on this GPU's `groups` experts of width n.

Here are the spaces of both back ends and the load that they expect. Only the workload and its inputs load torch.
"""

from typing import Any, NamedTuple

from tilebook.kernels import revisions
from tilebook.kernels.errors import InputError
from tilebook.kernels.experts.sizes import MAX_SIDE, NEEDS_HOPPER, is_plain, size_multiple
from tilebook.kernels.formats import FP8_BLOCK, FP8_PER_CHANNEL, INT4_GROUPS, WeightFormat
from tilebook.kernels.sizes import SCALE_BLOCK
from tilebook.tuner.books import grids
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.books.variants import VariantField, variant_of
from tilebook.tuner.ops.experts import route
from tilebook.tuner.ops.experts.hopper import HopperSpace, InvariantSpace
from tilebook.tuner.ops.experts.load import expected_load, format_in, is_gated
from tilebook.tuner.ops.experts.portable import InvariantTritonSpace, TritonSpace
from tilebook.tuner.ops.formats import EXPERT_OPS_BY_FORMAT, WEIGHT_FORMATS
from tilebook.tuner.ops.invariance import INVARIANT, INVARIANT_TRITON
from tilebook.tuner.ops.record import Op, Space, Work

EXPERTS = "experts"
"""The op of a plain layer in block fp8. Every other layer has that of its format."""
_MAX_TOP_K, _MAX_TOTAL = 4096, 1 << 16
_INT4 = EXPERT_OPS_BY_FORMAT[INT4_GROUPS[32]]
_REVISIONS = {
    EXPERTS: revisions.HOPPER_EXPERTS,
    "experts_block": revisions.BLOCK_EXPERTS,
    "experts_rowwise": revisions.HOPPER_ROWWISE_EXPERTS,
    "experts_bf16": revisions.BF16_EXPERTS,
    "experts_mxfp4": revisions.MXFP4_EXPERTS,
    "experts_int4": revisions.INT4_EXPERTS,
}
_TRITON_REVISIONS = {EXPERTS: revisions.TRITON_EXPERTS, "experts_rowwise": revisions.TRITON_ROWWISE_EXPERTS}
EXPERT_OPS = tuple(_REVISIONS)


class ExpertsKind(NamedTuple):
    """What a layer's keys say beside its sizes."""

    op: str
    dtype: str
    variant: str


def experts_variant(top_k: int, total: int, **more: int) -> str:
    """`total` counts the experts on all GPUs. Past what a key can hold, the best config has long settled."""
    return variant_of(top_k=min(top_k, _MAX_TOP_K), total=min(total, _MAX_TOTAL), **more)


def experts_kind(format: WeightFormat, *, plain: bool, gated: bool, top_k: int, total: int) -> ExpertsKind:
    """Biases and the gate's function cost too little to be in a key."""
    if format == FP8_BLOCK and plain:
        return ExpertsKind(EXPERTS, "fp8", experts_variant(top_k, total))
    op = EXPERT_OPS_BY_FORMAT[format]
    more = {"gated": int(gated)} | ({"group": format.k_multiple} if op == _INT4 else {})
    return ExpertsKind(op, format.activation_dtype, experts_variant(top_k, total, **more))


def _check(problem: Problem) -> None:
    if problem.op == _INT4 and (group := problem.variant_values["group"]) not in INT4_GROUPS:
        raise InputError("variant", f"group must be {' or '.join(map(str, INT4_GROUPS))}, not {group}")
    multiple = SCALE_BLOCK if problem.op == EXPERTS else size_multiple(format_in(problem))
    for name, size in ("n", problem.n), ("k", problem.k):
        if size % multiple or size > MAX_SIDE:
            raise InputError(name, f"must be a positive multiple of {multiple} up to {MAX_SIDE:,}, not {size:,}")
    if (total := problem.variant_values["total"]) < problem.groups:
        raise InputError("variant", f"total counts the experts on all GPUs: {problem.groups} or more, not {total}")
    if problem.space in ("triton", INVARIANT_TRITON) and not (is_plain(problem.k, problem.n) and is_gated(problem)):
        raise InputError("space", NEEDS_HOPPER)


def expert_bytes(problem: Problem) -> float:
    """Of one expert. Scales count only where they are for small groups."""
    format = format_in(problem)
    return (2 + is_gated(problem)) * problem.n * problem.k * (format.weight_bytes + format.group_scale_bytes)


def _work(problem: Problem) -> Work:
    load, weights = expected_load(problem), (2 + is_gated(problem)) * problem.n * problem.k
    read = load.experts * expert_bytes(problem)
    return Work(flops=round(2 * load.slots * weights), bytes=round(read) + 4 * problem.m * problem.k)


def _record(name: str) -> Op:
    format = WEIGHT_FORMATS[name]
    hopper = _REVISIONS[name], None if name == EXPERTS else format
    spaces: dict[str, Space[Any]] = {"full": HopperSpace(*hopper)}
    invariant: dict[str, Space[Any]] = {INVARIANT: InvariantSpace(*hopper)}
    if revision := _TRITON_REVISIONS.get(name):
        spaces["triton"] = TritonSpace(revision, format == FP8_PER_CHANNEL)
        invariant[INVARIANT_TRITON] = InvariantTritonSpace(revision, format == FP8_PER_CHANNEL)
    variant = {"top_k": VariantField(1, _MAX_TOP_K), "total": VariantField(1, _MAX_TOTAL)}
    if name != EXPERTS:
        variant["gated"] = VariantField(0, 1, default=1)
    if name == _INT4:
        variant["group"] = VariantField(min(INT4_GROUPS), max(INT4_GROUPS), default=min(INT4_GROUPS))
    return Op(
        name=name,
        dtypes=(format.activation_dtype,),
        grid=grids.EXPERT_TOKENS,
        spaces=spaces | invariant,
        check=_check,
        work=_work,
        workload="tilebook.tuner.ops.experts.workload:ExpertsWorkload",
        uses_k=True,
        grouped=True,
        obeys_cap=True,
        variant=variant,
        # vLLM compiles for longer than we tune, and the plain block layer has won every race against it.
        alternative="" if name == EXPERTS else "vllm",
        loaded_with=None if name == EXPERTS else name,
    )


OPS = *map(_record, EXPERT_OPS), route.OP
