"""Small fp8 models of the kinds that vLLM builds differently. Heads have the sizes of real ones."""

_FP8 = {"quant_method": "fp8", "activation_scheme": "dynamic", "weight_block_size": [128, 128]}
_COMMON = {
    "dtype": "bfloat16",
    "hidden_act": "silu",
    "hidden_size": 1024,
    "intermediate_size": 2048,
    "max_position_embeddings": 8192,
    "num_hidden_layers": 4,
    "num_attention_heads": 16,
    "rms_norm_eps": 1e-6,
    "vocab_size": 8192,
}
_GQA = _COMMON | {"head_dim": 128, "num_key_value_heads": 4, "rope_theta": 1e6, "quantization_config": _FP8}
_EXPERTS = {"moe_intermediate_size": 256, "num_experts_per_tok": 4, "norm_topk_prob": True}

DENSE = _GQA | {"architectures": ["Qwen3ForCausalLM"], "model_type": "qwen3"}

MOE = _GQA | _EXPERTS | {"architectures": ["Qwen3MoeForCausalLM"], "model_type": "qwen3_moe", "num_experts": 32}

MLA = {
    **_COMMON,
    **_EXPERTS,
    "architectures": ["DeepseekV3ForCausalLM"],
    "model_type": "deepseek_v3",
    "num_key_value_heads": 16,
    "q_lora_rank": 512,
    "kv_lora_rank": 512,
    "qk_nope_head_dim": 128,
    "qk_rope_head_dim": 64,
    "v_head_dim": 128,
    "rope_theta": 1e4,
    "first_k_dense_replace": 1,
    "n_routed_experts": 32,
    "n_shared_experts": 1,
    "n_group": 4,
    "topk_group": 2,
    "topk_method": "noaux_tc",
    "scoring_func": "sigmoid",
    "routed_scaling_factor": 2.5,
    "quantization_config": _FP8,
}

# These are narrower than a block of scales, so checkpoints leave them in bf16.
_NARROW = "linear_attn.in_proj_a", "linear_attn.in_proj_b", "mlp.gate", "mlp.shared_expert_gate"
HYBRID = {
    "architectures": ["Qwen3_5MoeForConditionalGeneration"],
    "model_type": "qwen3_5_moe",
    "text_config": {
        **_COMMON,
        **_EXPERTS,
        "model_type": "qwen3_5_moe_text",
        "layer_types": ["linear_attention"] * 3 + ["full_attention"],
        "attn_output_gate": True,
        "head_dim": 256,
        "num_key_value_heads": 2,
        "linear_conv_kernel_dim": 4,
        "linear_key_head_dim": 128,
        "linear_value_head_dim": 128,
        "linear_num_key_heads": 4,
        "linear_num_value_heads": 16,
        "mamba_ssm_dtype": "float32",
        "num_experts": 32,
        "shared_expert_intermediate_size": 256,
        "rope_parameters": {
            "rope_type": "default",
            "rope_theta": 1e7,
            "partial_rotary_factor": 0.25,
            "mrope_section": [11, 11, 10],
            "mrope_interleaved": True,
        },
    },
    "vision_config": {"depth": 1, "out_hidden_size": 1024, "deepstack_visual_indexes": []},
    "quantization_config": _FP8
    | {"modules_to_not_convert": [f"model.language_model.layers.{at}.{name}" for at in range(4) for name in _NARROW]},
}

_BY_ROW = {"num_bits": 8, "type": "float", "symmetric": True}
_CHANNELS = {
    "targets": ["Linear"],
    "weights": _BY_ROW | {"strategy": "channel"},
    "input_activations": _BY_ROW | {"strategy": "token", "dynamic": True},
}
PER_TENSOR = _GQA | {
    "architectures": ["LlamaForCausalLM"],
    "model_type": "llama",
    "quantization_config": {"quant_method": "modelopt", "quant_algo": "FP8", "ignore": ["lm_head"]},
}
PER_CHANNEL = MOE | {
    "quantization_config": {
        "quant_method": "compressed-tensors",
        "format": "float-quantized",
        "config_groups": {"group_0": _CHANNELS},
        "ignore": ["lm_head", "re:.*mlp.gate$"],
    }
}

MODELS = {"dense": DENSE, "moe": MOE, "mla": MLA, "hybrid": HYBRID, "tensor": PER_TENSOR, "channel": PER_CHANNEL}
