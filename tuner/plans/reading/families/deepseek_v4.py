"""DeepSeek-V4: one wide key head, a low-rank output, and in most layers a compressed copy of the keys."""

from dataclasses import dataclass

from tilebook.tuner.plans.reading.blocks.attention import read_heads
from tilebook.tuner.plans.reading.blocks.experts import read_experts
from tilebook.tuner.plans.reading.fields import MAX_COUNT, unreadable
from tilebook.tuner.plans.reading.stack import Layers, Stack
from tilebook.tuner.plans.reading.weights import (
    Block,
    Handling,
    Norm,
    Split,
    Weight,
    by_heads,
    modules,
    replicated,
    split_inputs,
    split_outputs,
)

# At this ratio the compressor's windows overlap, which doubles its width, and an indexer picks among them.
_FINE = 4
_RATIOS = {"sliding_attention": 0, "compressed_sparse_attention": _FINE, "heavily_compressed_attention": 128}


@dataclass(frozen=True)
class _Attention(Block):
    hidden: int
    heads: int
    head_dim: int
    q_rank: int
    groups: int
    o_rank: int

    def weights(self, split: Split) -> list[Weight]:
        tp, width, low = split.tp, self.heads * self.head_dim, self.groups * self.o_rank
        shared = [
            split_outputs("wq_b", modules("self_attn", "wq_b"), [width], self.q_rank, tp),
            split_outputs("wo_a", modules("self_attn", "wo_a"), [low], width // self.groups, tp).kept(
                Handling.OWN_KERNEL
            ),
            split_inputs("wo_b", modules("self_attn", "wo_b"), self.hidden, low, tp),
        ]
        known_as = modules("self_attn", "fused_wqa_wkv wq_a wkv")
        down = replicated("fused_wqa_wkv", known_as, [self.q_rank, self.head_dim], self.hidden)
        return [down, *by_heads(shared, self.groups, "groups of heads", tp)]

    def norms(self, split: Split) -> list[Norm]:
        return [Norm("q_norm", self.q_rank, feeds="wq_b"), Norm("kv_norm", self.head_dim)]


@dataclass(frozen=True)
class _Compressor(Block):
    hidden: int
    ratio: int
    head_dim: int

    def weights(self, split: Split) -> list[Weight]:
        return [_compressor(f"compressor_c{self.ratio}", self.ratio, self.head_dim, self.hidden)]


@dataclass(frozen=True)
class _Indexer(Block):
    hidden: int
    q_rank: int
    heads: int
    head_dim: int

    def weights(self, split: Split) -> list[Weight]:
        return [
            replicated("indexer.weights_proj", (), [self.heads], self.hidden).kept(Handling.UNQUANTISED),
            replicated("indexer.wq_b", modules("self_attn", "indexer.wq_b"), [self.heads * self.head_dim], self.q_rank),
            _compressor("indexer.compressor", _FINE, self.head_dim, self.hidden),
        ]


def _compressor(name: str, ratio: int, head_dim: int, hidden: int) -> Weight:
    width = head_dim * (2 if ratio == _FINE else 1)
    return replicated(f"{name}.fused_wkv_wgate", (), [width, width], hidden).kept(Handling.UNQUANTISED)


def read(stack: Stack) -> Layers:
    fields, hidden, size = stack.fields, stack.hidden, stack.fields.size
    heads, groups = read_heads(fields), size("o_groups", limit=MAX_COUNT)
    if heads % groups:
        raise unreadable(f"o_groups must divide the {heads} attention heads, and {groups} does not")
    attention = _Attention(hidden, heads, size("head_dim"), size("q_lora_rank"), groups, size("o_lora_rank"))
    kinds = fields.per_layer("layer_types", tuple(_RATIOS), stack.depth)
    ratios = [_RATIOS[kind] for kind in kinds] or fields.per_layer("compress_ratios", (0, 1, _FINE, 128), stack.depth)
    if not ratios:
        raise unreadable("no field says which layers compress their keys; add compress_ratios")
    for layer, ratio in enumerate(ratios):
        blocks: list[Block] = [attention]
        if ratio > 1:
            blocks.append(_Compressor(hidden, ratio, attention.head_dim))
        if ratio == _FINE:
            blocks.append(_Indexer(hidden, attention.q_rank, size("index_n_heads"), size("index_head_dim")))
        yield *blocks, *read_experts(fields, hidden, stack.activation, layer)
