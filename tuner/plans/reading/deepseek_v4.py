"""DeepSeek-V4: one wide key head, a low-rank output, and in most layers a compressed copy of the keys."""

from dataclasses import dataclass

from tilebook.tuner.plans.reading.attention import read_heads
from tilebook.tuner.plans.reading.experts import read_experts
from tilebook.tuner.plans.reading.fields import MAX_COUNT, unreadable
from tilebook.tuner.plans.reading.transformer import Layers, Stack
from tilebook.tuner.plans.reading.weights import Block, Handling, Norm, Split, Weight, by_heads, columns, rows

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
            columns("wq_b", [width], self.q_rank, tp),
            columns("wo_a", [low], width // self.groups, tp).kept(Handling.OWN_KERNEL),
            rows("wo_b", self.hidden, low, tp),
        ]
        down = columns("fused_wqa_wkv", [self.q_rank, self.head_dim], self.hidden, merges="wq_a wkv")
        return [down, *by_heads(shared, self.groups, "groups of heads", tp)]

    def norms(self, split: Split) -> list[Norm]:
        return [Norm("q_norm", self.q_rank, feeds="wq_b"), Norm("kv_norm", self.head_dim)]


@dataclass(frozen=True)
class _Compressor(Block):
    """With the indexer, in the layers that have one."""

    attention: _Attention
    ratio: int
    index_heads: int = 0
    index_dim: int = 0
    norm_name = ""

    def weights(self, split: Split) -> list[Weight]:
        own = self._projection(f"compressor_c{self.ratio}", self.attention.head_dim)
        if not self.index_heads:
            return [own]
        scores = columns("indexer.weights_proj", [self.index_heads], self.attention.hidden).kept(Handling.UNQUANTIZED)
        wq_b = columns("indexer.wq_b", [self.index_heads * self.index_dim], self.attention.q_rank)
        keys = self._projection("indexer.compressor", self.index_dim)
        return [own, scores, wq_b._replace(modules=("indexer.wq_b",)), keys]

    def _projection(self, name: str, head_dim: int) -> Weight:
        width = head_dim * (2 if self.ratio == _FINE else 1)
        return columns(f"{name}.fused_wkv_wgate", [width, width], self.attention.hidden).kept(Handling.UNQUANTIZED)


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
        index = (size("index_n_heads"), size("index_head_dim")) if ratio == _FINE else (0, 0)
        compressors = [_Compressor(attention, ratio, index_heads=index[0], index_dim=index[1])] if ratio > 1 else []
        yield attention, *compressors, *read_experts(fields, hidden, stack.activation, layer)
