"""The plug-in inside the real SGLang. Its DeepGEMM needs a GPU, so a recorder of calls stands in for that."""

import json
import types
from unittest import mock

import pytest
import sglang
import torch
import typer
from sglang.kernels.ops.quantization.fp8_kernel import create_per_token_group_quant_fp8_output_scale
from sglang.srt.layers import deep_gemm_wrapper
from sglang.srt.layers.deep_gemm_wrapper import compile_utils, entrypoint
from sglang.srt.layers.linear import ReplicatedLinear
from sglang.srt.layers.moe.moe_runner import MoeRunner, MoeRunnerConfig
from sglang.srt.layers.moe.moe_runner.triton import TritonMoeQuantInfo, fused_experts_none_to_triton
from sglang.srt.layers.moe.token_dispatcher.standard import StandardDispatchOutput
from sglang.srt.layers.moe.topk import StandardTopKOutput
from sglang.srt.layers.moe.utils import MoeRunnerBackend
from sglang.srt.layers.quantization import fp8_utils
from sglang.srt.layers.quantization.fp8 import Fp8Config
from sglang.srt.model_executor.model_runner import ModelRunner
from sglang.srt.plugins import load_plugins
from sglang.srt.runtime_context import get_context

from tilebook.cli.commands.doctor import doctor
from tilebook.client.engines.plugin import NotAtWorkError
from tilebook.client.runtime import picker, session
from tilebook.kernels.experts.reference import experts_reference
from tilebook.kernels.rows.quantize_reference import quantize_reference
from tilebook.tuner.ops.experts.layers import random_layer
from tilebook.tuner.ops.gemm.workload import random_weights

MOVES = {
    "linears": "sglang.srt.layers.deep_gemm_wrapper.entrypoint.gemm_nt_f8f8bf16",
    "experts": "sglang.srt.layers.moe.moe_runner.base.FusedOpPool._fused_funcs",
    "fusion": "sglang.srt.layers.activation.GeluAndMul",
}


@pytest.fixture(autouse=True)
def deep_gemm(monkeypatch):
    """Makes SGLang choose as it does on an H100."""
    library = mock.Mock(**{"get_num_sms.return_value": 132})
    for module in entrypoint, compile_utils:
        monkeypatch.setattr(module, "deep_gemm", library, raising=False)
    for module in entrypoint, deep_gemm_wrapper:
        monkeypatch.setattr(module, "ENABLE_JIT_DEEPGEMM", True)
    monkeypatch.setattr(compile_utils, "deep_gemm_execution_hook", mock.MagicMock())
    monkeypatch.setattr(entrypoint, "_ensure_cuda", lambda pair: pair)
    return library


@pytest.fixture(autouse=True)
def no_checkpoint(monkeypatch):
    def load_model(self):
        self.model = torch.nn.ModuleDict({name: make() for name, make in self.layers.items()})

    monkeypatch.setattr(ModelRunner, "load_model", load_model)


def start(is_draft=False, **layers):
    """Loads the plug-ins, and then a model of these layers. Only the reading of a checkpoint is replaced."""
    load_plugins()
    runner = object.__new__(ModelRunner)
    runner.layers, runner.is_draft_worker = layers, is_draft
    runner.server_args = types.SimpleNamespace(served_model_name=None, model_path="model")
    runner.load_model()
    return runner.model


def diagnosis(capsys):
    capsys.readouterr()
    with pytest.raises(typer.Exit) as ended:
        doctor(as_json=True)
    return ended.value.exit_code, json.loads(capsys.readouterr().out)["engines"]["sglang"]["parts"]


def linear(n=576, k=256, block=128, **options):
    config = Fp8Config(is_checkpoint_fp8_serialized=True, weight_block_size=[block, block], **options)
    layer = ReplicatedLinear(k, n, bias=True, params_dtype=torch.bfloat16, quant_config=config).requires_grad_(False)
    if block == 128:
        layer.weight.data, layer.weight_scale_inv.data = random_weights(n, k, "cpu")
    layer.bias.normal_(std=10)
    layer.quant_method.process_weights_after_loading(layer)
    return layer


