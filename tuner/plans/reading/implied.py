"""What some models' code fixes and their configs leave unsaid, written as the fields that would say it.

No model has to be listed here to be planned, and a config's own fields win.
"""

import functools
import json
import re
from pathlib import Path
from typing import Any

DEFAULTS_FILE = Path(__file__).with_name("defaults.json")
"""Written by `scripts/plan_defaults.py`."""

_IMPLIED: dict[str, dict[str, Any]] = {
    # For the variants of these that transformers does not know.
    r"llama.*|mistral|mixtral|qwen[23].*|deepseek_v[23].*": {"hidden_act": "silu", "norm_type": "rmsnorm"},
    r"(vault)?gemma[23]?(_text)?": {"is_gated_act": True},
    r"gemma4.*": {"hidden_activation": "gelu_pytorch_tanh", "is_gated_act": True, "use_qk_norm": True},
    r"longcat_flash.*|step3p[57].*|lfm2.*|mimo_v2.*": {"hidden_act": "silu", "norm_type": "rmsnorm"},
    r"nemotron_h.*": {"is_gated_act": False, "norm_type": "rmsnorm"},
    # Defaults that transformers works out, and so does not declare.
    r"qwen3_next|qwen3_5(_.*)?": {"full_attention_interval": 4, "partial_rotary_factor": 0.25},
    r"laguna|glm4_moe_lite|hy_v3|mimo_v2_flash": {"first_k_dense_replace": 1},
    r"gemma4(_.*)?": {"layer_types": ["sliding_attention"] * 5 + ["full_attention"], "global_head_dim": 512},
    r"glm4?|glm4_moe|phi|nemotron": {"partial_rotary_factor": 0.5},
    r"laguna": {"rope_parameters": {"full_attention": {"partial_rotary_factor": 0.5}}},
    r"gemma3(_text)?": {"layer_types": ["sliding_attention"] * 5 + ["full_attention"]},
    r"gpt_oss": {"layer_types": ["sliding_attention", "full_attention"]},
    r"falcon_h1": {"ssm_multipliers": [1.0] * 5},
    # Parts that no field mentions.
    r"qwen3_next|qwen3_5.*": {"attn_output_gate": True},
    r"afmoe": {"gating": "per-element", "use_qk_norm": True},
    r"step3p[57].*": {"use_head_wise_attn_gate": True, "use_qk_norm": True},
    r"laguna|lfm2.*|minimax_m3.*": {"use_qk_norm": True},
    r"gemma[23]?(_text)?|qwen3_next|qwen3_5.*|step3p[57].*|minimax_m3(_.*)?": {"use_gemma_norm": True},
    r"gpt_oss.*": {"biased_moe": True, "oai_gate": True, "fp32_rope": True},
    r"mimo_v2_flash": {"sliding_kv_factor": 2},
    r"llama4.*": {"n_shared_experts": 1, "qk_norm_type": "unweighted", "router_weighs_input": True},
    r"qwen3.*|gemma3.*|apertus.*|dots1|exaone4|exaone_moe|flint|hy_v3|kolibri1|mellum": {"use_qk_norm": True},
    r"minimax_m2|olmo[23e]|flex_olmo": {"use_qk_norm": True, "qk_norm_type": "per_layer"},
    r"qwen2_moe|qwen3_next|qwen3_5.*|qwen3_moe": {"weighs_shared": True},
    r"glm4v?_moe.*|nemotron_h.*|minimax_m3.*|mimo_v2.*|lfm2_moe|laguna|exaone_moe|dots1": {"scoring_func": "sigmoid"},
    r"llama4.*|gemma4.*|phimoe|cohere2_moe|longcat_flash.*|deepseek_v4": {"own_routing": True},
    r"glm4?|cohere.*|ernie4_5.*": {"interleaved_rope": True},
    # Models that differ from the others with the same fields.
    r"arcee|apertus.*|nanochat": {"is_gated_act": False},
    r"gte": {"is_gated_act": True},
    r"exaone": {"norm_type": "rmsnorm"},
    r"phimoe": {"norm_type": "layernorm"},
    r"mpnet|bert-generation": {"do_layer_norm_before": False},
    r"megatron-bert|roberta-prelayernorm|xlm-roberta-xl": {"do_layer_norm_before": True},
    # Where vLLM merges or shards a model in a way of its own.
    r"mimo_v2.*": {"qkv_scaled_per_gpu": True},
    r"glm5_next.*": {"merged_kda": True, "dequantized_mla": True},
    r"qwen3_(vl_|omni_)?moe.*|lfm2_moe|k2_horizon": {"quantized_router": True},
    r"glm4v?_moe.*|minimax_m[23].*|step3p[57].*|ernie4_5_moe|hy_v3": {"fp32_router": True},
    r"deepseek_v32|deepseek_v4|glm_moe_dsa|glm5_next.*|kimi_linear|minimax_m3.*": {"runs_eagerly": True},
    r"llama|qwen2(_moe)?|phi3?|(vault)?gemma|glm|(flex_)?olmo[23e]?|smollm3|seed_oss|ernie4_5|exaone|arcee|stablelm"
    r"|hunyuan_v1.*|starcoder2|gpt_neox|internlm3|mellum": {"from_transformers": True},
    r"qwen2_moe|kimi_linear|granitemoe.*|bailing_.*|hunyuan.*|step3p.*": {"unknown_mlp": True},
    r"laguna.*": {"unmerged_mlp": True},
    r"deepseek_v32|glm_moe_dsa|glm5_next.*|kimi_linear": {"sequence_parallel_mlp": True},
    r"afmoe|bailing_moe|cohere2_moe|ernie4_5_moe|exaone_moe|glm4v?_moe.*|granitemoe.*|hy_v3|laguna|step3p[57].*": {
        "slices_shared_mlp": True
    },
    # The classes in the `NEXT_READERS` of SGLang's plug-in.
    r"qwen3|qwen3_moe": {"sglang_known_decoder": True},
    r"qwen2|qwen3": {"sglang_known_mlp": True},
}


def default_fields(model_type: str) -> dict[str, Any]:
    """What transformers gives the fields that a config leaves out. A nested config may go by the outer one's type."""
    return _defaults().get(model_type) or _defaults().get(f"{model_type}_text", {})


@functools.cache
def _defaults() -> dict[str, dict[str, Any]]:
    return dict(json.loads(DEFAULTS_FILE.read_bytes()))


def implied_fields(model_type: str) -> dict[str, Any]:
    return {
        name: value
        for pattern, fields in _IMPLIED.items()
        if re.fullmatch(pattern, model_type)
        for name, value in fields.items()
    }
