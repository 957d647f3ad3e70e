"""Transformers in which some layers have another mixer: linear attention, a Mamba-2 scan, or a convolution."""

import math
from collections.abc import Sequence
from dataclasses import replace

from tilebook.kernels.sizes import round_up
from tilebook.tuner.plans.reading.attention import read_grouped
from tilebook.tuner.plans.reading.experts import read_experts
from tilebook.tuner.plans.reading.fields import MAX_COUNT, Fields, unreadable
from tilebook.tuner.plans.reading.mixers import GatedDelta, KimiDelta, Mamba2, ShortConvolution
from tilebook.tuner.plans.reading.mlp import Mlp
from tilebook.tuner.plans.reading.transformer import Layers, Stack, attentions, layer_kinds, with_feed_forward
from tilebook.tuner.plans.reading.weights import Block

_LETTERS = {"mamba": "M", "linear_attention": "M", "attention": "*", "full_attention": "*", "mlp": "-", "moe": "E"}
_NAMES = "up_proj", "down_proj"
_OTHER_KINDS = ("linear_attention", "mamba", "conv")
_LISTS = ("layer_types", "layers_block_type")


def read_gated_delta(stack: Stack) -> Layers:
    """Qwen3-Next and Qwen3.5."""
    size = stack.fields.size
    keys = size("linear_num_key_heads", limit=MAX_COUNT), size("linear_key_head_dim")
    values = size("linear_num_value_heads", limit=MAX_COUNT), size("linear_value_head_dim")
    interval = 1 if stack.fields.find(*_LISTS) else size("full_attention_interval")
    return _mixed(stack, GatedDelta(stack.hidden, *keys, *values), range(interval - 1, stack.depth, interval))


def read_kimi_delta(stack: Stack) -> Layers:
    """Kimi Linear and Kimi-K3, and GLM's hybrids."""
    fields = stack.fields
    own = fields.section("linear_attn_config")
    heads = own.size("num_heads", limit=MAX_COUNT) if own else fields.size("linear_num_heads", limit=MAX_COUNT)
    head_dim = own.size("head_dim") if own else fields.size("linear_head_dim")
    if own and own.flag("use_full_rank_gate"):
        block = KimiDelta(stack.hidden, heads, head_dim, "full_rank")
    else:
        block = KimiDelta(stack.hidden, heads, head_dim, "merged_low_rank" if fields.flag("merged_kda") else "low_rank")
    if not (fields.find(*_LISTS) or (own and own.find("kda_layers"))):
        raise unreadable("no field says which layers have linear attention; add layer_types")
    linear = own.layer_indices("kda_layers") if own else set()  # which counts from 1
    return _mixed(stack, block, [layer for layer in range(stack.depth) if layer + 1 not in linear])


def read_mamba(stack: Stack) -> Layers:
    """Granite 4 and Bamba, and Falcon-H1, which has both mixers side by side in every layer."""
    fields = stack.fields
    width = fields.optional_size("mamba_d_ssm") or int(fields.factor("mamba_expand") * stack.hidden)
    heads, groups = (fields.size(name, limit=MAX_COUNT) for name in ("mamba_n_heads", "mamba_n_groups"))
    block = Mamba2(stack.hidden, width, heads, groups, fields.size("mamba_d_state"))
    if fields.find("ssm_multipliers"):
        return with_feed_forward(stack, [(block, each) for each in attentions(stack, layer_kinds(stack))])
    if fields.find("shared_intermediate_size"):  # which is the whole MLP of a Granite without experts
        dense = {"dense_intermediate_size": fields.optional_size("shared_intermediate_size")}
        stack = stack._replace(fields=fields.with_overrides(dense))
    return _mixed(stack, block, sorted(fields.layer_indices("attn_layer_indices")))


def read_convolution(stack: Stack) -> Layers:
    """LFM2."""
    fields = stack.fields
    width = fields.size("block_ff_dim", "intermediate_size")
    if fields.flag("block_auto_adjust_ff_dim"):
        factor = fields.factor("block_ffn_dim_multiplier") if fields.find("block_ffn_dim_multiplier") else 1
        width = round_up(math.floor(factor * (2 * width // 3)), fields.size("block_multiple_of"))
    stack = stack._replace(fields=fields.with_overrides({"intermediate_size": width}))
    return _mixed(stack, ShortConvolution(stack.hidden), sorted(fields.layer_indices("full_attn_idxs")))


def _mixed(stack: Stack, other: Block, attending: Sequence[int]) -> Layers:
    """`attending` are the layers with attention, unless the config lists each layer's kind."""
    kinds = layer_kinds(stack, _OTHER_KINDS)
    if stack.fields.find(*_LISTS):
        attending = [layer for layer, kind in enumerate(kinds) if kind not in _OTHER_KINDS]
    attends = set(attending)
    blocks = attentions(stack, kinds)
    return with_feed_forward(stack, [[block if layer in attends else other] for layer, block in enumerate(blocks)])


def read_nemotron_h(stack: Stack) -> Layers:
    """Each layer is just one of a Mamba-2 mixer, attention, an MLP and experts."""
    fields, hidden = stack.fields, stack.hidden
    widths = fields.sizes("intermediate_size") if fields.is_list("intermediate_size") else []
    mlps = 0
    for layer, letter in enumerate(_pattern(fields)):
        blocks: list[Block]
        if letter == "M":
            blocks = [_mamba(fields, hidden)]
        elif letter == "*":
            head_dim = fields.optional_size("head_dim", "attention_head_dim")
            blocks = [read_grouped(fields.with_overrides({"head_dim": head_dim}), hidden)]
        elif letter == "-":
            width = widths[mlps % len(widths)] if widths else fields.size("intermediate_size")
            blocks, mlps = [Mlp(hidden, width, stack.activation)], mlps + 1
        else:
            blocks = read_experts(fields, hidden, stack.activation, layer)
        yield [replace(block, ungated_names=_NAMES) if isinstance(block, Mlp) else block for block in blocks]


def _pattern(fields: Fields) -> list[str]:
    if kinds := fields.per_layer("layers_block_type", tuple(_LETTERS)):
        return [_LETTERS[kind] for kind in kinds]
    letters = Fields({"hybrid_override_pattern": list(fields.needed_text("hybrid_override_pattern"))})
    return letters.per_layer("hybrid_override_pattern", tuple("M*-E"))


def _mamba(fields: Fields, hidden: int) -> Mamba2:
    heads = fields.size("mamba_num_heads", limit=MAX_COUNT)
    groups = fields.size("n_groups", "mamba_num_groups", limit=MAX_COUNT)
    state = fields.size("ssm_state_size", "mamba_state_dim")
    return Mamba2(hidden, heads * fields.size("mamba_head_dim"), heads, groups, state)
