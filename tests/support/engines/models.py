"""Small random models of transformers, and the parts of the sweep over all of them."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import torch
import transformers

sweep = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[3] / "scripts" / "sweep_models.py")))

SIZES = {"vocab_size": 64, "hidden_size": 128, "intermediate_size": 256, "num_hidden_layers": 1}
SIZES |= {"num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 64}
# With every expert chosen, no rounding can change the routing.
EXPERTS = {"num_experts": 2, "num_experts_per_tok": 2, "moe_intermediate_size": 128}
LAYER = "model.layers.0"


def make_model(device, model_type="qwen3", **fields):
    torch.manual_seed(0)
    fields = SIZES | (EXPERTS if model_type == "qwen3_moe" else {}) | {"initializer_range": 0.1} | fields
    config = transformers.AutoConfig.for_model(model_type, **fields)
    model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval().requires_grad_(False)
    for name, weight in model.named_parameters():
        if "norm" in name or "bias" in name:
            weight.uniform_(0.5, 1.5)
    return model.to(device)
