"""Small configs with the sizes of well-known models, and only the fields that bear on a plan."""

import functools
from pathlib import Path

from tilebook.tuner.plans import load_config, plan_model

plan_in_blocks = functools.partial(plan_model, format="block")
"""The configs below name no format."""

DEEPSEEK_V3 = load_config(str(Path(__file__).resolve().parents[3] / "examples" / "deepseek-v3-sizes.json"))
del DEEPSEEK_V3["quantization_config"]
DEEPSEEK_V32 = DEEPSEEK_V3 | {"index_n_heads": 64, "index_head_dim": 128}
KIMI_K2 = DEEPSEEK_V3 | {"num_attention_heads": 64, "n_routed_experts": 384, "first_k_dense_replace": 1}
DEEPSEEK_V2_LITE = DEEPSEEK_V3 | {
    "hidden_size": 2048,
    "num_hidden_layers": 27,
    "num_attention_heads": 16,
    "q_lora_rank": None,
    "first_k_dense_replace": 1,
    "intermediate_size": 10944,
    "n_routed_experts": 64,
    "n_shared_experts": 2,
    "num_experts_per_tok": 6,
    "moe_intermediate_size": 1408,
}

MISTRAL = {
    "hidden_size": 4096,
    "num_hidden_layers": 32,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "intermediate_size": 14336,
    "hidden_act": "silu",
    "rms_norm_eps": 1e-5,
}
# Its heads are narrower than width / heads.
MISTRAL_NEMO = MISTRAL | {"hidden_size": 5120, "head_dim": 128}
MIXTRAL = MISTRAL | {"num_local_experts": 8, "num_experts_per_tok": 2}
MINIMAX_M2 = MISTRAL | {
    "hidden_size": 3072,
    "num_attention_heads": 48,
    "head_dim": 128,
    "attn_type_list": [1] * 32,
    "use_qk_norm": True,
    "qk_norm_type": "per_layer",
    "intermediate_size": 1536,
    "mlp_intermediate_size": 8192,
    "shared_intermediate_size": 0,
    "num_local_experts": 256,
    "num_experts_per_tok": 8,
}
QWEN2_MOE = MISTRAL | {
    "hidden_size": 3584,
    "num_attention_heads": 28,
    "num_key_value_heads": 4,
    "intermediate_size": 18944,
    "decoder_sparse_step": 1,
    "num_experts": 64,
    "num_experts_per_tok": 8,
    "moe_intermediate_size": 2560,
    "shared_expert_intermediate_size": 20480,
}
QWEN3 = MISTRAL | {"model_type": "qwen3", "head_dim": 128, "intermediate_size": 12288}
GLM_45 = MISTRAL | {
    "hidden_size": 5120,
    "num_attention_heads": 96,
    "head_dim": 128,
    "use_qk_norm": True,
    "first_k_dense_replace": 3,
    "intermediate_size": 12288,
    "n_routed_experts": 160,
    "n_shared_experts": 1,
    "num_experts_per_tok": 8,
    "moe_intermediate_size": 1536,
}
LLAMA4_MAVERICK = MISTRAL | {
    "model_type": "llama4_text",
    "hidden_size": 5120,
    "num_attention_heads": 40,
    "head_dim": 128,
    "interleave_moe_layer_step": 2,
    "intermediate_size": 8192,
    "intermediate_size_mlp": 16384,
    "num_local_experts": 128,
    "num_experts_per_tok": 1,
}
LLAMA4_SCOUT = LLAMA4_MAVERICK | {"interleave_moe_layer_step": 1, "num_local_experts": 16, "use_qk_norm": True}
# A nested config leaves out what has its default value: here the head width (256, not 3840 / 16), norm and activation.
GEMMA3 = {
    "model_type": "gemma3",
    "text_config": {
        "model_type": "gemma3_text",
        "hidden_size": 3840,
        "num_attention_heads": 16,
        "num_key_value_heads": 8,
        "intermediate_size": 15360,
    },
    "vision_config": {"hidden_size": 1152, "num_attention_heads": 16, "intermediate_size": 4304},
}

GPT2 = {"n_embd": 768, "n_head": 12, "n_inner": None, "activation_function": "gelu_new", "layer_norm_epsilon": 1e-5}
BERT = {
    "hidden_size": 768,
    "num_attention_heads": 12,
    "intermediate_size": 3072,
    "hidden_act": "gelu",
    "layer_norm_eps": 1e-12,
    "type_vocab_size": 2,
}

