"""Attention: GQA, with multi-head and multi-query attention as its two ends, and MLA."""

from dataclasses import dataclass
from typing import Literal

from tilebook.kernels.rows.steps import Step
from tilebook.kernels.sizes import SCALE_BLOCK, round_up
from tilebook.tuner.plans.reading.fields import MAX_COUNT, Fields, unreadable
from tilebook.tuner.plans.reading.weights import Block, Handling, Norm, Split, Weight, by_heads, columns, rows

Gate = Literal["with_query", "per_head", "per_element"]


@dataclass(frozen=True)
class GroupedAttention(Block):
    hidden: int
    heads: int
    kv_heads: int
    head_dim: int
    v_head_dim: int
    qk_norm: str | None
    """Its span, `per_head` or `per_layer`. One that is `unweighted` is no op of ours."""
    gate: Gate | None
    """Of the heads' outputs."""
    index_dim: int
    """Of a sparse indexer, whose projections are merged into the keys' and values'."""
    scaled_by: Literal["part", "gpu", "key_head"]
    """What each run of scale blocks starts with, in the merged weight."""
    rotary: int = 0
    """How many of a head's elements plain RoPE rotates. 0 without RoPE, and with M-RoPE."""
    window: int = 0
    own_keys: bool = True
    """If not, it attends to an earlier layer's cache."""
    prefix: str = ""

    def weights(self, split: Split) -> list[Weight]:
        tp, queries = split.tp, self.heads * self.head_dim
        weights = [self._qkv(tp) if self.own_keys else columns("q_proj", [queries], self.hidden, tp)]
        if self.gate == "per_element":
            weights.append(columns("g_proj", [queries], self.hidden, tp))
        elif self.gate == "per_head":
            weights.append(columns("g_proj", [self.heads], self.hidden, tp).kept(Handling.SENSITIVE))
        weights.append(rows("o_proj", self.hidden, self.heads * self.v_head_dim, tp))
        return [w._replace(name=self.prefix + w.name) for w in by_heads(weights, self.heads, "attention heads", tp)]

    def norms(self, split: Split) -> list[Norm]:
        if self.qk_norm == "per_head" and self.heads % split.tp == 0:
            q = Norm(f"{self.prefix}q_norm", self.head_dim, heads=self.local_heads(split.tp)[0])
            k = Norm(f"{self.prefix}k_norm", self.head_dim, heads=self.local_heads(split.tp)[1])
        # Once its heads are on several GPUs, a norm over all of them is a collective and none of our ops.
        elif self.qk_norm == "per_layer" and split.tp == 1:
            q = Norm(f"{self.prefix}q_norm", self.heads * self.head_dim)
            k = Norm(f"{self.prefix}k_norm", self.kv_heads * self.head_dim)
        else:
            return []
        return [q, k] if self.own_keys else [q]

    def gate_step(self) -> Step | None:
        return Step(gate="sigmoid") if self.gate == "with_query" else None

    def is_plain(self, tp: int) -> bool:
        """Whether each GPU has whole groups of heads, whose values are as wide as their keys, and no indexer."""
        q_heads, kv_heads = self.local_heads(tp)
        return self.v_head_dim == self.head_dim and not (self.index_dim or self.heads % tp or q_heads % kv_heads)

    def local_heads(self, tp: int) -> tuple[int, int]:
        """Of queries, and of keys. With more GPUs than key heads, several GPUs hold a copy of one head."""
        return max(1, self.heads // tp), max(1, self.kv_heads // tp)

    def _qkv(self, tp: int) -> Weight:
        _, local = self.local_heads(tp)
        queries = self.heads * self.head_dim * (2 if self.gate == "with_query" else 1)
        parts = [queries, local * tp * self.head_dim, local * tp * self.v_head_dim]
        if self.index_dim:
            parts.append((local + 1) * tp * self.index_dim)  # a query for each key head, and one key
        if self.scaled_by == "key_head" and local > 1:
            parts[1:3] = [local * tp * round_up(self.head_dim + self.v_head_dim, SCALE_BLOCK)]
        weight = columns("qkv_proj", parts, self.hidden, tp, merges="q_proj k_proj v_proj")
        if self.scaled_by != "part":
            weight = weight._replace(off_block=None)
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
    has_qk_norm = fields.flag("use_qk_norm", "qk_layernorm")
    return GroupedAttention(
        hidden=hidden,
        heads=heads,
        kv_heads=kv_heads,
        head_dim=head_dim,
        v_head_dim=fields.optional_size("v_head_dim") or head_dim,
        qk_norm=fields.one_of("qk_norm_type", ("per_head", "per_layer", "unweighted")) if has_qk_norm else None,
        gate=_read_gate(fields),
        index_dim=fields.optional_size("merged_index_dim"),
        scaled_by="part" if not fields.flag("qkv_scaled_per_gpu") else "key_head" if fused else "gpu",
    )


def read_heads(fields: Fields) -> int:
    return fields.size("num_attention_heads", "n_head", limit=MAX_COUNT)


def read_rotary(fields: Fields, head_dim: int, kind: str) -> int:
    """Each kind of layer may have parameters of its own."""
    given = fields.section("rope_parameters", "rope_scaling") or Fields({})
    rope = (given.section(kind) or given).over(fields)
    # Llama's lineage has RoPE, whether or not its config sets a base.
    has_rope = rope.find("rope_theta", "rms_norm_eps", "rope_parameters", "rotary_emb_base")
    if not has_rope or rope.find("mrope_section") or rope.text("position_embedding_type") == "nope":
        return 0
    name = rope.find("partial_rotary_factor", "rotary_pct")
    # Gemma 4's proportional RoPE pads its table to the whole head.
    share = rope.factor(name) if name and rope.is_on(name) and rope.text("rope_type") != "proportional" else 1
    return rope.optional_size("rotary_dim") or int(head_dim * share)


def _read_gate(fields: Fields) -> Gate | None:
    if fields.flag("attn_output_gate"):
        return "with_query"
    if fields.flag("use_head_wise_attn_gate"):
        return "per_head"
    if not fields.is_on("gating"):
        return None
    return "per_element" if fields.one_of("gating", (True, "per-head", "per-element")) == "per-element" else "per_head"


@dataclass(frozen=True)
class LatentAttention(Block):
    """MLA. `q_rank` is 0 where queries are projected directly, and the index sizes without a sparse indexer."""

    hidden: int
    heads: int
    q_rank: int
    kv_rank: int
    nope_dim: int
    rope_dim: int
    v_head_dim: int
    index_heads: int
    index_head_dim: int
    gated: bool
    dequantized: bool
    """The engine turns its weights back into bf16."""
    scope: str = "self_attn."

    def weights(self, split: Split) -> list[Weight]:
        tp, values, queries = split.tp, self.heads * self.v_head_dim, self.heads * (self.nope_dim + self.rope_dim)
        shared = [
            columns("q_b_proj" if self.q_rank else "q_proj", [queries], self.q_rank or self.hidden, tp),
            columns("kv_b_proj", [self.heads * self.nope_dim + values], self.kv_rank, tp),
            *([columns("g_proj", [values], self.hidden, tp)] if self.gated and not self.q_rank else []),
            rows("o_proj", self.hidden, values, tp),
        ]
        weights = [self._down(tp), *by_heads(shared, self.heads, "attention heads", tp)]
        if self.index_heads:
            wq_b = columns("indexer.wq_b", [self.index_heads * self.index_head_dim], self.q_rank)
            wk = columns("indexer.wk_weights_proj", [self.index_head_dim, self.index_heads], self.hidden)
            weights += wq_b._replace(modules=("indexer.wq_b",)), wk.kept(Handling.UNQUANTIZED)
        return [weight.kept(Handling.UNQUANTIZED) for weight in weights] if self.dequantized else weights

    def norms(self, split: Split) -> list[Norm]:
        return [
            *([Norm("q_a_layernorm", self.q_rank, feeds="q_b_proj")] if self.q_rank else []),
            Norm("kv_a_layernorm", self.kv_rank),  # its output goes to the KV cache, which has no use for our scales
            *([Norm("indexer.k_norm", self.index_head_dim, op="layernorm")] if self.index_heads else []),
        ]

    def _down(self, tp: int) -> Weight:
        """All heads read the same latents, so every GPU computes them whole."""
        latent = self.kv_rank + self.rope_dim
        if not self.q_rank:
            return columns("kv_a_proj_with_mqa", [latent], self.hidden)
        name = "fused_qkv_a_g_proj" if self.gated else "fused_qkv_a_proj"
        down = columns(name, [self.q_rank, latent], self.hidden, merges="q_a_proj kv_a_proj_with_mqa")
        # The output gate is merged in, and would share a scale block with the latent's last outputs.
        return down.with_tail(self.heads * self.v_head_dim // tp).kept(Handling.SENSITIVE) if self.gated else down


def read_latent(fields: Fields, hidden: int) -> LatentAttention:
    index_heads = fields.optional_size("index_n_heads", limit=MAX_COUNT)
    return LatentAttention(
        hidden=hidden,
        heads=read_heads(fields),
        # The indexer reads the query latent, so with one there must be a latent.
        q_rank=fields.size("q_lora_rank") if index_heads else fields.optional_size("q_lora_rank"),
        kv_rank=fields.size("kv_lora_rank"),
        nope_dim=fields.size("qk_nope_head_dim"),
        rope_dim=fields.size("qk_rope_head_dim", least=0),
        v_head_dim=fields.size("v_head_dim"),
        index_heads=index_heads,
        index_head_dim=fields.size("index_head_dim") if index_heads else 0,
        gated=bool(fields.flag("mla_use_output_gate")),
        dequantized=bool(fields.flag("dequantized_mla")),
    )