def stacked_weights():
    return tuple(map(torch.stack, zip(*(random_weights(128, 256, "cpu") for _ in range(2)), strict=True)))


def activations(*shape, column_major=True):
    """With scales in the layouts that SGLang's quantiser allocates."""
    values, scales = quantize_reference(torch.randn(*shape, 256))
    layout = create_per_token_group_quant_fp8_output_scale(values.shape, "cpu", 128, column_major, column_major, False)
    return values, layout.copy_(scales)


def empty(*shape):
    return torch.full(shape, torch.nan, dtype=torch.bfloat16)


def test_a_linear_runs_behind_our_quantiser(deep_gemm, asked, check_product):
    layer, x = start(layer=linear).layer, torch.randn(2, 3, 256).bfloat16()
    check_product(layer(x)[0], x, layer.weight, layer.weight_scale_inv, layer.bias)
    assert asked() == {("quantize", "chained", 132), ("gemm", "chained", 132)}
    assert not deep_gemm.method_calls
    # SGLang tests this identity to decide on fusions and on weight layouts.
    assert layer.quant_method.w8a8_block_fp8_linear is fp8_utils.deepgemm_w8a8_block_fp8_linear_with_fallback


def test_a_linear_fills_the_callers_output(check_product):
    layer, x, out = start(layer=linear).layer, torch.randn(3, 256).bfloat16(), empty(3, 576)
    assert (
        layer.quant_method.w8a8_block_fp8_linear(x, layer.weight, [128, 128], layer.weight_scale_inv, output=out) is out
    )
    check_product(out, x, layer.weight, layer.weight_scale_inv)


def test_a_linear_compiles_into_one_graph():
    layer, x = start(layer=linear).layer, torch.randn(3, 256).bfloat16()
    assert torch.equal(torch.compile(layer, fullgraph=True, dynamic=True, backend="aot_eager")(x)[0], layer(x)[0])


@pytest.mark.parametrize("column_major", [False, True])
def test_the_dense_wrapper(asked, check_product, column_major):
    start()
    x, weights, out = activations(5, column_major=column_major), random_weights(576, 256, "cpu"), empty(5, 576)
    deep_gemm_wrapper.gemm_nt_f8f8bf16(x, weights, out)
    check_product(out, x, *weights)
    assert asked() == {("gemm", "plain", 132)}


def test_what_our_kernels_cannot_do_or_may_do_slower_goes_to_deep_gemm(deep_gemm, asked, said):
    start()
    counts = torch.ones(2, dtype=torch.int32)
    deep_gemm_wrapper.grouped_gemm_nt_f8f8bf16_masked(activations(2, 4), stacked_weights(), empty(2, 4, 128), counts, 1)
    assert deep_gemm.fp8_m_grouped_gemm_nt_masked.call_count == 1

    groups = torch.zeros(128, dtype=torch.int32)
    deep_gemm_wrapper.grouped_gemm_nt_f8f8bf16_contig(activations(128), stacked_weights(), empty(128, 128), groups)
    assert deep_gemm.m_grouped_fp8_gemm_nt_contiguous.call_count == 1

    values, scales = activations(4)
    for _ in range(2):
        deep_gemm_wrapper.gemm_nt_f8f8bf16((values, scales.int()), random_weights(128, 256, "cpu"), empty(4, 128))
    assert deep_gemm.fp8_gemm_nt.call_count == 2
    assert [line for line in said if "to DeepGEMM" in line and "a_scales" in line] == said[1:2] == said[1:]
    assert not asked()


def test_the_cap_for_overlapped_communication_is_followed(deep_gemm, asked):
    layer = start(layer=linear).layer
    with deep_gemm_wrapper.configure_deep_gemm_num_sms(108):
        layer(torch.randn(2, 256).bfloat16())
    assert ("gemm", "chained", 108) in asked()
    assert deep_gemm.set_num_sms.call_args_list == [mock.call(108), mock.call(132)]
    assert picker.num_sms(torch.device("cpu")) == 132


def test_a_rank_logs_one_line(said, book_id):
    start(
        wide=linear,
        narrow=lambda: linear(block=64),
        ours=triton_experts,
        theirs=deep_gemm_experts,
    )
    assert len(said) == 1
    assert f"runs 1 linear layer, 1 expert layer on NVIDIA H100 80GB HBM3 (132 SMs), with book {book_id}" in said[0]
    assert "2 (1 x its scales are not for blocks of 128x128; 1 x its MoE runner is not Triton's)" in said[0]


