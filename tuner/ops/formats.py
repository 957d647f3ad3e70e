"""Which ops run each weight format. A key names its format by its op."""

from typing import NamedTuple

from tilebook.kernels.formats import BF16, FP8_BLOCK, FP8_PER_CHANNEL, FP8_PER_TENSOR, INT4_GROUPS, MXFP4, WeightFormat
from tilebook.kernels.gemm.kinds import Kind


class LinearOps(NamedTuple):
    gemm: str
    quantize: str
    silu_mul_quantize: str


ROWWISE_GEMM, GATED_GEMM, BF16_GEMM = "gemm_rowwise", "gemm_swiglu", "gemm_bf16"

_ROWWISE = LinearOps(ROWWISE_GEMM, "quantize_rowwise", "silu_mul_quantize_rowwise")

LINEAR_OPS = {
    FP8_BLOCK: LinearOps(Kind.DENSE.op, "quantize", "silu_mul_quantize"),
    FP8_PER_CHANNEL: _ROWWISE,
    FP8_PER_TENSOR: _ROWWISE,
}
"""For each format that the kernels take."""

EXPERT_OPS_BY_FORMAT = {
    FP8_BLOCK: "experts_block",
    FP8_PER_CHANNEL: "experts_rowwise",
    FP8_PER_TENSOR: "experts_rowwise",
    BF16: "experts_bf16",
    MXFP4: "experts_mxfp4",
} | dict.fromkeys(INT4_GROUPS.values(), "experts_int4")
"""A plain layer in block fp8 has the op `experts` instead."""

WEIGHT_FORMATS = {kind.op: FP8_BLOCK for kind in Kind} | {
    "experts": FP8_BLOCK,
    GATED_GEMM: FP8_BLOCK,
    ROWWISE_GEMM: FP8_PER_CHANNEL,
    BF16_GEMM: BF16,
}
"""The format that each op with weights is timed in."""
WEIGHT_FORMATS |= {op: format for format, op in reversed(EXPERT_OPS_BY_FORMAT.items())}


def format_of(op: str) -> WeightFormat:
    """Another package's op may use the block GEMM's spaces under a name of its own."""
    return WEIGHT_FORMATS.get(op, FP8_BLOCK)
