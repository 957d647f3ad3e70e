"""Runs `accelerate(quantize=True)` on a small random instance of every causal LM in transformers, on the CPU.

    python scripts/sweep_models.py [MODEL_TYPE ...]

The kernels' torch references stand in for them, without the rounding of activations. So an accelerated model must
give the logits of its dequantised twin, and so must its checkpoint, both when transformers dequantises that and when
it builds fp8 modules. The exit status is 1 if any model is wrong.
"""

import contextlib
import copy
import logging
import os
import re
import sys
import tempfile
import warnings
from collections import Counter
from unittest import mock

import torch
import transformers
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES
from transformers.quantizers.quantizer_finegrained_fp8 import FineGrainedFP8HfQuantizer

from tilebook.client.engines.transformers import accelerate, experts, linears, norms, takeover
from tilebook.kernels.experts.reference import experts_reference
from tilebook.kernels.rows.quantize_reference import dequantize_weights
from tilebook.kernels.rows.reference import norm_reference

SMALL = {
    128: "hidden_size d_model n_embd dim embed_dim emb_dim embedding_dim embedding_size word_embed_proj_dim lru_width "
    "moe_intermediate_size expert_ffn_hidden_size shared_expert_intermediate_size shared_intermediate_size "
    "moe_shared_expert_intermediate_size q_lora_rank kv_lora_rank o_lora_rank attention_hidden_size "
    "hidden_size_per_layer_input input_embedding_size output_embedding_size",
    256: "intermediate_size ffn_dim d_ff dff n_inner d_inner ffn_hidden_size decoder_ffn_dim encoder_ffn_dim "
    "mamba_d_ssm dense_intermediate_size intermediate_size_mlp mlp_intermediate_size vocab_size "
    "vocab_size_per_layer_input",
    64: "head_dim d_head d_kv kv_channels v_head_dim qk_head_dim mamba_d_head mamba_head_dim index_head_dim",
    32: "qk_rope_head_dim qk_nope_head_dim rotary_dim",
    16: "mamba_d_state state_size ssm_state_size mamba_chunk_size chunk_size",
    8: "num_experts num_local_experts n_routed_experts moe_num_experts zero_expert_num",
    4: "mamba_n_heads mamba_num_heads",
    2: "num_attention_heads num_key_value_heads n_head n_heads num_heads decoder_attention_heads "
    "encoder_attention_heads "
    "num_experts_per_tok moe_topk moe_k top_k_experts index_n_heads linear_num_key_heads linear_num_value_heads "
    "num_hidden_layers n_layer n_layers num_layers decoder_layers encoder_layers num_decoder_layers depth",
    1: "n_group topk_group n_groups mamba_n_groups first_k_dense_replace n_shared_experts",
    0: "num_kv_shared_layers",
}
SIZES = {field: size for size, fields in SMALL.items() for field in fields.split()}
OWN_NEEDS = {
    "blt": {"encoder_hash_byte_group_vocab": 64},
    "codegen": {"n_head": 4, "rotary_dim": 16},
    "dbrx": {"attn_config": {"kv_n_heads": 2, "rope_theta": 1e4, "clip_qkv": 8}, "ffn_config": None},
    "lfm2_moe": {"layer_types": ["conv", "full_attention"], "num_dense_layers": 1},
    "mamba2": {"num_heads": 4},
    "mimo_v2_flash": {"num_key_value_heads": 1},
    "reformer": {"is_decoder": True, "axial_pos_embds": False},
    "xmod": {"default_language": "en_XX"},
    "zamba": {"attention_hidden_size": 256, "attention_head_dim": 128},
    "zamba2": {"attention_hidden_size": 256, "attention_head_dim": 128},
    "zaya": {"num_experts_per_tok": 1},
}
ROUTERS = re.compile(r"router(?!_norm)|\.gate(\.|$)")  # a check by name of what `accelerate` finds by behaviour
MAX_PARAMETERS = 60_000_000
TOLERANCE = 0.05  # bf16's own rounding costs about 0.01, and a lost scale about 1
TOKENS = torch.arange(3, 15).view(2, 6)


def small_config(config, layers):
    fields = {}
    for field, value in vars(config).items():
        if isinstance(value, transformers.PreTrainedConfig):
            fields[field] = small_config(value, layers)
        elif field in SIZES and (
            type(value) is int
            or (value is None and ("expert" in field or field in ("head_dim", "num_key_value_heads")))
        ):
            fields[field] = layers if SIZES[field] == 2 and "layer" in field else SIZES[field]
        elif field.endswith("token_id") and type(value) is int and value > 255:
            fields[field] = 255
    if "qk_rope_head_dim" in fields and "head_dim" in fields:
        fields["head_dim"] = fields["qk_rope_head_dim"]
    return type(config)(**fields | OWN_NEEDS.get(config.model_type, {}))


