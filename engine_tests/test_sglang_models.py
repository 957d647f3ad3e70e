"""The plug-in in SGLang's own models, and its expert layer beside SGLang's."""

import copy
import csv
import sys
from unittest import mock

import pytest
import torch
from sglang.srt import distributed
from sglang.srt.layers import deep_gemm_wrapper
from sglang.srt.layers.layernorm import GemmaRMSNorm, RMSNorm
from sglang.srt.layers.linear import LinearBase
from sglang.srt.layers.moe.moe_runner.triton import fused_experts_none_to_triton
from sglang.srt.layers.moe.moe_runner.triton_utils import fused_moe
from sglang.srt.layers.moe.token_dispatcher.standard import StandardDispatchOutput
from sglang.srt.layers.moe.topk import StandardTopKOutput
from sglang.srt.layers.moe.utils import MoeRunnerBackend
from sglang.srt.layers.quantization.fp8 import Fp8Config
from sglang.srt.models.qwen3 import Qwen3ForCausalLM
from sglang.srt.models.qwen3_moe import Qwen3MoeForCausalLM
from sglang.srt.runtime_context import get_context, get_flags, get_parallel
from test_sglang import deep_gemm, linear, no_checkpoint, start, triton_experts  # noqa: F401  # two are fixtures
from transformers import AutoConfig

from tilebook.cli.live.weights import seed_weights
from tilebook.client.runtime import session
from tilebook.kernels.rows.quantize_reference import dequantize_weights
from tilebook.tuner.plans.plan import plan_model

QWEN = {
    "model_type": "qwen3_moe",
    "num_hidden_layers": 1,
    "vocab_size": 128,
    "hidden_size": 256,
    "head_dim": 128,
    "num_attention_heads": 3,
    "num_key_value_heads": 1,
    "num_experts": 4,
    "num_experts_per_tok": 2,
    "moe_intermediate_size": 384,
    "intermediate_size": 512,
    "quantization_config": {"quant_method": "fp8", "activation_scheme": "dynamic", "weight_block_size": [128, 128]},
}
DENSE = {name: value for name, value in QWEN.items() if "expert" not in name and "moe" not in name}
DENSE["model_type"] = "qwen3"


@pytest.fixture(autouse=True)
def one_rank(monkeypatch, tmp_path):
    for name in "sgl_kernel", "vllm", "vllm._custom_ops":  # RoPE imports its kernels as it is built
        monkeypatch.setitem(sys.modules, name, mock.MagicMock())
    torch.set_default_dtype(torch.bfloat16)
    groups = "tp", "pp", "attn_tp", "attn_dp", "attn_cp", "moe_ep", "moe_tp", "moe_dp"
    with get_context().override_server_args(), get_parallel().override(**{f"{each}_rank": 0 for each in groups}):
        distributed.init_distributed_environment(1, 0, f"file://{tmp_path}/store", local_rank=0, backend="gloo")
        distributed.initialize_model_parallel()
        with torch.no_grad():
            yield


def start_model(config):
    def build():
        kind = Qwen3ForCausalLM if config is DENSE else Qwen3MoeForCausalLM
        model = kind(AutoConfig.for_model(**config), quant_config=Fp8Config.from_config(config["quantization_config"]))
        seed_weights(model)
        for layer in (each for each in model.modules() if isinstance(each, LinearBase)):
            layer.quant_method.process_weights_after_loading(layer)
        return model

    return start(model=build).model.model


def asked_ops():
    return sorted({choice.problem.op for choice in session.active.choices.values()})


def product(x, layer):
    return x.float() @ dequantize_weights(layer.weight, layer.weight_scale_inv).T


def assert_close(out, right, tolerance):
    assert out.dtype == torch.bfloat16
    assert (out.float() - right.float()).norm() < tolerance * right.float().norm()