def assert_deep_gemm_runs(deep_gemm):
    deep_gemm_wrapper.gemm_nt_f8f8bf16(activations(4), random_weights(128, 256, "cpu"), empty(4, 128))
    assert deep_gemm.fp8_gemm_nt.call_count == 1


def test_it_is_off_without_a_setting(deep_gemm, monkeypatch, said):
    monkeypatch.delenv("TILEBOOK_BOOK")
    start()
    assert_deep_gemm_runs(deep_gemm)
    assert not said


def test_deterministic_inference_gets_configs_that_keep_a_rows_bits(monkeypatch, said):
    if sglang.__version__ == "0.5.23":  # which sets this as it reads its flags
        monkeypatch.setenv("SGLANG_ENABLE_DETERMINISTIC_INFERENCE", "1")
    with get_context().override_server_args(enable_deterministic_inference=True):
        layer = start(layer=linear).layer
    x = torch.randn(70, 256).bfloat16()
    assert torch.equal(layer(x)[0][-1:], layer(x[-1:])[0])
    assert {choice.problem.space for choice in session.active.choices.values()} == {"triton", "invariant_triton"}
    assert "batch-invariant" in said[-1]


def test_it_steps_aside_when_a_hook_of_every_part_has_changed(deep_gemm, monkeypatch, said):
    monkeypatch.setattr(entrypoint, "configure_deep_gemm_num_sms", lambda num_sms, stream: None)
    start()
    assert_deep_gemm_runs(deep_gemm)
    assert "configure_deep_gemm_num_sms has changed" in said[0]


@pytest.mark.parametrize("part", MOVES)
def test_a_part_fails_alone(monkeypatch, said, capsys, part):
    monkeypatch.delattr(MOVES[part])
    start(linear=linear, moe=deep_gemm_experts if part == "experts" else triton_experts)
    assert ("1 linear layer" in said[-1], "1 expert layer" in said[-1]) == (part != "linears", part != "experts")
    assert said[0].startswith(f"Tilebook has disabled its {part} part")
    status, reasons = diagnosis(capsys)
    failed = {name for name, reason in reasons.items() if reason}
    assert (status, failed) == (1, {part, "fusion" if part == "linears" else part})
    assert MOVES[part].rpartition(".")[2] in reasons[part]


def test_a_changed_layer_costs_its_part_and_not_the_server(deep_gemm, said):
    def changed():
        layer = linear()
        del layer.params_dtype
        return layer

    start(first=linear, second=changed, moe=triton_experts)
    assert "disabled its linears part: a layer of SGLang's has changed" in said[0]
    assert "runs 1 expert layer on" in said[1]
    assert_deep_gemm_runs(deep_gemm)


def test_doctor_checks_every_part(capsys):
    assert diagnosis(capsys) == (0, dict.fromkeys(["linears", "experts", "fusion", "autotune"]))


def test_a_skipped_part_stays_with_sglang(deep_gemm, monkeypatch, said):
    monkeypatch.setenv("TILEBOOK_SKIP", "linears")
    start(linear=linear, moe=triton_experts)
    assert_deep_gemm_runs(deep_gemm)
    [line] = said
    assert "runs 1 expert layer on" in line and "1 x TILEBOOK_SKIP names linears" in line


def test_skipped_experts_keep_sglangs_own_function(monkeypatch):
    monkeypatch.setenv("TILEBOOK_SKIP", "experts")
    assert start(moe=triton_experts).moe.runner.fused_func is fused_experts_none_to_triton


@pytest.mark.parametrize(
    ("required", "cause"),
    [("linears", "gemm_nt_f8f8bf16 has moved"), ("routing", "has no such part"), ("linear", "must be 1 or some of")],
)
def test_require_stops_the_start_though_sglang_catches_a_plug_ins_errors(monkeypatch, required, cause):
    monkeypatch.setenv("TILEBOOK_REQUIRE", required)
    monkeypatch.delattr(MOVES["linears"])
    with pytest.raises(SystemExit, match=cause):
        load_plugins()


