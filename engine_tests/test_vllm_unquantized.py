"""bf16 linears, routers and output heads."""

# ruff: noqa: F811  # the fixtures are imported

import pytest
import torch
import vllm_models as models
from test_vllm import CPU, config  # noqa: F401  # the fixture
from test_vllm_fusion import (  # noqa: F401
    COMPILED,
    EAGER,
    GEMMA,
    LLAMA,
    QWEN,
    assert_all_was_loaded,
    assert_near,
    configure,
    graph_report,
    kernels,
    launched,
    surveyed,
    unfused,
)

# isort: split
from vllm.config.lora import LoRAConfig
from vllm.lora.layers import RowParallelLinearWithLoRA
from vllm.model_executor.layers.fused_moe.router.gate_linear import GateLinear
from vllm.model_executor.layers.linear import QKVParallelLinear, ReplicatedLinear, RowParallelLinear
from vllm.model_executor.model_loader.utils import process_weights_after_loading
from vllm.plugins import load_general_plugins

from tilebook.tuner.ops.gemm.portable import TritonSpace

BF16 = {"quantization_config": None, "num_hidden_layers": 1}


@pytest.fixture(autouse=True)
def ours_wins_up_to_64_rows(monkeypatch):
    """The Triton kernel, which is the one that runs here, is never expected to beat cuBLAS."""
    monkeypatch.setattr(TritonSpace, "expects_loss", lambda _, problem: problem.m > 64)


def load(config, **layers):
    load_general_plugins()
    model = torch.nn.ModuleDict(layers)
    for weight in model.parameters():
        weight.normal_()
    process_weights_after_loading(model, config.model_config, CPU)
    return model


def gemms(launched):
    """How many of ours have run. It empties the list."""
    count = sum("gemm_bf16" in build.kernel for build in launched)
    launched.clear()
    return count


def assert_linear(out, x, layer):
    assert out.shape == (*x.shape[:-1], len(layer.weight))
    assert_near([out], [x.float() @ layer.weight.float().T + (0 if layer.bias is None else layer.bias)], 0.01)


def test_each_batch_goes_to_the_faster_kernel_and_follows_a_reload(config, said, launched):
    layer = load(config, qkv=QKVParallelLinear(264, 24, 2, 1, bias=True)).qkv
    assert "runs 1 linear layer on" in said[0]
    wide = torch.randn(5, 600)
    cases = [(wide[:, 8:272], 1), (torch.randn(2, 3, 264), 1), (wide[:0, :264], 0)]
    cases += [(wide[:, 1:265], 0), (torch.randn(65, 264), 0), (torch.randn(513, 264), 0)]
    for x, ours in cases:
        out = layer(x)[0]
        assert (gemms(launched), out.shape[:-1]) == (ours, x.shape[:-1])
        if x.numel():
            assert_linear(out, x, layer)
    layer.weight.data = torch.randn_like(layer.weight)
    layer.quant_method.process_weights_after_loading(layer)
    assert_linear(layer(x := cases[0][0])[0], x, layer)
    assert gemms(launched) == 1


@pytest.mark.parametrize(("dtype", "bias"), [(torch.float32, False), (None, False), (torch.float32, True)])
def test_a_router_gives_the_type_that_it_did(config, launched, monkeypatch, dtype, bias):
    monkeypatch.setattr("vllm.model_executor.kernels.linear.cute_dsl.ll_bf16.is_available", lambda: False)
    gate = GateLinear(256, 61, bias=bias, out_dtype=dtype)
    gate.allow_ll_bf16_gemm = gate.allow_cublas_router_gemm  # as where the CuTe DSL is installed
    load(config, gate=gate)
    out = gate(x := torch.randn(3, 256))[0]
    assert (gemms(launched), out.dtype) == (1, dtype or torch.bfloat16)
    assert_linear(out, x, gate)
    assert torch.equal(out, out.bfloat16().to(out.dtype)) == (bias or not dtype)  # only then does vLLM round them


def test_deepseeks_subclasses_are_taken(config, launched):
    from vllm.model_executor.models.deepseek_v2 import DeepSeekV2FusedQkvAProjLinear
    from vllm.models.deepseek_v4.compressor import DeepseekV4CompressorKVScoreLinear

    latent, compressor = (
        DeepSeekV2FusedQkvAProjLinear(256, [8, 16]),
        DeepseekV4CompressorKVScoreLinear(256, [8, 8], False),
    )
    load(config, latent=latent, compressor=compressor)
    assert_linear(latent(x := torch.randn(3, 256))[0], x, latent)
    assert_linear(out := compressor(x), x, compressor)
    assert (gemms(launched), out.dtype) == (2, torch.float32)