@pytest.mark.parametrize("runner", [None, MoeRunnerBackend.DEEP_GEMM, MoeRunnerBackend.AUTO])
def test_a_plan_names_what_a_model_asks_for(monkeypatch, tmp_path, runner):
    monkeypatch.setenv("TILEBOOK_RECORD", "shapes.csv")
    get_flags().moe.runner_backend = runner
    start_model(config := QWEN if runner else DENSE)

    plan = plan_model(config, engine="sglang")
    shapes = plan.shapes([16])
    if runner and runner.is_deep_gemm():  # a plan assumes the default runner
        shapes = [each for each in shapes if each.groups == 1]
    rows = csv.DictReader((tmp_path / "shapes.csv").read_text().splitlines())
    assert {(r["op"], int(r["n"]), int(r["k"] or 0), int(r["groups"]), r["variant"], r["timing"]) for r in rows} == {
        (each.op, each.n, each.k, each.groups, each.variant, timing.replace("chained", ""))
        for each in shapes
        for timing in plan.timings(each.op)
    }


def test_a_norm_and_a_gate_quantize_for_the_linears_of_a_known_mlp(said):
    layer = start_model(DENSE).layers[0]
    norm, mlp, (x, residual) = layer.post_attention_layernorm, layer.mlp, torch.randn(2, 3, 256)
    normed, summed = norm.forward_native(x, residual)
    right = product(mlp.act_fn.forward_native(product(normed, mlp.gate_up_proj)), mlp.down_proj)
    ours, our_sum = norm(x, residual, None)
    assert_close(our_sum, summed, 0.01)
    assert_close(mlp(ours), right, 0.2)  # the interpreter misrounds fp8, twice
    assert asked_ops() == ["fused_rmsnorm", "gate", "gemm"]
    assert "runs 4 linear layers, 1 activation, 3 norms on" in said[-1]


@pytest.mark.parametrize("replaced", [None, "gate_up_proj", "down_proj"])
def test_an_mlp_runs_the_gated_gemm_unless_a_linear_was_replaced(monkeypatch, replaced):
    mlp, x = start_model(DENSE).layers[0].mlp, torch.randn(3, 256)
    right = product(mlp.act_fn.forward_native(product(x, mlp.gate_up_proj)), mlp.down_proj)
    monkeypatch.setattr("tilebook.client.engines.sglang.gated.fuses_swiglu", lambda *_: True)  # as a book may say
    # SGLang has its op for quantised inputs only on CUDA.
    op = "sglang.kernels.ops.gemm.fp8_kernel.deep_gemm_fp8_fp8_bf16_nt"
    monkeypatch.setattr(op, lambda *tensors: deep_gemm_wrapper.gemm_nt_f8f8bf16(tensors[:2], tensors[2:4], tensors[4]))
    if replaced:
        setattr(mlp, replaced, copy.copy(getattr(mlp, replaced)))
    assert_close(mlp(x), right, 0.2)
    assert ("gate" in asked_ops()) == bool(replaced)


def test_a_linear_quantizes_for_itself_once_other_code_runs_in_between():
    def negate(_, inputs):
        inputs[0].neg_()

    layer = start_model(DENSE).layers[0]
    layer.mlp.gate_up_proj.register_forward_pre_hook(negate)
    normed = layer.post_attention_layernorm(torch.randn(3, 256))
    right = -product(normed, layer.mlp.gate_up_proj)
    assert_close(layer.mlp.gate_up_proj(normed)[0], right, 0.12)


def norm_of(kind=RMSNorm, width=256, **options):
    layer = kind(width, **options).requires_grad_(False)
    layer.weight.normal_(std=0.5)
    return layer


def test_norms_are_taken_by_what_they_compute(said):
    model = start(
        linear=linear,
        plain=norm_of,
        gemma=lambda: norm_of(GemmaRMSNorm),
        partial=lambda: norm_of(var_hidden_size=128),
        wide_sum=lambda: norm_of(fp32_residual=True),
        chosen=lambda: norm_of(force_native=True),
        head=lambda: norm_of(width=128),
    )
    x, residual, more = torch.randn(3, 2, 256)
    for norm in model.plain, model.gemma:
        assert_close(norm(x), norm.forward_native(x), 0.01)
        assert_close(norm(x, residual)[0], norm.forward_native(x, residual)[0], 0.01)
        assert_close(norm(x, residual, post_residual_addition=more)[1], x + residual + more, 0.01)
    assert asked_ops() == ["add_rmsnorm", "fused_rmsnorm", "rmsnorm"]
    assert "runs 1 linear layer, 2 norms on" in said[0]
    assert "3 (2 x its options are not a plain RMSNorm's; 1 x the model has chosen its kernel)" in said[0]