def small_model(model_type):
    """Some models need more than two layers to have one of each kind, or their own lists cut to length."""
    default = transformers.AutoConfig.for_model(model_type)
    for layers in 2, 4, 6, getattr(default, "num_hidden_layers", 8):
        try:
            config = small_config(default, layers)
            with torch.device("meta"):
                size = transformers.AutoModelForCausalLM.from_config(copy.deepcopy(config)).num_parameters()
            if size > MAX_PARAMETERS:
                raise ValueError(f"it still has {size:,} parameters")
            torch.manual_seed(0)
            model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()
            for weight in model.requires_grad_(False).parameters():
                if weight.dim() > 1 and weight.is_floating_point():  # so that every layer counts in the logits
                    weight.normal_(std=0.05)
            if not logits(model).isfinite().all():
                raise ValueError("its logits are not finite")
            return model
        except Exception as error:
            fault = error
    raise fault


def logits(model):
    torch.manual_seed(0)
    return model(input_ids=TOKENS.to(model.device), use_cache=False).logits.float()


def error_of(model, expected):
    """The median over tokens, since rounding may tip a router's choice for a few."""
    return ((logits(model) - expected).norm(dim=-1) / expected.norm(dim=-1)).median().item()


@contextlib.contextmanager
def reference_kernels():
    def linear(x, weight, scales, bias, _):
        return torch.nn.functional.linear(x, dequantize_weights(weight, scales).to(x.dtype), bias)

    with (
        mock.patch.dict(os.environ, TRITON_INTERPRET="1"),
        mock.patch.object(takeover, "_INTERPRETED", True),
        mock.patch.object(linears, "quantize_view", lambda *_: None),
        mock.patch.object(linears, "fp8_linear", linear),
        mock.patch.object(experts, "fp8_experts", lambda *tensors: experts_reference(*tensors, rounded=False)),
        mock.patch.object(norms, "layer_norm", lambda x, *rest: norm_reference(True, x, *rest).to(x.dtype)),
        mock.patch.object(norms, "rms_norm", lambda x, w, eps: norm_reference(False, x, w, None, eps).to(x.dtype)),
    ):
        yield


def dequantized_twin(stock, fast):
    weights = fast.state_dict()
    for name in [name for name in weights if name.endswith("_scale_inv")]:
        base = name.removesuffix("_scale_inv")
        weights[base] = dequantize_weights(weights[base], weights.pop(name).float())
    stock.load_state_dict(weights)
    return stock


def load(model, folder, as_fp8):
    """transformers builds fp8 modules if it sees a recent GPU, and dequantises otherwise."""

    def choose(quantizer, *_, **__):
        quantizer.quantization_config.dequantize = not as_fp8

    with mock.patch.object(FineGrainedFP8HfQuantizer, "validate_environment", choose):
        loaded = type(model).from_pretrained(folder)
    if as_fp8:
        accelerate(loaded)
    return loaded


def reloaded_error(model, expected, as_fp8):
    with tempfile.TemporaryDirectory() as folder:
        try:
            model.save_pretrained(folder)
            return error_of(load(model, folder, as_fp8), expected)
        except Exception as error:
            print(f"    {type(error).__name__}: {str(error)[:200]}")
            return float("inf")


def check(stock):
    """The report, and the errors of the model and of its checkpoint that are too large."""
    with reference_kernels():
        report = accelerate(fast := copy.deepcopy(stock), quantize=True)
        expected = logits(twin := dequantized_twin(stock, fast))
        errors = {"accelerated": error_of(fast, expected)}
        errors |= {name: 1.0 for name in report.taken if report.taken[name] == "linear" and ROUTERS.search(name)}
        saved = {"dequantised": reloaded_error(fast, expected, False), "fp8": reloaded_error(fast, expected, True)}
        # A few stock models do not come back from their own checkpoints.
        if all(error < TOLERANCE for error in saved.values()) or reloaded_error(twin, expected, False) < TOLERANCE:
            errors |= saved
        else:
            print("    its checkpoint is not judged, since the stock model's is wrong too")
    return report, {name: error for name, error in errors.items() if not error < TOLERANCE}


def main():
    warnings.simplefilter("ignore")
    transformers.logging.set_verbosity(transformers.logging.CRITICAL)
    transformers.logging.disable_progress_bar()
    logging.basicConfig(stream=sys.stdout, format="    %(message).200s")
    logging.getLogger("tilebook").setLevel(logging.DEBUG)  # shows a trial run that fails
    counts = Counter()
    for model_type in sys.argv[1:] or MODEL_FOR_CAUSAL_LM_MAPPING_NAMES:
        try:
            stock = small_model(model_type)
        except Exception as error:
            verdict, detail = "not built", repr(error)[:200]
        else:
            try:
                report, errors = check(stock)
            except Exception as error:
                report, errors = "", repr(error)[:300]
            verdict, detail = "WRONG" if errors else "right", f"{errors or ''} {report}".strip()
        counts[verdict] += 1
        print(f"{model_type}: {verdict}: {detail}", flush=True)
    print(dict(counts))
    return int("WRONG" in counts)


if __name__ == "__main__":
    sys.exit(main())
