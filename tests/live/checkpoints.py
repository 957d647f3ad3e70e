"""Small checkpoints with trained weights, made from SmolLM2-135M-Instruct.

Its sizes are padded with zeros to multiples of 128, at tp 2 too, which leaves its function as it is. `moe` cuts each
MLP into six experts that all run, behind a small random router. `bf16` is `dense` dequantised.
"""

import json
import os
import shutil
from pathlib import Path

import torch
from huggingface_hub import snapshot_download
from safetensors.torch import load_file, save_file

from tilebook.kernels.rows.quantize_reference import dequantize_weights, quantize_weights

SOURCE = "HuggingFaceTB/SmolLM2-135M-Instruct"
TOKENIZER = "tokenizer.json", "tokenizer_config.json"
HIDDEN, PADDED, LAYERS, EXPERTS = 576, 640, 30, 6
SHAPES = {
    "q_proj": (768, PADDED),
    "k_proj": (256, PADDED),
    "v_proj": (256, PADDED),
    "o_proj": (PADDED, 768),
    "gate_proj": (1536, PADDED),
    "up_proj": (1536, PADDED),
    "down_proj": (PADDED, 1536),
}
CONFIG = {
    "architectures": ["MistralForCausalLM"],
    "model_type": "mistral",
    "dtype": "bfloat16",
    "hidden_size": PADDED,
    "intermediate_size": 1536,
    "num_hidden_layers": LAYERS,
    "num_attention_heads": 12,
    "num_key_value_heads": 4,
    "head_dim": 64,
    "vocab_size": 49152,
    "hidden_act": "silu",
    "rms_norm_eps": 1e-5 * HIDDEN / PADDED,
    "rope_theta": 1e5,
    "max_position_embeddings": 8192,
    "sliding_window": None,
    "tie_word_embeddings": False,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
MOE = {"architectures": ["MixtralForCausalLM"], "model_type": "mixtral", "intermediate_size": 256}
MOE |= {"num_local_experts": EXPERTS, "num_experts_per_tok": EXPERTS}
FP8 = {"quantization_config": {"quant_method": "fp8", "activation_scheme": "dynamic", "weight_block_size": [128, 128]}}


def write_all(folder):
    """`dense`, `moe`, `bf16` and `adapter`. `LIVE_SOURCE` may name a folder with the model, to spare a download."""
    source = Path(os.getenv("LIVE_SOURCE") or snapshot_download(SOURCE, allow_patterns=["*.safetensors", *TOKENIZER]))
    torch.manual_seed(0)
    dense, moe, bf16 = {}, {}, {}
    for name, weight in load_file(source / "model.safetensors").items():
        kind = name.split(".")[-2]
        if kind in SHAPES:
            values, scales = quantize_weights(pad(weight, *SHAPES[kind]))
            dense |= (stored := {name: values, f"{name}_scale_inv": scales})
            moe |= as_experts(name, values, scales) if ".mlp." in name else stored
            bf16[name] = dequantize_weights(values, scales).bfloat16()
        else:
            names = [name, "lm_head.weight"] if kind == "embed_tokens" else [name]
            # A norm's mean is now over more elements, which its weight and eps make up for.
            weight = weight if kind == "embed_tokens" else weight.float() * (HIDDEN / PADDED) ** 0.5
            for model in dense, moe, bf16:
                model |= {each: pad(weight, *weight.shape[:-1], PADDED).bfloat16() for each in names}
    for name, weights, config in (
        ("dense", dense, CONFIG | FP8),
        ("moe", moe, CONFIG | MOE | FP8),
        ("bf16", bf16, CONFIG),
    ):
        (model := folder / name).mkdir()
        save_file(weights, model / "model.safetensors", {"format": "pt"})
        (model / "config.json").write_text(json.dumps(config))
        for file in TOKENIZER:
            shutil.copy(source / file, model)
    write_adapter(folder / "adapter")


def pad(tensor, *shape):
    ends = [n for have, want in zip(tensor.shape[::-1], shape[::-1], strict=True) for n in (0, want - have)]
    return torch.nn.functional.pad(tensor, ends)


def as_experts(name, values, scales):
    """The router's weights sum to one and are nearly equal, so each expert's output is scaled by their number."""
    kind, block = name.split(".")[-2], name.split(".mlp.")[0] + ".block_sparse_moe"
    is_down, stack = kind == "down_proj", {"gate_proj": "w1", "down_proj": "w2", "up_proj": "w3"}[kind]
    weights = {f"{block}.gate.weight": (torch.randn(EXPERTS, PADDED) * 0.003).bfloat16()}
    for expert in range(EXPERTS):
        some, their_scales = (
            each.chunk(EXPERTS, int(is_down))[expert].contiguous().clone() for each in (values, scales)
        )
        each = f"{block}.experts.{expert}.{stack}.weight"
        weights |= {each: some, f"{each}_scale_inv": their_scales * (EXPERTS if is_down else 1)}
    return weights


def write_adapter(folder):
    """Random, and strong enough that a server which dropped it would miss the perplexity."""
    targets = "self_attn.q_proj", "self_attn.o_proj", "mlp.up_proj", "mlp.down_proj"
    weights = {}
    for name in (f"base_model.model.model.layers.{layer}.{target}" for layer in range(LAYERS) for target in targets):
        n, k = SHAPES[name.rpartition(".")[2]]
        for half, shape in ("A", (8, k)), ("B", (n, 8)):
            weights[f"{name}.lora_{half}.weight"] = (torch.randn(shape) * 0.07).bfloat16()
    folder.mkdir()
    save_file(weights, folder / "adapter_model.safetensors")
    config = {"peft_type": "LORA", "r": 8, "lora_alpha": 8, "target_modules": [each.split(".")[1] for each in targets]}
    (folder / "adapter_config.json").write_text(json.dumps(config))
