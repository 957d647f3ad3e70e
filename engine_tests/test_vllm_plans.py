"""What a rank records of its model is what the planner says of that model's config, in each format."""

import contextlib
import csv
import functools

import pytest
import torch
import vllm_models as models
from vllm_formats import FORMATS, compressed_tensors, cutlass  # noqa: F401  # the fixture
from vllm_platform import NEED_A_GPU, H100OnCpu

# isort: split
from vllm.model_executor.layers.quantization import get_quantization_config
from vllm.model_executor.layers.quantization.online.fp8 import Fp8PerTensorOnlineLinearMethod
from vllm.model_executor.layers.quantization.utils.quant_utils import kFp8DynamicTokenSym
from vllm.model_executor.model_loader.utils import initialize_model, process_weights_after_loading
from vllm.model_executor.models import mixtral, qwen3_moe  # noqa: F401
from vllm.v1.worker.workspace import init_workspace_manager

from tilebook.kernels.gpus import H100
from tilebook.tuner.books.shipped import shipped_for
from tilebook.tuner.plans import load_config, plan_model

# Once, and not in each forked test.
get_quantization_config("fp8")
shipped_for(H100)

CPU = torch.device("cpu")
GEMMS = "gemm", "gemm_rowwise", "experts"

# A record has no names, so no two weights of a model have one shape.
QWEN = {"architectures": ["Qwen3ForCausalLM"], "model_type": "qwen3", "head_dim": 128, "num_hidden_layers": 1}
LLAMA = QWEN | {"architectures": ["LlamaForCausalLM"], "model_type": "llama"}  # vLLM takes this from transformers
GEMMA = QWEN | {"architectures": ["Gemma3ForCausalLM"], "model_type": "gemma3_text", "query_pre_attn_scalar": 64}
MOE = QWEN | {"architectures": ["Qwen3MoeForCausalLM"], "model_type": "qwen3_moe", "num_hidden_layers": 2}
MOE |= {"mlp_only_layers": [0], "num_experts": 8, "num_experts_per_tok": 2, "moe_intermediate_size": 128}
MIXTRAL = QWEN | {"architectures": ["MixtralForCausalLM"], "model_type": "mixtral", "num_local_experts": 4}
LAGUNA = MOE | {"architectures": ["LagunaForCausalLM"], "model_type": "laguna", "shared_expert_intermediate_size": 640}


def layers(*names):
    return [f"model.layers.{layer}.{name}" for layer in (0, 1) for name in names]


def mixed(algorithms):
    listed = {name: {"quant_algo": algorithm} for each, algorithm in algorithms.items() for name in layers(each)}
    return {"quant_method": "modelopt", "quant_algo": "MIXED_PRECISION", "quantized_layers": listed}


def quark_scheme(weights, inputs, dynamic):
    fp8 = {"dtype": "fp8_e4m3", "symmetric": True}
    return {
        "weight": fp8 | {"qscheme": weights, "is_dynamic": False, "block_size": [128, 128]},
        "input_tensors": fp8 | {"qscheme": inputs, "is_dynamic": dynamic, "group_size": 128},
    }


def quark(*scheme, **fields):
    rest = {"exclude": ["lm_head"], "export": {"kv_cache_group": []}, "layer_type_quant_config": {}}
    return {"quant_method": "quark", "global_quant_config": quark_scheme(*scheme)} | rest | fields


BLOCK = models.SIZES["quantization_config"]
CHANNEL, MODELOPT = FORMATS["channel"], FORMATS["modelopt"]
COMPRESSED_BLOCK = compressed_tensors("block", {"strategy": "group", "group_size": 128, "dynamic": True})
COMPRESSED_BLOCK["config_groups"]["group_0"]["weights"]["block_structure"] = [128, 128]
FBGEMM = {"quant_method": "fbgemm_fp8", "activation_scale_ub": 1200.0, "modules_to_not_convert": []}
QKV = layers("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj")