@pytest.mark.parametrize("compiled", [False, True])
def test_vllm_keeps_the_batches_that_its_latent_kernel_takes(config, launched, monkeypatch, compiled):
    from vllm.model_executor.models.deepseek_v2 import DeepSeekV2FusedQkvAProjLinear

    monkeypatch.setattr("vllm._custom_ops.dsv3_fused_a_gemm", lambda out, x, weight: torch.mm(x, weight, out=out))
    latent = DeepSeekV2FusedQkvAProjLinear(256, [8, 16])
    latent._use_min_latency_gemm = True  # as at DeepSeek-V3's sizes
    load(config, latent=latent)
    run = torch.compile(latent, backend="eager", dynamic=True, fullgraph=True) if compiled else latent
    for tokens, ours in (16, 0), (17, 1):
        assert_linear(run(x := torch.randn(tokens, 256))[0], x, latent)
        assert gemms(launched) == ours


def test_lora_adds_to_our_result(config, launched):
    base = load(config, layer=RowParallelLinear(256, 64, bias=False)).layer
    lora = RowParallelLinearWithLoRA(base)
    lora.create_lora_weights(1, LoRAConfig(max_lora_rank=8, lora_dtype=torch.bfloat16))
    lora.set_mapping(type("Punica", (), {"add_lora_linear": staticmethod(lambda out, *_, **__: out.mul_(2))}))
    assert_linear(lora(x := torch.randn(3, 256))[0] / 2, x, base)
    assert gemms(launched) == 1


class Scaled(ReplicatedLinear):
    def forward(self, x):
        return super().forward(2 * x)


def test_the_others_are_left_with_their_reasons(config, monkeypatch):
    layers = {"odd": ReplicatedLinear(260, 8), "fp32": ReplicatedLinear(256, 8, params_dtype=torch.float32)}
    layers |= {
        name: ReplicatedLinear(256, 8) for name in ("visual", "flashinfer", "conv", "merged", "skinny", "host", "plain")
    }
    layers["host"].weight._vllm_is_uva_offloaded = True
    layers["skinny"].use_skinny_gemm = True
    layers["merged"].quant_method.process_weights_after_loading = lambda layer: delattr(layer, "weight")
    layers["conv"].weight.data = layers["conv"].weight.data[:, None]
    layers["flashinfer"].quant_method._gemm_impl = print
    monkeypatch.setattr(torch.nn.ModuleDict, "_tower_model_names", ("visual",), raising=False)
    model = load(config, own=Scaled(256, 8), **layers)
    report = surveyed(model).reports["linears"]
    assert list(report.taken) == ["plain"]
    causes = {"odd": "k = 260", "fp32": "fp32", "visual": "encoder", "flashinfer": "--linear-backend"}
    causes |= {
        "conv": "itself",
        "merged": "itself",
        "skinny": "small-batch kernel",
        "own": "Scaled has a forward of its own",
    }
    causes |= {"host": "host memory"}
    assert [name for name, cause in causes.items() if cause not in report.left[name]] == []
    monkeypatch.setenv("VLLM_BATCH_INVARIANT", "1")
    assert "batch-invariant" in surveyed(model).reports["linears"].left["plain"]


@pytest.mark.parametrize(("family", "tied"), [(LLAMA, False), (GEMMA, True)], ids=["llama", "gemma"])
def test_a_compiled_model_and_its_head_run_on_our_gemm(configure, launched, family, tied):
    config = configure(family | BF16 | {"tie_word_embeddings": tied}, **COMPILED)
    model = models.load(config)
    for layer in model.modules():
        if hasattr(layer, "output_size"):
            layer.weight.data /= 2 * layer.weight.shape[1] ** 0.5
    assert len(surveyed(model).reports["linears"].taken) == 5
    models.run(config, model, 6, cached=False)
    launched.clear()
    with torch.inference_mode():
        ours = model.compute_logits(models.run(config, model, 5)[0].bfloat16())
    assert kernels(list(launched)) == ("norm rope norm norm gate norm norm" if tied else "norm rope norm gate norm")
    assert graph_report().endswith("left: 0")
    assert_all_was_loaded(model)
    assert gemms(launched) == 5
    with pytest.MonkeyPatch.context() as patch, torch.inference_mode():
        patch.setattr("tilebook.client.runtime.picker.prefers_alternative", lambda *_: True)
        theirs = model.compute_logits(models.run(config, model, 5, skip_compiled=True)[0].bfloat16())
    assert gemms(launched) == 0
    assert_near([ours], [theirs], 0.03)


def test_without_a_graph_our_norms_and_gate_run_between_the_gemms(configure, launched):
    config = configure(QWEN | BF16, **EAGER)
    model, _, attach = unfused(config)
    expected = models.run(config, model, 5)
    assert not attach().left
    launched.clear()
    assert_near(models.run(config, model, 5), expected)
    assert kernels(launched) == "norm norm norm norm gate norm"
    assert_all_was_loaded(model)
