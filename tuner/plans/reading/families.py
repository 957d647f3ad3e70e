"""Finds the reader of a config's family by its fields, and refuses architectures that no reader covers.

Most of those also carry a plain transformer's fields, so reading only these would give a wrong plan and no warning.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

from tilebook.tuner.plans.reading import deepseek_v4, hybrids, irregular
from tilebook.tuner.plans.reading.fields import Fields, shown, unreadable
from tilebook.tuner.plans.reading.transformer import Layers, Stack, read_plain


class Family(NamedTuple):
    read: Callable[[Stack], Layers]
    marks: tuple[str, ...] = ()
    """Any one of these fields shows it."""
    explains: str = ""
    """A pattern for the start of the names that would have a plain transformer refused, and that it accounts for."""


_MAMBA = r"mamba_|ssm_|time_step_|conv_kernel"
_FAMILIES = (
    Family(hybrids.read_nemotron_h, ("mamba_num_heads",), rf"{_MAMBA}|hybrid_override_pattern"),
    Family(hybrids.read_mamba, ("mamba_n_heads",), _MAMBA),
    Family(
        hybrids.read_gated_delta,
        ("linear_num_value_heads",),
        r"linear_(conv|key|num|value)_|full_attention_interval|mamba_ssm_dtype",
    ),
    Family(
        hybrids.read_kimi_delta, ("linear_attn_config", "linear_num_heads"), r"linear_(attn|conv|head|num)_|hc_mult"
    ),
    Family(hybrids.read_convolution, ("conv_L_cache",), r"conv_L_cache|full_attn_idxs"),
    Family(deepseek_v4.read, ("o_lora_rank",), r"o_lora_rank|hc_mult"),
    Family(
        irregular.read_gemma4,
        ("enable_moe_block", "global_head_dim", "attention_k_eq_v", "vocab_size_per_layer_input"),
        r"enable_moe_block|attention_k_eq_v|num_kv_shared_layers|hidden_size_per_layer_input",
    ),
    Family(irregular.read_longcat, ("zero_expert_num",), r"zero_expert_num"),
    Family(irregular.read_searched, ("block_configs",), r"block_configs"),
)

# Each pattern matches the start of a field's name.
_TELLTALES = {
    "an encoder-decoder or cross-attention": r"is_encoder_decoder|add_cross_attention|cross_attention_layers",
    "state-space or recurrent layers": (
        r"mamba_|ssm_|state_size|time_step_|lru_width|hybrid_override_pattern|attn_layer_period|n_recurrent_layers"
    ),
    "linear attention": r"linear_(attn|conv|head|key|num|value)_|full_attention_interval|layer_group_size|kda_",
    "convolution layers": r"conv_(kernel|window|L_cache)|full_attn_idxs|intermediate_groups|sconv_",
    "layers of different sizes": r"block_configs|num_kv_shared_layers|kv_source_layers|attention_k_eq_v|swa_.*rank",
    "projections that a plain transformer lacks": (
        r"use_attention_gate|o_lora_rank|hc_(mult|count)|hidden_size_per_layer_input|gated_norm_rank|share_q_dim"
        r"|intra_bottleneck_size|adapter_reduction_factor|use_entity_aware_attention|altup_|engram_|num_mem_blocks"
    ),
    "experts of an unknown kind": r"zero_expert_num|enable_moe_block",
}

# They have gates, experts or second projections that only their code shows, or merge them in a way of their own.
_UNMARKED = re.compile(
    r"beam|hrm_text|jetmoe|longformer|minicpm5_moe|olmo_hybrid|zaya"
    r"|(deepseek_v41|dots3_note|hy_v4|inkling|muse_spark|nemotron_shortcut|qwen4|step5).*"
)


def reader_of(fields: Fields, model_type: str) -> Callable[[Stack], Layers]:
    read, _, explained = next((family for family in _FAMILIES if fields.is_on(*family.marks)), Family(read_plain))
    if _UNMARKED.fullmatch(model_type):
        raise unreadable(f"{shown(model_type)} has weights that its config does not describe")
    names = [name for name in fields.switched_on if not (explained and re.match(explained, name))]
    for feature, pattern in _TELLTALES.items():
        if name := next(filter(re.compile(pattern).match, names), None):
            raise unreadable(f"{shown(name)} marks a model with {feature}, in a form that plans do not cover")
    if 0 in fields.per_layer("attn_type_list", (0, 1)):
        raise unreadable("a 0 in attn_type_list marks a model with linear attention, in a form that plans do not cover")
    return read
