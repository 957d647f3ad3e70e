"""One GPU's share of a weight, merged and sharded as vLLM does it, and what a model's blocks have in common."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from tilebook.kernels.rows.steps import Step
from tilebook.kernels.sizes import SCALE_BLOCK


class Split(NamedTuple):
    """How a model is spread over GPUs."""

    tp: int = 1
    ep: int = 1
    extra_experts: int = 0

    @property
    def sequence_parallel(self) -> bool:
        """Several groups of tp GPUs share the experts, so each GPU takes a part of its group's tokens to them."""
        return self.ep > self.tp > 1


class Handling(Enum):
    """What sets a weight apart from the others of its checkpoint."""

    USUAL = auto()
    SENSITIVE = auto()
    """The block-fp8 checkpoints of its family keep it in bf16."""
    UNQUANTIZED = auto()
    """The engine runs it in bf16, whatever the checkpoint."""
    FP32 = auto()
    OWN_KERNEL = auto()


class Weight(NamedTuple):
    name: str
    n: int
    k: int
    modules: tuple[str, ...]
    """Its name and those of its parts, within its block's scope, as Llama and DeepSeek call them."""
    uneven: str | None = None
    """Why it cannot be split like this in any format."""
    off_block: str | None = None
    """Why it cannot with a scale for each block."""
    handling: Handling = Handling.USUAL
    sequence_parallel: bool = False
    """It is whole on each GPU, and sees 1/tp of the tokens."""

    def kept(self, handling: Handling) -> "Weight":
        return self._replace(handling=handling)

    def with_tail(self, outputs: int) -> "Weight":
        """With a last few outputs on each GPU, which may stop short of a block."""
        return self._replace(n=self.n + outputs)


class Norm(NamedTuple):
    """One inside a block, and so without a residual."""

    name: str
    n: int
    feeds: str | None = None
    """The weight that reads its result."""
    heads: int = 1
    """Its rows for each token."""
    op: str | None = None
    """If it differs from the model's."""


class Block:
    """A part of a layer. Equal blocks are planned once, so each subclass is a frozen dataclass."""

    scope: str = "self_attn."
    """The path to its modules, within a layer."""
    norm_name: str = "input_layernorm"
    """Of the norm in front of it. Empty if it reads another block's."""

    def weights(self, split: Split) -> list[Weight]:
        """The first one reads the norm in front of the block."""
        raise NotImplementedError

    def norms(self, split: Split) -> list[Norm]:
        return []

    def gate_step(self) -> Step | None:
        """What comes in front of its last weight, if we have a kernel for that."""
        return None


def columns(name: str, parts: Sequence[int], k: int, tp: int = 1, *, merges: str = "") -> Weight:
    """A column-parallel weight, or at tp 1 a replicated one. `merges` names its parts, with spaces between them."""
    slices = [max(1, part // tp) for part in parts]
    uneven = next((f"{part} outputs do not split evenly over {tp} GPUs" for part in parts if part % tp), None)
    # A scale block cannot span two parts or two GPUs. Only the very end of an unsplit weight may be a partial one.
    off_block = _off_block(slices if tp > 1 else slices[:-1], "outputs") or _off_block([k], "inputs")
    return Weight(name, sum(slices), k, (name.rpartition(".")[2], *merges.split()), uneven, off_block)


def rows(name: str, n: int, k: int, tp: int) -> Weight:
    """A row-parallel weight: each GPU sums over a slice of k."""
    uneven = f"{k} inputs do not split evenly over {tp} GPUs" if k % tp else None
    return Weight(name, n, max(1, k // tp), (name.rpartition(".")[2],), uneven, _off_block([k // tp], "inputs"))


def by_heads(weights: Sequence[Weight], heads: int, kind: str, tp: int) -> list[Weight]:
    """Weights that are split by whole heads."""
    uneven = f"{heads} {kind} do not split evenly over {tp} GPUs"
    return [weight._replace(uneven=uneven) if heads % tp else weight for weight in weights]


def _off_block(widths: Sequence[int], side: str) -> str | None:
    partial = (width for width in widths if width % SCALE_BLOCK)
    return next((f"a shard of {width} {side} is not a multiple of {SCALE_BLOCK}" for width in partial), None)
