"""Small configs with the sizes of well-known models, and only the fields that bear on a plan."""

from pathlib import Path

from tilebook.tuner.plans import load_config

DEEPSEEK_V3 = load_config(str(Path(__file__).resolve().parents[3] / "examples" / "deepseek-v3-sizes.json"))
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

ALL = [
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