# Each has the number of weight shapes that we take, so that two empty sides cannot pass for agreement.
# Its query's norm spans all heads, and so is wider than the residual stream.
MINIMAX = {"architectures": ["MiniMaxM2ForCausalLM"], "model_type": "minimax_m2", "intermediate_size": 128}
MINIMAX |= {"num_local_experts": 8, "num_experts_per_tok": 2, "rotary_dim": 64}
MINIMAX |= {"use_routing_bias": True, "scoring_func": "sigmoid"}
CASES = {
    "block": (MOE, BLOCK, 6),
    "block, llama": (LLAMA, BLOCK | {"ignored_layers": QKV}, 3),
    "block, gemma": (GEMMA, BLOCK, 4),
    "block, ignored": (MOE, BLOCK | {"modules_to_not_convert": [*layers("mlp.experts.2.up_proj"), "o_proj", "*"]}, 5),
    "block, beside ModelOpt's fields": (QWEN, mixed({"mlp": "NVFP4"}) | BLOCK | {"ignore": ["*attn*"]}, 4),
    "block, minimax": (QWEN | MINIMAX, BLOCK, 3),
    "block, in fp16": (QWEN | {"dtype": "float16"}, BLOCK, 0),
    "fp8 static": (MOE, FORMATS["fp8"], 6),
    "fp8 dynamic": (MOE, FORMATS["fp8 dynamic"], 6),
    "compressed tensor": (MOE, FORMATS["static"], 6),
    "compressed channel": (MOE, CHANNEL | {"ignore": ["re:.*fc1$", "re:.*out_proj$", "re:.*mlp.gate$"]}, 5),
    "compressed channel, llama": (LLAMA, CHANNEL | {"ignore": ["re:.*down_proj$"]}, 3),
    "compressed channel, mixtral": (MIXTRAL, CHANNEL | {"ignore": ["re:.*mlp.*", "re:.*[qkv]_proj$"]}, 2),
    "compressed block": (MOE, COMPRESSED_BLOCK | {"ignore": ["re:.*experts$", *QKV]}, 5),
    "modelopt": (MOE, MODELOPT | {"ignore": ["*down_proj", "o_proj", "*.gate"]}, 3),
    "modelopt channel": (GEMMA, FORMATS["modelopt channel"], 4),
    "modelopt block": (QWEN, MODELOPT | {"quant_algo": "FP8_PB_WO"}, 4),
    "modelopt mixed": (MOE, mixed({"mlp.experts": "FP8_BLOCK_SCALES", "self_attn.o_proj": "FP8"}), 2),
    "modelopt mixed, block scales": (MOE, mixed({"mlp.experts": "FP8", "self_attn.o_proj": "FP8_BLOCK_SCALES"}), 1),
    "fbgemm": (QWEN, FBGEMM | {"modules_to_not_convert": QKV}, 3),
    "quark static": (MOE, quark("per_tensor", "per_tensor", False, exclude=["re:.*o_proj"]), 5),
    "quark dynamic tensor": (MOE, quark("per_tensor", "per_tensor", True), 1),
    "quark block and channel": (
        MOE,
        quark("per_block", "per_group", True, layer_quant_config={"*attn*": quark_scheme(*["per_channel"] * 2, True)}),
        6,
    ),
    "block, laguna": (LAGUNA, BLOCK | {"ignored_layers": layers("self_attn.g_proj", "mlp.shared_expert.down_proj")}, 6),
    "bf16": (MOE, None, 0),
}


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Builds a model as a compiled server does, with ones for its weights. Gives it, and the recorded keys."""
    monkeypatch.setenv("VLLM_CACHE_ROOT", str(tmp_path))
    monkeypatch.setenv("TILEBOOK_RECORD", str(record := tmp_path / "record.csv"))
    monkeypatch.setenv("VLLM_DISABLED_KERNELS", NEED_A_GPU)
    monkeypatch.setenv("VLLM_DISABLE_SHARED_EXPERTS_STREAM", "1")
    monkeypatch.setattr(H100OnCpu, "supports_fp8", classmethod(lambda _: True))
    monkeypatch.setattr(torch.accelerator, "empty_cache", lambda: None)

    @torch.no_grad()
    def serve(fields, quantization=None):
        options = {"quantization": quantization, "allow_deprecated_quantization": True}  # as fbgemm_fp8 is
        monkeypatch.setattr(models, "ModelConfig", functools.partial(models.ModelConfig, **options))
        config = models.configure(stack, tmp_path, fields, mode=3, backend="eager", custom_ops=["none"])
        torch.set_default_dtype(config.model_config.dtype)
        init_workspace_manager(CPU)
        model = initialize_model(config)
        for name, weight in model.named_parameters():
            if not name.endswith("input_scale_ub"):  # which is from the config
                weight.fill_(1)
        process_weights_after_loading(model, config.model_config, CPU)
        rows = csv.DictReader(record.read_text().splitlines())
        return model, {
            (row["op"], int(row["n"]), int(row["k"] or 0), int(row["groups"]), row["variant"]) for row in rows
        }

    with contextlib.ExitStack() as stack:
        yield serve


def planned(folder, **options):
    plan = plan_model(load_config(str(folder)), **options)
    return {(layer.op, layer.n, layer.k, layer.groups, layer.variant) for layer in plan.layers}


def check_agreement(recorded, planned):
    """The plug-in goes by widths, so it may also load a norm's quantising form for a linear that stays in bf16."""
    assert planned - recorded == set()
    assert {op for op, *_ in recorded - planned} <= {"rmsnorm_quantize", "fused_rmsnorm", "gate", "rope"}


@pytest.mark.parametrize(("model", "quantization", "taken"), CASES.values(), ids=CASES)
def test_the_recorded_layers_are_the_planned_ones(serve, tmp_path, model, quantization, taken):
    _, recorded = serve(model | {"quantization_config": quantization})
    assert sum(op in GEMMS for op, *_ in recorded) == taken
    check_agreement(recorded, planned(tmp_path))


@pytest.mark.parametrize(
    ("model", "method", "format", "taken"), [(MOE, "fp8", "rowwise", 6), (QWEN, "fp8_per_block", "block", 4)]
)
def test_a_model_that_is_quantised_as_it_loads(serve, tmp_path, monkeypatch, model, method, format, taken):
    # vLLM chooses this as it is imported, by whether the GPU has CUTLASS.
    monkeypatch.setattr(Fp8PerTensorOnlineLinearMethod, "activation_quant_key", kFp8DynamicTokenSym, raising=False)
    _, recorded = serve(model | {"quantization_config": None}, quantization=method)
    assert sum(op in GEMMS for op, *_ in recorded) == taken
    check_agreement(recorded, planned(tmp_path, format=format))


def test_a_bound_on_the_inputs_scales_holds_on_our_gemm(serve, asked):
    model, _ = serve(QWEN | {"quantization_config": FBGEMM | {"activation_scale_ub": 0.7}})
    layer, x = model.model.layers[0].mlp.down_proj, torch.rand(3, 384) * torch.tensor([[0.5], [2], [50]])
    with torch.no_grad():
        out, _ = layer(x)
    assert "gemm_rowwise" in {op for op, *_ in asked()}
    expected = x.float().clamp(max=0.7).sum(1, keepdim=True).expand_as(out)  # the weights and their scales are 1
    torch.testing.assert_close(out.float(), expected, rtol=0.02, atol=0)
