"""Small random models of transformers, and the parts of the sweep over all of them."""

import copy
import runpy
from pathlib import Path
from types import SimpleNamespace

import torch
import transformers
from transformers.integrations.finegrained_fp8 import replace_with_fp8_linear

import tilebook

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


def as_checkpoint(stock, **options):
    """The modules that `from_pretrained` builds for a block-fp8 checkpoint, filled as it would fill them."""
    model, weights = copy.deepcopy(stock), stock.state_dict()
    replace_with_fp8_linear(model, ["lm_head"], transformers.FineGrainedFP8Config(**options), pre_quantized=True)
    for name, empty in model.state_dict().items():
        if name.endswith("_scale_inv"):
            base = name.removesuffix("_scale_inv")
            weights[base], scales = tilebook.quantize_weights(weights[base])
            weights[name] = scales.to(empty.dtype) if scales.shape == empty.shape else scales.new_ones(empty.shape)
        elif name.endswith("activation_scale"):
            weights[name] = torch.ones(empty.shape, device=stock.device)
    model.requires_grad_(False).load_state_dict(weights, assign=True)
    return model
