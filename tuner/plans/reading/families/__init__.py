"""A reader for each way of stacking blocks into layers. A config's fields say which one it needs."""

from collections.abc import Callable
from typing import NamedTuple

from tilebook.tuner.plans.reading.families import deepseek_v4, gemma4, hybrids, longcat, nas, nemotron_h, transformer
from tilebook.tuner.plans.reading.fields import Fields
from tilebook.tuner.plans.reading.stack import Layers, Stack


class Family(NamedTuple):
    read: Callable[[Stack], Layers]
    marks: tuple[str, ...] = ()
    """Any one of these fields shows it."""
    explains: str = ""
    """A pattern for the start of the names that would have a plain transformer refused, and that it accounts for."""


_MAMBA = r"mamba_|ssm_|time_step_|conv_kernel"
_FAMILIES = (
    Family(nemotron_h.read, ("mamba_num_heads",), rf"{_MAMBA}|hybrid_override_pattern"),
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
        gemma4.read,
        ("enable_moe_block", "global_head_dim", "attention_k_eq_v", "vocab_size_per_layer_input"),
        r"enable_moe_block|attention_k_eq_v|num_kv_shared_layers|hidden_size_per_layer_input",
    ),
    Family(longcat.read, ("zero_expert_num",), r"zero_expert_num"),
    Family(nas.read, ("block_configs",), r"block_configs"),
)


def family_of(fields: Fields) -> Family:
    return next((family for family in _FAMILIES if fields.is_on(*family.marks)), Family(transformer.read))
