"""Small checkpoints with trained weights, made from SmolLM2-135M-Instruct.

Its sizes are padded with zeros to multiples of 128, at tp 2 too, which leaves its function as it is. A model with
experts has each MLP cut into six that all run, behind a small random router.
"""

import json
import os
import shutil
from pathlib import Path

import torch
from huggingface_hub import snapshot_download
from safetensors.torch import load_file, save_file

from tilebook.kernels.rows.quantize_reference import quantize_weights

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
INT4 = {"num_bits": 4, "type": "int", "strategy": "group", "group_size": 32, "symmetric": True}
QUANTIZATION = {
    "fp8": {"quant_method": "fp8", "activation_scheme": "dynamic", "weight_block_size": [128, 128]},
    "mxfp4": {"quant_method": "mxfp4"},
    "int4": {
        "quant_method": "compressed-tensors",
        "format": "pack-quantized",
        "config_groups": {"group_0": {"targets": ["Linear"], "weights": INT4}},
        "ignore": ["lm_head", "re:.*self_attn.*", "re:.*gate$"],
    },
}
# The formats of its linears, and of its experts if it has any.
MODELS = {
    "dense": ("fp8", None),
    "moe": ("fp8", "fp8"),
    "bf16": ("bf16", None),
    **{f"moe-{experts}": ("bf16", experts) for experts in ("bf16", "mxfp4", "int4")},
}


def write_model(folder):
    """The one of that name. `LIVE_SOURCE` may name a folder with the trained model, to spare a download."""
    source = Path(os.getenv("LIVE_SOURCE") or snapshot_download(SOURCE, allow_patterns=["*.safetensors", *TOKENIZER]))
    torch.manual_seed(0)
    (linears, experts), weights = MODELS[folder.name], {}
    for name, weight in load_file(source / "model.safetensors").items():
        kind = name.split(".")[-2]
        if experts and ".mlp." in name:
            weights |= as_experts(name, pad(weight, *SHAPES[kind]), experts)
        elif kind in SHAPES:
            weights |= stored(name, pad(weight, *SHAPES[kind]), linears)
        else:
            names = [name, "lm_head.weight"] if kind == "embed_tokens" else [name]
            # A norm's mean is now over more elements, which its weight and eps make up for.
            weight = weight if kind == "embed_tokens" else weight.float() * (HIDDEN / PADDED) ** 0.5
            weights |= {each: pad(weight, *weight.shape[:-1], PADDED).bfloat16() for each in names}
    config = CONFIG | (MOE if experts else {})
    if quantization := QUANTIZATION.get(experts or linears):
        config["quantization_config"] = quantization
    folder.mkdir()
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    (folder / "config.json").write_text(json.dumps(config))
    for file in TOKENIZER:
        shutil.copy(source / file, folder)


def stored(name, weight, format):
    """A checkpoint's tensors for one weight, rounded to the nearest value."""
    if format == "bf16":
        return {name: weight.bfloat16().contiguous().clone()}
    if format == "fp8":
        return dict(zip((name, f"{name}_scale_inv"), quantize_weights(weight.contiguous()), strict=True))
    groups = weight.float().unflatten(1, (-1, 32))
    largest = groups.abs().amax(2, keepdim=True).clamp(min=1e-6)
    if format == "int4":
        scales = (largest / 7.5).bfloat16()
        codes = (groups / scales).round().clamp(-8, 7) + 8
    else:
        exponents = (largest / 7).log2().ceil()  # up to 7 rounds to 6, the largest e2m1 number
        midpoints = torch.tensor([0.25, 0.75, 1.25, 1.75, 2.5, 3.5, 5])
        codes = torch.bucketize((groups / 2**exponents).abs().contiguous(), midpoints) + 8 * (groups < 0)
        scales = (exponents + 127).byte()
    codes = codes.flatten(1).byte()
    packed = codes[:, ::2] | codes[:, 1::2] << 4
    values = {f"{name}_packed": packed.view(torch.int32)} if format == "int4" else {name: packed}
    return values | {f"{name}_scale": scales[..., 0].contiguous()}


def pad(tensor, *shape):
    ends = [n for have, want in zip(tensor.shape[::-1], shape[::-1], strict=True) for n in (0, want - have)]
    return torch.nn.functional.pad(tensor, ends)


def as_experts(name, weight, format):
    """The router's weights sum to one and are nearly equal, so each expert's output is scaled by their number."""
    kind, block = name.split(".")[-2], name.split(".mlp.")[0] + ".block_sparse_moe"
    stack = {"gate_proj": "w1", "down_proj": "w2", "up_proj": "w3"}[kind]
    weights = {f"{block}.gate.weight": (torch.randn(EXPERTS, PADDED) * 0.003).bfloat16()}
    shares = (weight.float() * EXPERTS).chunk(EXPERTS, 1) if kind == "down_proj" else weight.chunk(EXPERTS)
    for expert, share in enumerate(shares):
        weights |= stored(f"{block}.experts.{expert}.{stack}.weight", share, format)
    return weights


def write_adapter(folder):
    """Random, and strong enough that a server which dropped it would miss the perplexity."""
    targets = "self_attn.q_proj", "self_attn.o_proj", "mlp.up_proj", "mlp.down_proj"
    torch.manual_seed(0)
    weights = {}
    for name in (f"base_model.model.model.layers.{layer}.{target}" for layer in range(LAYERS) for target in targets):
        n, k = SHAPES[name.rpartition(".")[2]]
        for half, shape in ("A", (8, k)), ("B", (n, 8)):
            weights[f"{name}.lora_{half}.weight"] = (torch.randn(shape) * 0.07).bfloat16()
    folder.mkdir()
    save_file(weights, folder / "adapter_model.safetensors")
    config = {"peft_type": "LORA", "r": 8, "lora_alpha": 8, "target_modules": [each.split(".")[1] for each in targets]}
    (folder / "adapter_config.json").write_text(json.dumps(config))
