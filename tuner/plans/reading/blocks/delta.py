"""Linear attention by the delta rule: Qwen's, with a decay for each head, and Kimi's, with one for each channel."""

from dataclasses import dataclass
from typing import Literal

from tilebook.kernels.sizes import round_up
from tilebook.tuner.plans.reading.weights import (
    Block,
    Handling,
    Split,
    Weight,
    by_heads,
    modules,
    replicated,
    split_inputs,
    split_outputs,
    with_tail,
)

_KDA_PADDING = 16


@dataclass(frozen=True)
class GatedDelta(Block):
    hidden: int
    key_heads: int
    key_dim: int
    value_heads: int
    value_dim: int

    def weights(self, split: Split) -> list[Weight]:
        tp, keys, values = split.tp, self.key_heads * self.key_dim, self.value_heads * self.value_dim
        qkvz = modules("linear_attn", "in_proj_qkvz in_proj_qkv in_proj_z")
        ba = modules("linear_attn", "in_proj_ba in_proj_b in_proj_a")
        weights = [
            split_outputs("linear_attn.in_proj_qkvz", qkvz, [keys, keys, values, values], self.hidden, tp),
            split_outputs("linear_attn.in_proj_ba", ba, [self.value_heads] * 2, self.hidden, tp).kept(
                Handling.SENSITIVE
            ),
            split_inputs("linear_attn.out_proj", modules("linear_attn", "out_proj"), self.hidden, values, tp),
        ]
        return by_heads(weights, self.key_heads, "linear-attention heads", tp)


@dataclass(frozen=True)
class KimiDelta(Block):
    hidden: int
    heads: int
    head_dim: int
    gate: Literal["full_rank", "low_rank", "merged_low_rank"]

    def weights(self, split: Split) -> list[Weight]:
        tp, width = split.tp, self.heads * self.head_dim

        def widened(name: str) -> Weight:
            return split_outputs(f"kda.{name}", modules("self_attn", name), [width], self.head_dim, tp)

        small = [self._in_proj(tp), widened("f_b_proj")]
        if self.gate == "low_rank":
            small.append(replicated("kda.g_a_proj", modules("self_attn", "g_a_proj"), [self.head_dim], self.hidden))
        if self.gate != "full_rank":
            small.append(widened("g_b_proj"))
        out = split_inputs("kda.o_proj", modules("self_attn", "o_proj"), self.hidden, width, tp)
        weights = [*(weight.kept(Handling.SENSITIVE) for weight in small), out]
        return by_heads(weights, self.heads, "linear-attention heads", tp)

    def _in_proj(self, tp: int) -> Weight:
        """The queries, keys and values, with a step size for each head and the gates' narrow halves merged in."""
        merged = self.gate == "merged_low_rank"
        name = "kda.in_proj_qkvbfg_a" if merged else "kda.in_proj_qkvgfab"
        parts = [self.heads * self.head_dim] * (4 if self.gate == "full_rank" else 3)
        known_as = modules("self_attn", f"{name.removeprefix('kda.')} q_proj k_proj v_proj b_proj f_a_proj")
        wide = split_outputs(name, known_as, parts, self.hidden, tp)
        n = wide.n + self.heads // tp + self.head_dim * (2 if merged else 1)
        return with_tail(wide, (round_up(n, _KDA_PADDING) if self.gate == "full_rank" else n) - wide.n)
