"""MLA: attention whose keys and values are projected from one narrow latent."""

from dataclasses import dataclass

from tilebook.tuner.plans.reading.blocks.attention import read_heads
from tilebook.tuner.plans.reading.fields import MAX_COUNT, Fields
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
    with_tail,
)


@dataclass(frozen=True)
class LatentAttention(Block):
    """`q_rank` is 0 where queries are projected directly, and the index sizes are 0 without a sparse indexer."""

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
    dequantised: bool
    """The engine turns its weights back into bf16."""
    scope: str = "self_attn"

    def weights(self, split: Split) -> list[Weight]:
        tp, values = split.tp, self.heads * self.v_head_dim

        def by_head(name: str, width: int, k: int) -> Weight:
            return split_outputs(name, modules(self.scope, name), [self.heads * width], k, tp)

        shared = [
            by_head("q_b_proj" if self.q_rank else "q_proj", self.nope_dim + self.rope_dim, self.q_rank or self.hidden),
            by_head("kv_b_proj", self.nope_dim + self.v_head_dim, self.kv_rank),
            *([by_head("g_proj", self.v_head_dim, self.hidden)] if self.gated and not self.q_rank else []),
            split_inputs("o_proj", modules(self.scope, "o_proj"), self.hidden, values, tp),
        ]
        weights = [self._down(tp), *by_heads(shared, self.heads, "attention heads", tp), *self._indexer()]
        return [weight.kept(Handling.UNQUANTISED) for weight in weights] if self.dequantised else weights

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
            return replicated("kv_a_proj_with_mqa", modules(self.scope, "kv_a_proj_with_mqa"), [latent], self.hidden)
        name = "fused_qkv_a_g_proj" if self.gated else "fused_qkv_a_proj"
        known_as = modules(self.scope, f"q_a_proj kv_a_proj_with_mqa {name}")
        down = replicated(name, known_as, [self.q_rank, latent], self.hidden)
        # The gate's outputs are merged in, and would share a scale block with the latent's last ones.
        return with_tail(down, self.heads * self.v_head_dim // tp).kept(Handling.SENSITIVE) if self.gated else down

    def _indexer(self) -> list[Weight]:
        if not self.index_heads:
            return []
        scope, heads, width = f"{self.scope}.indexer", self.index_heads, self.index_head_dim
        keys = replicated("indexer.wk_weights_proj", modules(scope, "wk"), [width, heads], self.hidden)
        return [
            replicated("indexer.wq_b", modules(scope, "wq_b"), [heads * width], self.q_rank),
            keys.kept(Handling.UNQUANTISED),
        ]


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
        dequantised=bool(fields.flag("dequantised_mla")),
    )