def test_require_wants_layers_of_each_part_but_not_of_a_draft(monkeypatch, said):
    monkeypatch.setenv("TILEBOOK_REQUIRE", "experts")
    with pytest.raises(NotAtWorkError, match="1 x its MoE runner is not Triton's"):
        start(linear=linear, moe=deep_gemm_experts)
    start(is_draft=True, linear=lambda: linear(block=64))
    assert "runs no layer" in said[-1]


def triton_experts(weights=None, given=None, **options):
    """SGLang's own runner and record of weights, in what the survey reads of a FusedMoE."""
    layer, weights = torch.nn.Module(), weights or random_layer(4, 256, 128, "cpu")
    given = {"use_fp8_w8a8": True, "block_shape": [128, 128]} if given is None else given
    sizes = {"num_experts": 8, "num_local_experts": 4, "top_k": 2, "params_dtype": torch.bfloat16}
    info = TritonMoeQuantInfo(weights[0], weights[2], w13_scale=weights[1], w2_scale=weights[3], **given)
    layer.w13_weight, layer.weights, layer.runner_backend = weights[0], weights, MoeRunnerBackend.TRITON
    layer.runner = MoeRunner(MoeRunnerBackend.TRITON, MoeRunnerConfig(**sizes | options, layer=layer))
    layer.quant_method = types.SimpleNamespace(get_triton_quant_info=lambda _: info)
    return layer


def deep_gemm_experts():
    layer = torch.nn.Module()
    layer.w13_weight, layer.runner_backend = stacked_weights()[0], MoeRunnerBackend.DEEP_GEMM
    return layer


@pytest.mark.parametrize("inplace", [False, True])
def test_the_triton_runners_experts_are_ours(said, asked, inplace):
    model = start(
        ours=lambda: triton_experts(inplace=inplace, routed_scaling_factor=2.5),
        interleaved=lambda: triton_experts(gemm1_alpha=1.702, gemm1_clamp_limit=7.0),
    )
    x, ids, weights = torch.randn(3, 256).bfloat16(), torch.tensor([[0, 3], [-1, 2], [1, -1]]).int(), torch.rand(3, 2)
    right = 2.5 * experts_reference(x, ids, weights, *model.ours.weights)
    tokens = StandardDispatchOutput(x, None, StandardTopKOutput(weights, ids, None))
    out = model.ours.runner.run(tokens, model.ours.quant_method.get_triton_quant_info(None)).hidden_states
    assert (out - right).norm() < 0.2 * right.norm()  # the interpreter misrounds fp8, twice
    assert (out is x, asked()) == (inplace, {("experts", "chained", 132)})
    assert "runs 1 expert layer on" in said[0]
    assert "Left to the engine: 1 (1 x its gate and up rows are interleaved" in said[0]


def test_a_batch_that_the_book_gives_to_tritons_experts_goes_to_sglangs(monkeypatch, asked):
    layer = start(moe=triton_experts).moe
    monkeypatch.setattr(picker, "prefers_alternative", lambda shape, tokens, _: (shape.op, tokens) == ("experts", 3))
    monkeypatch.setattr("tilebook.client.engines.sglang.experts._theirs", theirs := mock.Mock())
    tokens = StandardDispatchOutput(torch.randn(3, 256).bfloat16(), None, None)
    assert layer.runner.run(tokens, layer.quant_method.get_triton_quant_info(None)) is theirs.return_value
    assert not asked()


def test_experts_whose_method_does_not_show_its_weights_are_left(said):
    def hidden():
        layer = triton_experts()
        layer.quant_method.get_triton_quant_info = mock.Mock(side_effect=NotImplementedError)  # as the base class does
        return layer

    start(hidden=hidden, ours=triton_experts)
    assert "runs 1 expert layer on" in said[0] and "1 x its weights belong to" in said[0]


def test_it_steps_aside_on_rocm(deep_gemm, monkeypatch, said):
    monkeypatch.setattr(torch.version, "hip", "7.0")
    start()
    assert_deep_gemm_runs(deep_gemm)
    assert "not NVIDIA's" in said[0]
