"""Whether our kernels take a model's layer, and which keys it then asks for.

The engines and the planner each describe their layers in these terms, so that they cannot come to disagree.
"""

from collections.abc import Sequence
from typing import NamedTuple

from tilebook.kernels.experts.sizes import MAX_EXPERTS, MAX_SIDE
from tilebook.kernels.formats import FP8_BLOCK, WeightFormat
from tilebook.kernels.gemm.kinds import n_multiple
from tilebook.kernels.rows.config import MAX_WIDTH
from tilebook.kernels.sizes import SCALE_BLOCK
from tilebook.tuner.books.keys import MAX_K, MAX_N
from tilebook.tuner.books.variants import variant_of
from tilebook.tuner.ops.experts import EXPERTS, experts_variant
from tilebook.tuner.ops.formats import GATED_GEMM, LINEAR_OPS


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
        reason = unsupported_format_reason(self.format) or _unsupported_dtype_reason(self.dtype)
        return reason or unsupported_size_reason(self.n, self.k, self.format)

    def op_shapes(self) -> list[OpShape]:
        gemm = OpShape(LINEAR_OPS[self.format].gemm, self.n, self.k)
        return [gemm] if self.bounded else [gemm, self.quantizer()]

    def gated(self) -> OpShape | None:
        """For a SiLU MLP's `gate_up_proj`: its GEMM with SwiGLU in the epilogue, if there is one."""
        fits = self.format == FP8_BLOCK and self.n % n_multiple(self.format, gated=True) == 0
        return OpShape(GATED_GEMM, self.n, self.k) if fits else None

    def quantizer(self, *, silu_mul: bool = False) -> OpShape:
        """The op in front of its GEMM, alone or fused with an MLP's activation."""
        ops = LINEAR_OPS[self.format]
        variant = variant_of(static=int(self.static)) if self.format.rowwise else ""
        return OpShape(ops.silu_mul_quantize if silu_mul else ops.quantize, self.k, variant=variant, dtype=self.dtype)


class Experts(NamedTuple):
    """One GPU's share of a layer of experts: `groups` of the `total` that a token chooses `top_k` from."""

    width: int
    hidden: int
    groups: int
    top_k: int
    total: int
    format: WeightFormat = FP8_BLOCK
    """Its keys are the same in each."""
    dtype: str = "bf16"
    activation: str = "silu"
    """`silu` stands for exactly `silu(gate) * up`. Any other name is only shown."""
    biased: bool = False

    def unsupported_reason(self) -> str | None:
        """Why it stays on the engine's kernels, or None."""
        if reason := unsupported_format_reason(self.format) or _unsupported_dtype_reason(self.dtype):
            return reason
        if self.activation != "silu":
            return f"its activation is {self.activation}, not a plain SiLU gate"
        if self.biased:
            return "its experts have biases"
        for name, size in ("width", self.width), ("hidden size", self.hidden):
            if size % SCALE_BLOCK or not 0 < size <= MAX_SIDE:
                return f"its {name} of {size} is not a multiple of {SCALE_BLOCK} up to {MAX_SIDE:,}"
        if not 0 < self.groups <= MAX_EXPERTS:
            return f"a GPU has {self.groups:,} of its experts, not 1 to {MAX_EXPERTS:,}"
        return None

    def op_shapes(self) -> list[OpShape]:
        variant = experts_variant(self.top_k, max(self.total, self.groups))
        return [OpShape(EXPERTS, self.width, self.hidden, self.groups, variant)]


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