QWEN3_NEXT = MISTRAL | {
    "model_type": "qwen3_next",
    "hidden_size": 2048,
    "num_attention_heads": 16,
    "num_key_value_heads": 2,
    "head_dim": 256,
    "full_attention_interval": 4,
    "linear_conv_kernel_dim": 4,
    "linear_num_key_heads": 16,
    "linear_key_head_dim": 128,
    "linear_num_value_heads": 32,
    "linear_value_head_dim": 128,
    "num_experts": 512,
    "num_experts_per_tok": 10,
    "moe_intermediate_size": 512,
    "shared_expert_intermediate_size": 512,
}
KIMI_LINEAR = DEEPSEEK_V3 | {
    "num_hidden_layers": 4,
    "linear_attn_config": {"num_heads": 32, "head_dim": 128, "kda_layers": [1, 2, 3]},
}
NEMOTRON_H = {
    "model_type": "nemotron_h",
    "hidden_size": 4096,
    "hybrid_override_pattern": "M-M*-E",
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "mamba_num_heads": 128,
    "mamba_head_dim": 64,
    "n_groups": 8,
    "ssm_state_size": 128,
    "mlp_hidden_act": "relu2",
    "intermediate_size": [1024, 2048],
    "n_routed_experts": 16,
    "num_experts_per_tok": 2,
    "moe_intermediate_size": 512,
    "moe_latent_size": 1024,
    "n_shared_experts": 0,
}
GRANITE_4 = MISTRAL | {
    "layer_types": ["mamba"] * 31 + ["attention"],
    "mamba_expand": 2,
    "mamba_n_heads": 128,
    "mamba_n_groups": 1,
    "mamba_d_state": 128,
    "num_local_experts": 0,
    "shared_intermediate_size": 1536,
}
LFM2 = MISTRAL | {
    "conv_L_cache": 3,
    "full_attn_idxs": [2, 5],
    "block_ff_dim": 12288,
    "block_auto_adjust_ff_dim": True,
    "block_multiple_of": 256,
}
DEEPSEEK_V4 = MIXTRAL | {
    "head_dim": 512,
    "q_lora_rank": 1024,
    "o_groups": 8,
    "o_lora_rank": 1024,
    "index_n_heads": 64,
    "index_head_dim": 128,
    "compress_ratios": [0, 4],
}
GEMMA4_SMALL = MISTRAL | {
    "model_type": "gemma4_text",
    "num_hidden_layers": 4,
    "layer_types": ["sliding_attention", "full_attention"] * 2,
    "head_dim": 256,
    "global_head_dim": 512,
    "num_kv_shared_layers": 1,
    "use_double_wide_mlp": True,
    "hidden_size_per_layer_input": 256,
}
LONGCAT = DEEPSEEK_V3 | {"num_layers": 28, "zero_expert_num": 256, "ffn_hidden_size": 12288, "n_shared_experts": 0}
LLAMA_NEMOTRON = MISTRAL | {
    "block_configs": [
        {"attention": {"n_heads_in_group": 8}, "ffn": {"ffn_mult": 2.625}},
        {"attention": {"no_op": True}, "ffn": {"ffn_mult": 1.3}},
    ]
}
STEP_35 = {
    "model_type": "step3p5",
    "hidden_size": 4096,
    "num_hidden_layers": 4,
    "num_attention_heads": 64,
    "num_attention_groups": 8,
    "head_dim": 128,
    "layer_types": ["full_attention"] + ["sliding_attention"] * 3,
    "attention_other_setting": {"num_attention_heads": 96},
    "intermediate_size": 11264,
    "moe_layers_enum": "2,3",
    "moe_num_experts": 288,
    "moe_top_k": 8,
    "moe_intermediate_size": 1280,
    "share_expert_dim": 1280,
    "swiglu_limits": [0, 0, 0, 7.0],
}


def quantized(**fields):
    return {"quantization_config": fields}


def scheme(targets=("Linear",), inputs=True, **weights):
    """A group of compressed-tensors."""
    return {
        "targets": list(targets),
        "weights": {"type": "float", "num_bits": 8} | weights,
        "input_activations": {"type": "float", "num_bits": 8, "dynamic": True} if inputs else None,
    }


def compressed(*groups, ignore=()):
    numbered = {f"group_{index}": group for index, group in enumerate(groups)}
    return quantized(quant_method="compressed-tensors", config_groups=numbered, ignore=list(ignore))


def mixed(algorithms, **fields):
    layers = {name: {"quant_algo": algorithm} for name, algorithm in algorithms.items()}
    return quantized(quant_method="modelopt", quant_algo="MIXED_PRECISION", quantized_layers=layers, **fields)


def quark_scheme(weights, inputs, dynamic=True, dtype="fp8_e4m3", **fields):
    return {
        "weight": {"dtype": dtype, "qscheme": weights, "is_dynamic": False} | fields,
        "input_tensors": inputs and {"dtype": dtype, "qscheme": inputs, "is_dynamic": dynamic},
    }


def quark(default, **fields):
    return quantized(quant_method="quark", global_quant_config=default, **fields)


BLOCK_FP8 = quantized(quant_method="fp8", weight_block_size=[128, 128])
FORMATS = [
    BLOCK_FP8,
    quantized(quant_method="fp8", activation_scheme="static", modules_to_not_convert=["model.layers.*.self_attn"]),
    quantized(quantization={"quant_algo": "MIXED_PRECISION", "quantized_layers": {"mlp": {"quant_algo": "FP8"}}}),
    compressed(scheme(strategy="channel"), scheme(["re:.*mlp.*"], strategy="block"), ignore=["re:.*o_proj"]),
    mixed({"model.layers.0.mlp.experts": "FP8_BLOCK_SCALES"}, ignore=["*attn*", "gate"]),
    quark(quark_scheme("per_channel", "per_channel"), layer_quant_config={"*mlp*": quark_scheme("per_tensor", None)}),
    quantized(quant_method="fbgemm_fp8"),
]

ALL = [
    QWEN3_NEXT,
    KIMI_LINEAR,
    NEMOTRON_H,
    GRANITE_4,
    LFM2,
    DEEPSEEK_V4,
    GEMMA4_SMALL,
    LONGCAT,
    LLAMA_NEMOTRON,
    STEP_35,
    DEEPSEEK_V3,
    DEEPSEEK_V32,
    KIMI_K2,
    DEEPSEEK_V2_LITE,
    MISTRAL,
    MIXTRAL,
    MINIMAX_M2,
    QWEN2_MOE,
    QWEN3,
    GLM_45,
    LLAMA4_MAVERICK,
    GEMMA3,
    GPT2,
    BERT,
]
