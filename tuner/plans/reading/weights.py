"""One GPU's share of a weight, merged and sharded as vLLM does it, and what a model's blocks have in common."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import NamedTuple

from tilebook.kernels.sizes import SCALE_BLOCK


class Split(NamedTuple):
    """How a model is spread over GPUs."""

    tp: int = 1
    ep: int = 1
    extra_experts: int = 0

    @property
    def scatters(self) -> bool:
        """Several groups of tp GPUs share the experts, so each GPU takes a part of its group's tokens to them."""
        return self.ep > self.tp > 1


class Handling(Enum):
    """What sets a weight apart from the others of its checkpoint."""

    USUAL = auto()
    SENSITIVE = auto()
    """The fp8 checkpoints of its family keep it in bf16."""
    UNQUANTISED = auto()
    """The engine runs it in bf16, whatever the checkpoint."""
    OWN_KERNEL = auto()


@dataclass(frozen=True)
class Weight:
    name: str
    modules: tuple[str, ...]
    """Its name and those of its parts, within a layer, before `Naming` spells them as this model does."""
    n: int
    k: int
    uneven: str | None = None
    """Why it cannot be split like this in any format."""
    off_block: str | None = None
    """Why it cannot with a scale for each block."""
    handling: Handling = Handling.USUAL
    behind_silu: bool = False
    """Its input is exactly `silu(gate) * up`."""
    scattered: bool = False
    """It is whole on each GPU, and sees 1/tp of the tokens."""

    def kept(self, handling: Handling) -> "Weight":
        return replace(self, handling=handling)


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

    def weights(self, split: Split) -> list[Weight]:
        """The first one reads the norm in front of the block."""
        raise NotImplementedError

    def norms(self, split: Split) -> list[Norm]:
        return []


def modules(scope: str, names: str) -> tuple[str, ...]:
    """`names` has spaces between its words."""
    return tuple(f"{scope}.{name}" for name in names.split())


def split_outputs(name: str, known_as: tuple[str, ...], parts: Sequence[int], k: int, tp: int) -> Weight:
    """A column-parallel weight, merged from `parts`: each GPU computes a slice of each part."""
    slices = [max(1, part // tp) for part in parts]
    uneven = next((f"{part} outputs do not split evenly over {tp} GPUs" for part in parts if part % tp), None)
    # A scale block cannot span two parts or two GPUs. Only the very end of an unsplit weight may be a partial one.
    off_block = _off_block(slices if tp > 1 else slices[:-1], "outputs") or _off_block([k], "inputs")
    return Weight(name, known_as, sum(slices), k, uneven, off_block)


def split_inputs(name: str, known_as: tuple[str, ...], n: int, k: int, tp: int) -> Weight:
    """A row-parallel weight: each GPU sums over a slice of k."""
    uneven = f"{k} inputs do not split evenly over {tp} GPUs" if k % tp else None
    return Weight(name, known_as, n, max(1, k // tp), uneven, _off_block([k // tp], "inputs"))


def replicated(name: str, known_as: tuple[str, ...], parts: Sequence[int], k: int) -> Weight:
    return split_outputs(name, known_as, parts, k, tp=1)


def with_tail(weight: Weight, outputs: int) -> Weight:
    """With a last few outputs on each GPU, which may stop short of a block."""
    return replace(weight, n=weight.n + outputs)


def by_heads(weights: Sequence[Weight], heads: int, kind: str, tp: int) -> list[Weight]:
    """Weights that are split by whole heads."""
    uneven = f"{heads} {kind} do not split evenly over {tp} GPUs"
    return [replace(weight, uneven=uneven) if heads % tp else weight for weight in weights]


def _off_block(widths: Sequence[int], side: str) -> str | None:
    partial = (width for width in widths if width % SCALE_BLOCK)
    return next((f"a shard of {width} {side} is not a multiple of {SCALE_BLOCK}" for width in partial), None)
