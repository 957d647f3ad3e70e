"""Whether our kernels take a model's layer, and which keys it then asks for.

The engines and the planner each describe their layers in these terms, so that they cannot come to disagree.
"""

from collections.abc import Sequence
from typing import NamedTuple

from tilebook.kernels.experts.sizes import MAX_EXPERTS, MAX_SIDE
from tilebook.kernels.gemm.kinds import Kind
from tilebook.kernels.rows.config import MAX_WIDTH
from tilebook.kernels.sizes import K_MULTIPLE, SCALE_BLOCK
from tilebook.tuner.books.keys import MAX_K, MAX_N
from tilebook.tuner.books.variants import variant_of
from tilebook.tuner.ops import gemm_rowwise
from tilebook.tuner.ops.experts import EXPERTS, experts_variant

BLOCK = SCALE_BLOCK, SCALE_BLOCK
"""The format that the kernels take: e4m3 weights with a scale for each such block."""


class Family(NamedTuple):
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
    block: Sequence[int] | None = BLOCK
    """What each scale of its e4m3 weights is for. None stands for any other format."""
    dtype: str = "bf16"
    """Of its input and output."""

    def fault(self) -> str | None:
        """Why it stays on the engine's kernels, or None."""
        return block_fault(self.block) or _dtype_fault(self.dtype) or size_fault(self.n, self.k)

    def families(self) -> list[Family]:
        return [Family(Kind.DENSE.op, self.n, self.k), Family("quantize", self.k, dtype=self.dtype)]


class RowwiseLinear(NamedTuple):
    """One GPU's share of an e4m3 weight that has one scale, or one for each output channel."""

    n: int
    k: int
    static: bool = False
    """Whether the checkpoint fixes the scale of its input."""
    dtype: str = "bf16"
    bounded: bool = False
    """Its input's scales have an upper bound. Our quantisers have none, so the engine's runs in front of our GEMM."""

    def fault(self) -> str | None:
        """Why it stays on the engine's kernels, or None."""
        if self.k % K_MULTIPLE or self.k > MAX_WIDTH:
            return f"k = {self.k} is not a multiple of {K_MULTIPLE} up to {MAX_WIDTH:,}"
        return _dtype_fault(self.dtype) or _width_fault(self.n)

    def families(self) -> list[Family]:
        quantizer = Family(gemm_rowwise.QUANTIZE, self.k, variant=variant_of(static=int(self.static)), dtype=self.dtype)
        return [Family(gemm_rowwise.GEMM, self.n, self.k), *([] if self.bounded else [quantizer])]


class Experts(NamedTuple):
    """One GPU's share of a layer of experts: `groups` of the `total` that a token chooses `top_k` from."""

    width: int
    hidden: int
    groups: int
    top_k: int
    total: int
    block: Sequence[int] | None = BLOCK
    dtype: str = "bf16"
    activation: str = "silu"
    """`silu` stands for exactly `silu(gate) * up`. Any other name is only shown."""
    biased: bool = False
    rowwise: bool = False
    """Its scales are for whole weights or for their rows, so `block` does not matter. Its keys are the same."""

    def fault(self) -> str | None:
        """Why it stays on the engine's kernels, or None."""
        if fault := (None if self.rowwise else block_fault(self.block)) or _dtype_fault(self.dtype):
            return fault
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

    def families(self) -> list[Family]:
        variant = experts_variant(self.top_k, max(self.total, self.groups))
        return [Family(EXPERTS, self.width, self.hidden, self.groups, variant)]


def size_fault(n: int, k: int) -> str | None:
    """Why the GEMMs cannot take a weight of these sizes, or None."""
    if k % SCALE_BLOCK:
        return f"k = {k} is not a multiple of {SCALE_BLOCK}"
    return f"k = {k} is over {MAX_K:,}" if k > MAX_K else _width_fault(n)


def block_fault(block: Sequence[int] | None) -> str | None:
    """Why the GEMMs cannot take weights with a scale for each such block, or None."""
    if block is None or tuple(block) != BLOCK:
        return f"its scales are not for blocks of {SCALE_BLOCK}x{SCALE_BLOCK}"
    return None


def _width_fault(n: int) -> str | None:
    return f"n = {n} is not a multiple of 8" if n % 8 else f"n = {n} is over {MAX_N:,}" if n > MAX_N else None


def _dtype_fault(dtype: str) -> str | None:
    return None if dtype == "bf16" else f"its output is {dtype}, not bf16"
