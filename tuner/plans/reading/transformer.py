"""Layers of attention and then an MLP or experts, whose sizes may differ from layer to layer."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from tilebook.kernels.experts.activation import Activation
from tilebook.tuner.plans.reading.attention import GroupedAttention, read_grouped, read_latent, read_rotary
from tilebook.tuner.plans.reading.experts import read_experts, sparse_layers
from tilebook.tuner.plans.reading.fields import Fields, shown, unreadable
from tilebook.tuner.plans.reading.mlp import clamped_in, read_dense_mlp
from tilebook.tuner.plans.reading.weights import Block

_FULL, _SLIDING, _INDEXED = "full_attention", "sliding_attention", "minimax_m3_sparse"
# These differ only in which keys a query attends to.
_ATTENTION_KINDS = (
    _FULL,
    _SLIDING,
    _INDEXED,
    "attention",
    "chunked_attention",
    "indexed_attention",
    "deepseek_sparse_attention",
)
_ATTENTION_SIZES = ("num_attention_heads", "num_key_value_heads", "head_dim", "v_head_dim")
_NO_SIZES = ("sliding_window", "rope_theta", "rope_parameters")

Layers = Iterable[Iterable[Block]]
"""The blocks of each layer."""


class Stack(NamedTuple):
    """What every family's reader starts from."""

    fields: Fields
    hidden: int
    depth: int
    activation: Activation


def read_plain(stack: Stack) -> Layers:
    return with_feed_forward(stack, [[block] for block in attentions(stack, layer_kinds(stack))])


def with_feed_forward(stack: Stack, mixers: Sequence[Sequence[Block]]) -> Layers:
    """Each layer's mixers, and then its MLP or its experts."""
    fields, hidden, activation = stack.fields, stack.hidden, stack.activation
    for layer, sparse in enumerate(sparse_layers(fields, stack.depth)):
        if sparse:
            yield *mixers[layer], *read_experts(fields, hidden, activation, layer)
        else:
            own = clamped_in(activation, fields, "swiglu_limits_shared", layer)
            yield *mixers[layer], read_dense_mlp(fields, hidden, own)


def layer_kinds(stack: Stack, others: tuple[str, ...] = ()) -> list[str]:
    """`others` are the kinds beside attention that the caller can read."""
    fields, depth = stack.fields, stack.depth
    for name in "layer_types", "layers_block_type", "block_types":
        if kinds := fields.per_layer(name, (*_ATTENTION_KINDS, *others), depth):
            return kinds
    if pattern := fields.per_layer("hybrid_layer_pattern", (0, 1), depth):
        return [_SLIDING if entry else _FULL for entry in pattern]
    sparse = fields.section("sparse_attention_config")
    if pattern := sparse.per_layer("sparse_attention_freq", (0, 1), depth) if sparse else []:
        return [_INDEXED if entry else _FULL for entry in pattern]
    return [_FULL] * depth


def attentions(stack: Stack, kinds: Sequence[str]) -> list[Block]:
    """The attention block that each layer has, or would have. If their sizes differ, their names tell them apart."""
    fields = stack.fields
    if fields.optional_size("kv_lora_rank"):
        return _latent(stack)
    stray = next((name for name in ("q_lora_rank", "index_n_heads") if fields.optional_size(name)), None)
    if stray and not fields.find("index_block_size", "sparse_attention_config"):
        raise unreadable(f"{stray} belongs to MLA, but the config has no kv_lora_rank; add it if the model has one")
    own = _sizes_by_layer(stack)
    blocks: list[GroupedAttention] = [
        read_grouped(fields.with_overrides(_sizes_of_kind(fields, kind) | own.get(layer, {})), stack.hidden)
        for layer, kind in enumerate(kinds)
    ]
    names = {_SLIDING: "sliding.", _INDEXED: "sparse."}
    differ = len(set(blocks)) > 1
    return [
        replace(
            block,
            prefix=names.get(kind, "full.") if differ else "",
            rotary=read_rotary(fields, block.head_dim, kind),
            window=fields.optional_size("sliding_window", limit=1 << 30) if kind == _SLIDING else 0,
        )
        for block, kind in zip(blocks, kinds, strict=True)
    ]


def _latent(stack: Stack) -> list[Block]:
    if _sizes_by_layer(stack) or _sizes_of_kind(stack.fields, _SLIDING):
        raise unreadable("its MLA layers differ in size")
    block = read_latent(stack.fields, stack.hidden)
    borrowing = replace(block, index_heads=0, index_head_dim=0)  # it reuses an earlier layer's choice of keys
    indexers = stack.fields.per_layer("indexer_types", ("full", "shared"), stack.depth) or ["full"] * stack.depth
    return [block if indexer == "full" else borrowing for indexer in indexers]


def _sizes_of_kind(fields: Fields, kind: str) -> dict[str, int]:
    sizes: dict[str, int] = {}
    size = fields.optional_size
    if kind == _SLIDING:
        other = fields.section("attention_other_setting") or Fields({})
        sizes = {name: size(f"swa_{name}") or other.optional_size(name) for name in _ATTENTION_SIZES}
        heads, kv_heads = _ATTENTION_SIZES[:2]
        sizes[heads] = sizes[heads] or size("num_sliding_attention_heads")
        sizes[kv_heads] = sizes[kv_heads] or size("sliding_kv_factor") * size(kv_heads)
    elif kind == _INDEXED:
        sparse = fields.section("sparse_attention_config") or Fields({})
        sizes["merged_index_dim"] = sparse.optional_size("sparse_index_dim") or fields.size("index_head_dim")
    else:
        sizes["head_dim"] = size("global_head_dim")
        if fields.flag("attention_k_eq_v"):
            sizes["num_key_value_heads"] = size("num_global_key_value_heads")
    return {name: size for name, size in sizes.items() if size}


def _sizes_by_layer(stack: Stack) -> Mapping[int, dict[str, Any]]:
    heads = stack.fields.sizes("num_attention_heads_per_layer")
    sizes = {layer: {"num_attention_heads": count} for layer, count in enumerate(heads)}
    for layer, own in stack.fields.by_layer("per_layer_config").items():
        if unknown := next((name for name in own.switched_on if name not in (*_ATTENTION_SIZES, *_NO_SIZES)), None):
            raise unreadable(f"per_layer_config changes {shown(unknown)}, and plans follow only attention's sizes")
        sizes[layer] = sizes.get(layer, {}) | {name: own.size(name) for name in _ATTENTION_SIZES if own.find(name)}
    return sizes
