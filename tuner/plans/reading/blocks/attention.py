"""Attention with heads of keys and values: GQA, with multi-head and multi-query attention as its two ends."""

from dataclasses import dataclass, replace
from typing import Literal

from tilebook.kernels.sizes import SCALE_BLOCK, round_up
from tilebook.tuner.plans.reading.fields import MAX_COUNT, Fields, shown, unreadable
from tilebook.tuner.plans.reading.weights import (
    Block,
    Handling,
    Norm,
    Split,
    Weight,
    by_heads,
    modules,
    split_inputs,
    split_outputs,
)

QkNorm = Literal["per_head", "per_layer"]
Gate = Literal["with_query", "per_head", "per_element"]

_QKV = modules("self_attn", "qkv_proj q_proj k_proj v_proj")


@dataclass(frozen=True)
class GroupedAttention(Block):
    hidden: int
    heads: int
    kv_heads: int
    head_dim: int
    v_head_dim: int
    qk_norm: QkNorm | None
    gate: Gate | None
    """Of the heads' outputs."""
    index_dim: int
    """Of a sparse indexer, whose projections are merged into the keys' and values'."""
    scaled_by: Literal["part", "gpu", "key_head"]
    """What each run of scale blocks starts with, in the merged weight."""
    own_keys: bool = True
    """If not, it attends to an earlier layer's cache."""
    prefix: str = ""

    def weights(self, split: Split) -> list[Weight]:
        tp, queries = split.tp, self.heads * self.head_dim
        if self.own_keys:
            weights = [self._qkv(tp)]
        else:
            weights = [split_outputs("q_proj", ("self_attn.q_proj",), [queries], self.hidden, tp)]
        if self.gate == "per_element":
            weights.append(split_outputs("g_proj", ("self_attn.g_proj",), [queries], self.hidden, tp))
        elif self.gate == "per_head":
            gate = split_outputs("g_proj", ("self_attn.g_proj",), [self.heads], self.hidden, tp)
            weights.append(gate.kept(Handling.SENSITIVE))
        weights.append(split_inputs("o_proj", ("self_attn.o_proj",), self.hidden, self.heads * self.v_head_dim, tp))
        return [replace(w, name=self.prefix + w.name) for w in by_heads(weights, self.heads, "attention heads", tp)]

    def norms(self, split: Split) -> list[Norm]:
        if self.qk_norm == "per_head" and self.heads % split.tp == 0:
            q = Norm(f"{self.prefix}q_norm", self.head_dim, heads=self.heads // split.tp)
            k = Norm(f"{self.prefix}k_norm", self.head_dim, heads=self._local_kv_heads(split.tp))
        # Once its heads are on several GPUs, a norm over all of them is a collective and none of our ops.
        elif self.qk_norm == "per_layer" and split.tp == 1:
            q = Norm(f"{self.prefix}q_norm", self.heads * self.head_dim)
            k = Norm(f"{self.prefix}k_norm", self.kv_heads * self.head_dim)
        else:
            return []
        return [q, k] if self.own_keys else [q]

    def _local_kv_heads(self, tp: int) -> int:
        # With more GPUs than key heads, several GPUs hold a copy of one head.
        return max(1, self.kv_heads // tp)

    def _qkv(self, tp: int) -> Weight:
        local = self._local_kv_heads(tp)
        queries = self.heads * self.head_dim * (2 if self.gate == "with_query" else 1)
        parts = [queries, local * tp * self.head_dim, local * tp * self.v_head_dim]
        if self.index_dim:
            parts.append((local + 1) * tp * self.index_dim)  # a query for each key head, and one key
        if self.scaled_by == "key_head" and local > 1:
            parts[1:3] = [local * tp * round_up(self.head_dim + self.v_head_dim, SCALE_BLOCK)]
        weight = split_outputs("qkv_proj", _QKV, parts, self.hidden, tp)
        if self.scaled_by != "part":
            weight = replace(weight, off_block=None)
        return by_heads([weight], self.kv_heads, "key-value heads", tp)[0] if tp % self.kv_heads else weight


def read_grouped(fields: Fields, hidden: int) -> GroupedAttention:
    heads = read_heads(fields)
    head_dim = fields.optional_size("head_dim")
    if not head_dim and hidden % heads:
        raise unreadable(f"a width of {hidden} does not divide into {heads} heads; add head_dim to the config")
    head_dim = head_dim or hidden // heads
    kv_heads = fields.optional_size("num_key_value_heads", "num_attention_groups", limit=MAX_COUNT)
    kv_heads = kv_heads or (1 if fields.flag("multi_query") else heads)
    if heads % kv_heads:
        raise unreadable(f"num_key_value_heads must divide the {heads} attention heads, and {kv_heads} does not")
    fused = fields.text("attention_projection_layout") == "fused_qkv"
    return GroupedAttention(
        hidden=hidden,
        heads=heads,
        kv_heads=kv_heads,
        head_dim=head_dim,
        v_head_dim=fields.optional_size("v_head_dim") or head_dim,
        qk_norm=_read_qk_norm(fields),
        gate=_read_gate(fields),
        index_dim=fields.optional_size("merged_index_dim"),
        scaled_by="part" if not fields.flag("qkv_scaled_per_gpu") else "key_head" if fused else "gpu",
    )


def read_heads(fields: Fields) -> int:
    return fields.size("num_attention_heads", "n_head", limit=MAX_COUNT)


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


def _read_gate(fields: Fields) -> Gate | None:
    if fields.flag("attn_output_gate"):
        return "with_query"
    if fields.flag("use_head_wise_attn_gate"):
        return "per_head"
    if not fields.is_on("gating"):
        return None
    return "per_element" if fields.one_of("gating", (True, "per-head", "per-element")) == "per-element" else "per_head"
