"""Refuses architectures that plans do not cover.

Most of them also carry a plain transformer's fields, so reading only those would give a wrong plan and no warning.
"""

import re

from tilebook.tuner.plans.reading.fields import Fields, shown, unreadable

_COVERED = "plans cover plain GQA and MLA transformers, so give this model's GEMMs to `tilebook tune --shapes`"

# Each pattern matches the start of a field's name.
_TELLTALES = {
    "an encoder-decoder or cross-attention": r"is_encoder_decoder|add_cross_attention|cross_attention_layers",
    "state-space or recurrent layers": (
        r"mamba_|ssm_|state_size|time_step_|lru_width|hybrid_override_pattern|attn_layer_period|n_recurrent_layers"
    ),
    "linear attention": r"linear_(attn|conv|head|key|num|value)_|full_attention_interval|layer_group_size|kda_",
    "convolution layers": r"conv_(kernel|window|L_cache)|full_attn_idxs|intermediate_groups",
    "layers of different sizes": (
        r"per_layer_config|block_configs|num_attention_heads_per_layer|swa_(num|head|v_head)_|global_head_dim"
        r"|num_kv_shared_layers|kv_source_layers|attention_k_eq_v"
    ),
    "projections that a plain transformer lacks": (
        r"attn_output_gate|use_attention_gate|o_lora_rank|hc_mult|hidden_size_per_layer_input|gated_norm_rank"
        r"|intra_bottleneck_size|adapter_reduction_factor|use_entity_aware_attention|index_block_size"
    ),
    "experts of an unknown kind": r"zero_expert_num|moe_latent_size|enable_moe_block",
}

# Their attention has gates, experts or second projections that only their code shows.
_UNMARKED = ("afmoe", "beam", "hrm_text", "jetmoe", "longformer", "mimo_v2_flash", "minicpm5_moe")

# These differ only in which keys a query attends to, so their projections are alike.
_ATTENTION_KINDS = (
    "attention",
    "full_attention",
    "sliding_attention",
    "chunked_attention",
    "indexed_attention",
    "deepseek_sparse_attention",
)


def require_covered(fields: Fields, model_type: str) -> None:
    if model_type in _UNMARKED:
        raise unreadable(f"{model_type} has attention weights that its config does not describe; {_COVERED}")
    names = fields.switched_on()
    for feature, pattern in _TELLTALES.items():
        if name := next(filter(re.compile(pattern).match, names), None):
            raise unreadable(f"{shown(name)} marks a model with {feature}; {_COVERED}")
    for name in ("layer_types", "layers_block_type", "block_types"):
        fields.per_layer(name, _ATTENTION_KINDS)
    if 0 in fields.per_layer("attn_type_list", (0, 1)):
        raise unreadable(f"a 0 in attn_type_list marks a model with linear attention; {_COVERED}")
