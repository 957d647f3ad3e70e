"""What a rank records of its model is what the planner says of that model's config, in each format."""

import contextlib
import csv
import functools
import os
import re
import shutil
import socket
import subprocess
import time
from pathlib import Path

import httpx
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
from vllm.v1.attention.backends import flash_attn
from vllm.v1.worker.workspace import init_workspace_manager

from tilebook.kernels.gpus import H100
from tilebook.tuner.books.shipped import shipped_for
from tilebook.tuner.ops.experts import EXPERT_OPS
from tilebook.tuner.plans import load_config, plan_model

# Once, and not in each forked test.
get_quantization_config("fp8")
shipped_for(H100)

CPU = torch.device("cpu")
WITH_WEIGHTS = "gemm", "gemm_rowwise", "gemm_bf16", *EXPERT_OPS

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


def packed(format, **weights):
    """Only the routed experts have 4 bits, as in Kimi's checkpoints."""
    group = {"targets": ["Linear"], "weights": {"num_bits": 4, "strategy": "group", "symmetric": True} | weights}
    ignore = ["lm_head", "re:.*self_attn.*", "re:.*shared_experts.*", r"re:.*mlp\.(gate|up|down).*"]
    return {"quant_method": "compressed-tensors", "format": format, "config_groups": {"0": group}, "ignore": ignore}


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
GPT_OSS = MIXTRAL | {"architectures": ["GptOssForCausalLM"], "model_type": "gpt_oss", "num_hidden_layers": 2}
GPT_OSS |= {"intermediate_size": 160, "num_experts_per_tok": 2, "sliding_window": 16}
GEMMA4 = QWEN | {"architectures": ["Gemma4ForCausalLM"], "model_type": "gemma4_text", "num_hidden_layers": 2}
GEMMA4 |= {"layer_types": ["sliding_attention", "full_attention"], "global_head_dim": 256, "sliding_window": 16}
GEMMA4 |= {"enable_moe_block": True, "num_experts": 8, "top_k_experts": 2, "moe_intermediate_size": 96}
GEMMA4 |= {"hidden_size_per_layer_input": 0}
QWEN_NEXT = MOE | {"architectures": ["Qwen3NextForCausalLM"], "model_type": "qwen3_next", "mlp_only_layers": []}
QWEN_NEXT |= {"layer_types": ["linear_attention", "full_attention"], "shared_expert_intermediate_size": 640}
QWEN_NEXT |= {"linear_num_key_heads": 1, "linear_num_value_heads": 3}
GLM = QWEN | {"architectures": ["Glm4MoeForCausalLM"], "model_type": "glm4_moe", "num_hidden_layers": 2}
GLM |= {"first_k_dense_replace": 1, "n_routed_experts": 8, "num_experts_per_tok": 2, "moe_intermediate_size": 128}
GLM |= {"n_group": 2, "topk_group": 1}
GPTQ = {"quant_method": "gptq", "bits": 4, "group_size": 128, "sym": True, "desc_act": False}
CASES = {
    "block": (MOE, BLOCK, 7),
    "block, llama": (LLAMA, BLOCK | {"ignored_layers": QKV}, 5),
    "block, gemma": (GEMMA, BLOCK, 5),
    "block, ignored": (MOE, BLOCK | {"modules_to_not_convert": [*layers("mlp.experts.2.up_proj"), "o_proj", "*"]}, 7),
    "block, beside ModelOpt's fields": (QWEN, mixed({"mlp": "NVFP4"}) | BLOCK | {"ignore": ["*attn*"]}, 5),
    "block, minimax": (QWEN | MINIMAX, BLOCK, 4),
    "block, in fp16": (QWEN | {"dtype": "float16"}, BLOCK, 0),
    "fp8 static": (MOE, FORMATS["fp8"], 7),
    "compressed tensor": (MOE, FORMATS["static"], 7),
    "compressed channel": (MOE, CHANNEL | {"ignore": ["re:.*fc1$", "re:.*out_proj$", "re:.*mlp.gate$"]}, 7),
    "compressed channel, llama": (LLAMA, CHANNEL | {"ignore": ["re:.*down_proj$"]}, 5),
    "compressed channel, mixtral": (MIXTRAL, CHANNEL | {"ignore": ["re:.*mlp.*", "re:.*[qkv]_proj$"]}, 5),
    "compressed block": (MOE, COMPRESSED_BLOCK | {"ignore": ["re:.*experts$", *QKV]}, 7),
    "modelopt": (MOE, MODELOPT | {"ignore": ["*down_proj", "o_proj", "*.gate"]}, 7),
    "modelopt channel": (GEMMA, FORMATS["modelopt channel"], 5),
    "modelopt block": (QWEN, MODELOPT | {"quant_algo": "FP8_PB_WO"}, 5),
    "modelopt mixed": (MOE, mixed({"mlp.experts": "FP8_BLOCK_SCALES", "self_attn.o_proj": "FP8"}), 7),
    "fbgemm": (QWEN, FBGEMM | {"modules_to_not_convert": QKV}, 5),
    "quark static": (MOE, quark("per_tensor", "per_tensor", False, exclude=["re:.*o_proj"]), 7),
    "quark dynamic tensor": (MOE, quark("per_tensor", "per_tensor", True), 2),
    "quark block and channel": (
        MOE,
        quark("per_block", "per_group", True, layer_quant_config={"*attn*": quark_scheme(*["per_channel"] * 2, True)}),
        7,
    ),
    "block, laguna": (
        LAGUNA,
        BLOCK | {"ignored_layers": layers("self_attn.g_proj", "mlp.shared_expert.down_proj")},
        10,
    ),
    "bf16": (MOE, None, 7),
    "bf16, llama": (LLAMA | {"tie_word_embeddings": True}, None, 5),
    "bf16, gemma 4": (GEMMA4, None, 9),
    "block, qwen3-next": (QWEN_NEXT, BLOCK | {"ignored_layers": layers("mlp.gate", "linear_attn.in_proj_ba")}, 11),
    "block, glm": (GLM, BLOCK, 8),
    "mxfp4, gpt-oss": (GPT_OSS, {"quant_method": "mxfp4"}, 5),
    "compressed int4": (GLM, packed("pack-quantized", type="int", group_size=32), 8),
    "compressed mxfp4": (
        MOE,
        packed("mxfp4-pack-quantized", type="float", group_size=32, scale_dtype="torch.uint8"),
        7,
    ),
    "gptq": (MOE, GPTQ | {"dynamic": {"-:.*(attn|_proj|gate)": {}}}, 7),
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
    monkeypatch.setattr(models, "Impl", flash_attn.FlashAttentionImpl)
    monkeypatch.setattr(flash_attn, "get_flash_attn_version", lambda **_: 3)
    monkeypatch.setattr(flash_attn, "flash_attn_supports_sinks", lambda: True, raising=False)
    models.allow_decode_attention(monkeypatch)

    @torch.no_grad()
    def serve(fields, quantization=None, compiled=True):
        options = {"quantization": quantization, "allow_deprecated_quantization": True}  # as fbgemm_fp8 is
        monkeypatch.setattr(models, "ModelConfig", functools.partial(models.ModelConfig, **options))
        mode = (
            {"mode": 3, "backend": "eager", "custom_ops": ["none"]} if compiled else {"mode": 0, "custom_ops": ["all"]}
        )
        config = models.configure(stack, tmp_path, fields, **mode)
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
    """The plug-in goes by widths, so it may also load a norm's quantizing form for a linear that stays in bf16."""
    assert planned - recorded == set()
    extra = recorded - planned
    assert {key for key in extra if not re.search("rmsnorm_quantize|fused_rmsnorm.*quantize=[1-3]", str(key))} == set()


@pytest.mark.parametrize(("model", "quantization", "taken"), CASES.values(), ids=CASES)
def test_the_recorded_layers_are_the_planned_ones(serve, tmp_path, model, quantization, taken):
    _, recorded = serve(model | {"quantization_config": quantization})
    assert sum(op in WITH_WEIGHTS for op, *_ in recorded) == taken
    check_agreement(recorded, planned(tmp_path))


@pytest.mark.parametrize(
    ("model", "method", "format", "taken"), [(MOE, "fp8", "rowwise", 7), (QWEN, "fp8_per_block", "block", 5)]
)
def test_a_model_that_is_quantised_as_it_loads(serve, tmp_path, monkeypatch, model, method, format, taken):
    # vLLM chooses this as it is imported, by whether the GPU has CUTLASS.
    monkeypatch.setattr(Fp8PerTensorOnlineLinearMethod, "activation_quant_key", kFp8DynamicTokenSym, raising=False)
    _, recorded = serve(model | {"quantization_config": None}, quantization=method)
    assert sum(op in WITH_WEIGHTS for op, *_ in recorded) == taken
    check_agreement(recorded, planned(tmp_path, format=format))


def test_a_bound_on_the_inputs_scales_holds_on_our_gemm(serve, asked):
    model, _ = serve(QWEN | {"quantization_config": FBGEMM | {"activation_scale_ub": 0.7}})
    layer, x = model.model.layers[0].mlp.down_proj, torch.rand(3, 384) * torch.tensor([[0.5], [2], [50]])
    with torch.no_grad():
        out, _ = layer(x)
    assert "gemm_rowwise" in {op for op, *_ in asked()}
    expected = x.float().clamp(max=0.7).sum(1, keepdim=True).expand_as(out)  # the weights and their scales are 1
    torch.testing.assert_close(out.float(), expected, rtol=0.02, atol=0)


@pytest.fixture
def service(tmp_path, monkeypatch):
    """A client of a real service, which runs in the checkout's own environment, since vLLM's lacks its libraries."""
    program = Path(__file__).parents[1] / ".venv" / "bin" / "tilebook"
    if not (program.exists() and shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("needs scripts/setup, and Chromium on PATH")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings = {name: value for name, value in os.environ.items() if not name.startswith("TILEBOOK_")}
    settings["TILEBOOK_DB"] = f"sqlite:///{tmp_path}/service.db"
    monkeypatch.setenv("TILEBOOK_URL", url := f"http://127.0.0.1:{port}")
    command = [program, "serve", "--no-worker", "--port", str(port)]
    with subprocess.Popen(command, env=settings) as process, httpx.Client(base_url=url, timeout=60) as client:
        try:
            yield client
        finally:
            process.terminate()


def first_answer(service, path, field):
    for _ in range(1200):
        with contextlib.suppress(httpx.ConnectError):
            if found := service.get(path).json()[field]:
                return found
        time.sleep(0.1)
    raise TimeoutError(path)


def test_a_servers_report_reaches_its_models_page_with_each_layer_once(serve, service, tmp_path):
    first_answer(service, "/healthz", "status")
    serve(GLM | {"quantization_config": BLOCK}, compiled=False)
    [deployment] = first_answer(service, "/v1/deployments", "deployments")
    model = service.get(f"/v1/models/deployment/{deployment['id']}").json()
    counted = [(each["name"], each["op"], each["calls"]) for each in model["layers"] if each["calls"]]
    assert len({name for name, *_ in counted}) == len(counted)
    assert set(counted) >= {
        ("model.layers.*.self_attn.qkv_proj", "gemm", 2),
        ("model.layers.*.self_attn.attn", "decode_attention", 2),
        ("model.layers.*.mlp.experts.routed_experts", "experts", 1),
        ("model.layers.*.mlp.gate", None, 1),  # its weight is in fp32
        ("lm_head", "gemm_bf16", 1),
    }
    browser = ["chromium", "--headless", "--no-sandbox", f"--user-data-dir={tmp_path}/browser", "--dump-dom"]
    address = service.base_url.join(f"/#/models/deployment/{deployment['id']}")
    page = subprocess.run([*browser, "--virtual-time-budget=3000", str(address)], capture_output=True, text=True).stdout
    assert re.search(r"Layers that we take.*lm_head.*Left on the engine's kernels.*mlp\.gate.*fp32", page, re.DOTALL)
