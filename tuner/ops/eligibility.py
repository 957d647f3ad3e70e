"""Whether our kernels take a model's layer, and which keys it then asks for.

The engines and the planner each describe their layers in these terms, so that they cannot come to disagree.
"""

from collections.abc import Sequence
from typing import NamedTuple

from tilebook.kernels.attention.decode_config import Heads
from tilebook.kernels.attention.rope_config import Rope
from tilebook.kernels.experts import sizes
from tilebook.kernels.experts.activation import SILU, Activation
from tilebook.kernels.experts.routing import Rule
from tilebook.kernels.formats import BF16, FP8_BLOCK, WeightFormat
from tilebook.kernels.gemm.kinds import n_multiple
from tilebook.kernels.rows.config import MAX_WIDTH
from tilebook.kernels.rows.steps import BLOCK, ROWWISE, STATIC, Step
from tilebook.kernels.sizes import SCALE_BLOCK
from tilebook.tuner.books.keys import MAX_K, MAX_N
from tilebook.tuner.ops.attention.decode import DECODE, decode_variant
from tilebook.tuner.ops.attention.rope import ROPE, rope_variant
from tilebook.tuner.ops.experts import experts_kind
from tilebook.tuner.ops.experts.route import ROUTE, route_variant
from tilebook.tuner.ops.formats import BF16_GEMM, EXPERT_OPS_BY_FORMAT, GATED_GEMM, LINEAR_OPS
from tilebook.tuner.ops.rows.keys import key_of


class OpShape(NamedTuple):
    """The keys of one layer's op, whatever their m and their target."""

    op: str
    n: int
    k: int = 0
    groups: int = 1
    variant: str = ""
    dtype: str = "fp8"


class Linear(NamedTuple):
    """One GPU's share of a weight."""

    n: int
    k: int
    format: WeightFormat = FP8_BLOCK
    dtype: str = "bf16"
    """Of its input and output."""
    static: bool = False
    """Whether the checkpoint fixes the scale of its input."""
    bounded: bool = False
    """Its input's scales have an upper bound. Our quantisers have none, so the engine's runs in front of our GEMM."""

    def unsupported_reason(self) -> str | None:
        """Why it stays on the engine's kernels, or None."""
        reason = None if self.format == BF16 else unsupported_format_reason(self.format)
        return reason or _unsupported_dtype_reason(self.dtype) or unsupported_size_reason(self.n, self.k, self.format)

    @property
    def scaling(self) -> str:
        """How the step in front of its GEMM quantises, if that is ours and does."""
        if self.bounded or self.format.activation_dtype != "fp8":
            return ""
        return STATIC if self.static and self.format.rowwise else ROWWISE if self.format.rowwise else BLOCK

    def op_shapes(self) -> list[OpShape]:
        if self.format == BF16:
            return [OpShape(BF16_GEMM, self.n, self.k, dtype=self.dtype)]
        gemm = OpShape(LINEAR_OPS[self.format].gemm, self.n, self.k)
        return [gemm] if self.bounded else [gemm, step_shape(Step(quantize=self.scaling), self.k, self.dtype)]

    def gated(self) -> OpShape | None:
        """For a SiLU MLP's `gate_up_proj`: its GEMM with SwiGLU in the epilogue, if there is one."""
        fits = self.format == FP8_BLOCK and self.n % n_multiple(self.format, gated=True) == 0
        return OpShape(GATED_GEMM, self.n, self.k) if fits else None


