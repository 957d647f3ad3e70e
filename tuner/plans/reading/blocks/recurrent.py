"""The projections around a Mamba-2 scan, and around a short convolution."""

from dataclasses import dataclass

from tilebook.kernels.sizes import round_up
from tilebook.tuner.plans.reading.weights import (
    Block,
    Split,
    Weight,
    by_heads,
    modules,
    split_inputs,
    split_outputs,
    with_tail,
)


@dataclass(frozen=True)
class Mamba2(Block):
    hidden: int
    width: int
    heads: int
    groups: int
    state: int

    def weights(self, split: Split) -> list[Weight]:
        tp = split.tp
        states = round_up(self.groups, tp) * self.state  # with more GPUs than groups, each holds a copy of one
        parts = [self.width, self.width, states, states]
        wide = split_outputs("mamba.in_proj", modules("mamba", "in_proj"), parts, self.hidden, tp)
        out = split_inputs("mamba.out_proj", modules("mamba", "out_proj"), self.hidden, self.width, tp)
        weights = [with_tail(wide, self.heads // tp), out]  # a time step for each head
        if self.groups > 1:
            weights = by_heads(weights, self.groups, "Mamba groups", tp)
        return by_heads(weights, self.heads, "Mamba heads", tp)


@dataclass(frozen=True)
class ShortConvolution(Block):
    hidden: int

    def weights(self, split: Split) -> list[Weight]:
        return [
            split_outputs("conv.in_proj", modules("conv", "in_proj"), [self.hidden] * 3, self.hidden, split.tp),
            split_inputs("conv.out_proj", modules("conv", "out_proj"), self.hidden, self.hidden, split.tp),
        ]