@pytest.mark.parametrize(
    ("name", "value"), [("TILEBOOK_SKIP", "fusion"), ("SGLANG_ENABLE_DETERMINISTIC_INFERENCE", "1")]
)
def test_norms_stay_with_sglang_if_skipped_or_deterministic(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    start(linear=linear, norm=norm_of).norm(torch.randn(2, 256))
    assert not asked_ops()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"gemm1_clamp_limit": 0.5},
        {"gemm1_alpha": 1.702, "gemm1_clamp_limit": 0.5, "gate_up_interleaved": False},
        {"activation": "situ", "gemm1_clamp_limit": 0.5},
        {"activation": "gelu"},
        {"activation": "relu2", "is_gated": False},
    ],
    ids=str,
)
def test_bf16_experts_with_biases_give_what_sglangs_own_give(options):
    rows = 64 * (1 + options.get("is_gated", True))
    weights = torch.randn(4, rows, 256) / 8, None, torch.randn(4, 256, 64) / 8, None
    biases = {"b13": torch.randn(4, rows), "b2": torch.randn(4, 256) / 4}
    layer = start(moe=lambda: triton_experts(weights, biases, num_experts=4, inplace=False, **options)).moe
    assert layer.tilebook_shape
    x, chosen = (
        torch.randn(3, 256),
        StandardTopKOutput(torch.rand(3, 2).float(), torch.tensor([[0, 3], [1, 2], [2, 0]]).int(), None),
    )
    info = layer.quant_method.get_triton_quant_info(None)
    ours = layer.runner.run(StandardDispatchOutput(x, None, chosen), info).hidden_states
    assert_close(ours, theirs(x, chosen, info, layer.runner.config), 0.02)


def theirs(x, chosen, info, config):
    """SGLang's own steps, with torch in the place of its GEMM kernel."""

    def gemm(a, b, bias, out, _a, _b, _zero, shares, ids, _sorted, _experts, _count, weighted, top_k, *_, **__):
        rows = torch.einsum("rk,rnk->rn", a.repeat_interleave(top_k, 0).float(), b[ids.flatten()].float())
        out.copy_(((rows + bias[ids.flatten()]) * (shares.view(-1, 1) if weighted else 1)).view(out.shape))

    kernels = {
        "outplace_fused_experts": lambda *a, **k: fused_moe.fused_experts_impl(*a[:7], False, *a[7:], **k),
        "_prepare_fused_moe_run": lambda *_, **__: ({"BLOCK_SIZE_M": 16}, None, False, False, None, None, None),
        "invoke_fused_moe_kernel": gemm,
        "moe_sum_reduce_triton": lambda rows, out, _: out.copy_(rows.sum(1)),
    }
    with mock.patch.multiple(fused_moe, **kernels), torch.compiler.set_stance("force_eager"):
        return fused_experts_none_to_triton(StandardDispatchOutput(x, None, chosen), info, config).hidden_states


@pytest.mark.parametrize("channels", [False, True])
def test_row_wise_fp8_experts_are_ours(channels):
    gate_up, down = (torch.randn(4, 256, k).to(torch.float8_e4m3fn) for k in (256, 128))
    scales = (torch.rand(2, 4, 256, 1) if channels else torch.rand(2, 4)).float() / 16 + 0.02
    given = {"use_fp8_w8a8": True, "per_channel_quant": channels}
    layer = start(moe=lambda: triton_experts((gate_up, scales[0], down, scales[1]), given, inplace=False)).moe
    x, chosen = torch.randn(1, 256), StandardTopKOutput(torch.ones(1, 2).float(), torch.tensor([[2, -1]]).int(), None)
    ours = layer.runner.run(StandardDispatchOutput(x, None, chosen), layer.quant_method.get_triton_quant_info(None))
    gate, up = (x.float() @ (gate_up[2].float() * scales[0, 2]).T).chunk(2, dim=1)
    assert_close(ours.hidden_states, (torch.nn.functional.silu(gate) * up) @ (down[2].float() * scales[1, 2]).T, 0.2)
    assert asked_ops() == ["experts_rowwise"]
