"""What hybrid models have in place of attention: the delta rule, a Mamba-2 scan, and a short convolution."""

from dataclasses import dataclass
from typing import Literal

from tilebook.kernels.rows.steps import Step
from tilebook.kernels.sizes import SCALE_BLOCK, round_up
from tilebook.tuner.plans.reading.weights import Block, Handling, Split, Weight, by_heads, columns, rows

_KDA_PADDING = 16


@dataclass(frozen=True)
class GatedDelta(Block):
    """Qwen's linear attention, with a decay for each head."""

    hidden: int
    key_heads: int
    key_dim: int
    value_heads: int
    value_dim: int
    scope = "linear_attn."

    def weights(self, split: Split) -> list[Weight]:
        tp, keys, values = split.tp, self.key_heads * self.key_dim, self.value_heads * self.value_dim
        parts = [keys, keys, values, values]
        qkvz = columns("linear_attn.in_proj_qkvz", parts, self.hidden, tp, merges="in_proj_qkv in_proj_z")
        ba = columns("linear_attn.in_proj_ba", [self.value_heads] * 2, self.hidden, tp, merges="in_proj_b in_proj_a")
        out = rows("linear_attn.out_proj", self.hidden, values, tp)
        return by_heads([qkvz, ba.kept(Handling.SENSITIVE), out], self.key_heads, "linear-attention heads", tp)

    def gate_step(self) -> Step | None:
        return Step(norm="rmsnorm", gate="silu") if self.value_dim == SCALE_BLOCK else None


@dataclass(frozen=True)
class KimiDelta(Block):
    """Kimi's linear attention, with a decay for each channel."""

    hidden: int
    heads: int
    head_dim: int
    gate: Literal["full_rank", "low_rank", "merged_low_rank"]

    def weights(self, split: Split) -> list[Weight]:
        tp, width = split.tp, self.heads * self.head_dim
        small = [self._in_proj(tp), columns("kda.f_b_proj", [width], self.head_dim, tp)]
        if self.gate == "low_rank":
            small.append(columns("kda.g_a_proj", [self.head_dim], self.hidden))
        if self.gate != "full_rank":
            small.append(columns("kda.g_b_proj", [width], self.head_dim, tp))
        weights = [*(weight.kept(Handling.SENSITIVE) for weight in small), rows("kda.o_proj", self.hidden, width, tp)]
        return by_heads(weights, self.heads, "linear-attention heads", tp)

    def _in_proj(self, tp: int) -> Weight:
        """The queries, keys and values, with a step size for each head and the gates' low-rank halves merged in."""
        merged = self.gate == "merged_low_rank"
        name = "kda.in_proj_qkvbfg_a" if merged else "kda.in_proj_qkvgfab"
        parts = [self.heads * self.head_dim] * (4 if self.gate == "full_rank" else 3)
        qkv = columns(name, parts, self.hidden, tp, merges="q_proj k_proj v_proj b_proj f_a_proj")
        n = qkv.n + self.heads // tp + self.head_dim * (2 if merged else 1)
        return qkv._replace(n=round_up(n, _KDA_PADDING) if self.gate == "full_rank" else n)


@dataclass(frozen=True)
class Mamba2(Block):
    hidden: int
    width: int
    heads: int
    groups: int
    state: int
    scope = "mamba."

    def weights(self, split: Split) -> list[Weight]:
        tp = split.tp
        states = round_up(self.groups, tp) * self.state  # with more GPUs than groups, each holds a copy of one
        in_proj = columns("mamba.in_proj", [self.width, self.width, states, states], self.hidden, tp)
        # Its last outputs are a time step for each head.
        weights = [in_proj.with_tail(self.heads // tp), rows("mamba.out_proj", self.hidden, self.width, tp)]
        if self.groups > 1:
            weights = by_heads(weights, self.groups, "Mamba groups", tp)
        return by_heads(weights, self.heads, "Mamba heads", tp)


@dataclass(frozen=True)
class ShortConvolution(Block):
    hidden: int
    scope = "conv."

    def weights(self, split: Split) -> list[Weight]:
        in_proj = columns("conv.in_proj", [self.hidden] * 3, self.hidden, split.tp)
        return [in_proj, rows("conv.out_proj", self.hidden, self.hidden, split.tp)]
