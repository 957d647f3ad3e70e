"""The projections of an attention block, merged and sharded as vLLM and SGLang do."""

from dataclasses import dataclass
from typing import Literal

from tilebook.tuner.plans.layers import Skipped
from tilebook.tuner.plans.reading.fields import MAX_COUNT, Fields, shown, unreadable
from tilebook.tuner.plans.shards import Shard, replicated, split_inputs, split_outputs

QkNorm = Literal["per_head", "per_layer"]


@dataclass(frozen=True)
class GroupedAttention:
    """GQA, with multi-head and multi-query attention as its two ends."""

    hidden: int
    heads: int
    kv_heads: int
    head_dim: int
    v_head_dim: int
    qk_norm: QkNorm | None

    def local_kv_heads(self, tp: int) -> int:
        # With more GPUs than key heads, several GPUs hold a copy of one head.
        return max(1, self.kv_heads // tp)

    def shards(self, tp: int) -> list[Shard]:
        if self.heads % tp:
            return [_uneven(name, self.heads, "attention", tp) for name in ("qkv_proj", "o_proj")]
        o_proj = split_inputs("o_proj", self.hidden, self.heads * self.v_head_dim, tp)
        if self.kv_heads % tp and tp % self.kv_heads:
            return [_uneven("qkv_proj", self.kv_heads, "key-value", tp), o_proj]
        kv_copies = self.local_kv_heads(tp) * tp
        parts = (self.heads * self.head_dim, kv_copies * self.head_dim, kv_copies * self.v_head_dim)
        return [split_outputs("qkv_proj", parts, self.hidden, tp), o_proj]


@dataclass(frozen=True)
class LatentAttention:
    """MLA. `q_rank` is 0 where queries are projected directly, and the index sizes are 0 without a sparse indexer."""

    hidden: int
    heads: int
    q_rank: int
    kv_rank: int
    nope_dim: int
    rope_dim: int
    v_head_dim: int
    index_heads: int
    index_head_dim: int

    def shards(self, tp: int) -> list[Shard]:
        # All heads read the same latents, so every GPU computes them whole.
        latent = self.kv_rank + self.rope_dim
        if self.q_rank:
            down = replicated("fused_qkv_a_proj", (self.q_rank, latent), self.hidden)
        else:
            down = replicated("kv_a_proj_with_mqa", (latent,), self.hidden)
        q_name = "q_b_proj" if self.q_rank else "q_proj"
        by_head = [
            split_outputs(q_name, (self.heads * (self.nope_dim + self.rope_dim),), self.q_rank or self.hidden, tp),
            split_outputs("kv_b_proj", (self.heads * (self.nope_dim + self.v_head_dim),), self.kv_rank, tp),
            split_inputs("o_proj", self.hidden, self.heads * self.v_head_dim, tp),
        ]
        if self.heads % tp:
            by_head = [_uneven(shard.name, self.heads, "attention", tp) for shard in by_head]
        if not self.index_heads:
            return [down, *by_head]
        return [down, *by_head, replicated("indexer.wq_b", (self.index_heads * self.index_head_dim,), self.q_rank)]


Attention = GroupedAttention | LatentAttention


def read_attention(fields: Fields, hidden: int) -> Attention:
    heads = fields.size("num_attention_heads", "n_head", limit=MAX_COUNT)
    if fields.optional_size("kv_lora_rank"):
        return _read_latent(fields, hidden, heads)
    if name := next((name for name in ("q_lora_rank", "index_n_heads") if fields.optional_size(name)), None):
        raise unreadable(f"{name} belongs to MLA, but the config has no kv_lora_rank; add it if the model has one")
    return _read_grouped(fields, hidden, heads)


def _read_grouped(fields: Fields, hidden: int, heads: int) -> GroupedAttention:
    head_dim = fields.optional_size("head_dim")
    if not head_dim and hidden % heads:
        raise unreadable(f"a width of {hidden} does not divide into {heads} heads; add head_dim to the config")
    head_dim = head_dim or hidden // heads
    kv_heads = fields.optional_size("num_key_value_heads", limit=MAX_COUNT)
    kv_heads = kv_heads or (1 if fields.flag("multi_query") else heads)
    if heads % kv_heads:
        raise unreadable(f"num_key_value_heads must divide the {heads} attention heads, and {kv_heads} does not")
    v_head_dim = fields.optional_size("v_head_dim") or head_dim
    return GroupedAttention(hidden, heads, kv_heads, head_dim, v_head_dim, _read_qk_norm(fields))


def _read_qk_norm(fields: Fields) -> QkNorm | None:
    if not fields.flag("use_qk_norm", "qk_layernorm"):
        return None
    match fields.text("qk_norm_type"):
        case None | "per_head":
            return "per_head"
        case "per_layer":
            return "per_layer"
        case other:
            raise unreadable(f'qk_norm_type must be "per_head" or "per_layer", not {shown(other)}')


def _read_latent(fields: Fields, hidden: int, heads: int) -> LatentAttention:
    index_heads = fields.optional_size("index_n_heads", limit=MAX_COUNT)
    return LatentAttention(
        hidden=hidden,
        heads=heads,
        # The indexer reads the query latent, so with one there must be a latent.
        q_rank=fields.size("q_lora_rank") if index_heads else fields.optional_size("q_lora_rank"),
        kv_rank=fields.size("kv_lora_rank"),
        nope_dim=fields.size("qk_nope_head_dim"),
        rope_dim=fields.size("qk_rope_head_dim"),
        v_head_dim=fields.size("v_head_dim"),
        index_heads=index_heads,
        index_head_dim=fields.size("index_head_dim") if index_heads else 0,
    )


def _uneven(name: str, heads: int, kind: str, tp: int) -> Skipped:
    return Skipped(name, f"{heads} {kind} heads do not split evenly over {tp} GPUs")