class Experts(NamedTuple):
    """One GPU's share of a layer of experts: `groups` of the `total` that a token chooses `top_k` from."""

    width: int
    hidden: int
    groups: int
    top_k: int
    total: int
    format: WeightFormat = FP8_BLOCK
    dtype: str = "bf16"
    activation: Activation = SILU
    biased: bool = False

    @property
    def is_plain(self) -> bool:
        return sizes.is_plain(self.hidden, self.width, self.activation, self.biased)

    @property
    def needs_hopper(self) -> bool:
        """And NVRTC. The Triton layer takes only plain layers in fp8."""
        return self.format.bits != 8 or not self.is_plain

    @property
    def op(self) -> str:
        return self.op_shapes()[0].op

    def unsupported_reason(self) -> str | None:
        """Why it stays on the engine's kernels, or None."""
        if self.format not in EXPERT_OPS_BY_FORMAT:
            return f"we have no kernel for {self.format.name}"
        if not 0 < self.groups <= sizes.MAX_EXPERTS:
            return f"a GPU has {self.groups:,} of its experts, not 1 to {sizes.MAX_EXPERTS:,}"
        reason = _unsupported_dtype_reason(self.dtype) or self.activation.unsupported_reason()
        return reason or sizes.unsupported_size_reason(self.hidden, self.width, self.format)

    def op_shapes(self) -> list[OpShape]:
        gated, total = self.activation.gated, max(self.total, self.groups)
        op, dtype, variant = experts_kind(self.format, plain=self.is_plain, gated=gated, top_k=self.top_k, total=total)
        return [OpShape(op, self.width, self.hidden, self.groups, variant, dtype)]


class DecodeAttention(NamedTuple):
    """One GPU's share of a layer of causal attention on a paged cache."""

    heads: Heads
    window: int = 0
    dtype: str = "bf16"
    """Of its output."""

    def unsupported_reason(self) -> str | None:
        """Why it stays on the engine's kernels, or None."""
        return _unsupported_dtype_reason(self.dtype) or self.heads.unsupported_reason()

    def op_shapes(self) -> list[OpShape]:
        """For steps with one new token in each sequence, and then for any of speculative decoding."""
        forms = (self.heads._replace(queries=queries) for queries in sorted({1, self.heads.queries}))
        return [
            OpShape(DECODE, each.q_heads, each.size, variant=decode_variant(each, window=self.window), dtype=each.dtype)
            for each in forms
        ]


def routing_op_shape(rule: Rule, total: int) -> OpShape:
    """For a rule that has no `unsupported_reason` among that many experts."""
    return OpShape(ROUTE, total, variant=route_variant(rule), dtype="bf16")


def step_shape(step: Step, n: int, dtype: str = "bf16") -> OpShape:
    """`n` is the width of the step's result."""
    op, variant = key_of(step)
    return OpShape(op, n, variant=variant, dtype=dtype)


def rope_shape(rope: Rope) -> OpShape:
    return OpShape(ROPE, rope.head, variant=rope_variant(rope), dtype="bf16")


def unsupported_format_reason(format: WeightFormat) -> str | None:
    return None if format in LINEAR_OPS else f"we have no kernel for {format.name}"


def unsupported_size_reason(n: int, k: int, format: WeightFormat = FP8_BLOCK) -> str | None:
    """Why the GEMMs cannot take a weight of these sizes, or None."""
    if format.rowwise and (k % format.k_multiple or k > MAX_WIDTH):  # its quantiser takes whole rows
        return f"k = {k} is not a multiple of {format.k_multiple} up to {MAX_WIDTH:,}"
    for name, size, multiple, most in ("k", k, format.k_multiple, MAX_K), ("n", n, n_multiple(format), MAX_N):
        if size % multiple:
            return f"{name} = {size} is not a multiple of {multiple}"
        if size > most:
            return f"{name} = {size} is over {most:,}"
    return None


def unsupported_block_reason(block: Sequence[int] | None) -> str | None:
    """Why the GEMMs cannot take weights with a scale for each such block, or None."""
    if block is None or tuple(block) != FP8_BLOCK.scale_block:
        return f"its scales are not for blocks of {SCALE_BLOCK}x{SCALE_BLOCK}"
    return None


def _unsupported_dtype_reason(dtype: str) -> str | None:
    return None if dtype == "bf16" else f"its output is {dtype}, not bf16"
