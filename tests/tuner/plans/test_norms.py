"""The row-wise ops in a plan."""

import pytest
from tuner.plans.model_configs import plan_in_blocks

from tuner.plans import model_configs as models


def widths(config, *args, **options):
    by_op = {}
    for layer in plan_in_blocks(config, *args, **options).layers:
        if not layer.op.startswith(("gemm", "experts", "route", "rope", "decode")):
            assert (layer.k, layer.groups) == (0, 1)
            by_op.setdefault(layer.op, set()).add(layer.n)
    return by_op


def test_deepseek_v3():
    assert widths(models.DEEPSEEK_V3, tp=8) == {
        "rmsnorm": {7168, 1536, 512},
        "rmsnorm_quantize": {7168, 1536},
        "add_rmsnorm": {7168},
        "add_rmsnorm_quantize": {7168},
        "quantize": {7168, 1536, 512, 2048, 2304, 256},
        "silu_mul_quantize": {2304, 256},
        "gate": {256},  # the shared expert runs outside the graph
    }


def test_the_norms_that_the_plug_in_never_asks_for_are_tuned_on_request():
    assert "layernorm" not in widths(models.DEEPSEEK_V32, tp=8)  # the sparse indexer's
    assert {shape.n for shape in plan_in_blocks(models.DEEPSEEK_V32, tp=8).shapes(ops=["layernorm"])} == {128}
    assert set(widths(models.GEMMA3)) == {"quantize", "fused_rmsnorm", "gate"}  # its norms multiply by 1 + weight
    assert {shape.n for shape in plan_in_blocks(models.GEMMA3).shapes(ops=["rmsnorm"])} == {3840, 256}


def test_gpt2_fuses_its_norms_with_the_quantiser():
    assert widths(models.GPT2) == {
        "layernorm": {768},
        "layernorm_quantize": {768},
        "add_layernorm": {768},
        "add_layernorm_quantize": {768},
        "quantize": {768, 3072},
    }


def test_bert_keeps_each_norms_output_as_the_next_residual():
    assert widths(models.BERT) == {"layernorm": {768}, "add_layernorm": {768}, "quantize": {768, 3072}}


def test_a_router_gets_an_unquantised_norm():
    layers = plan_in_blocks(models.MIXTRAL).layers
    assert [layer.op for layer in layers if layer.name == "post_attention_layernorm"] == ["add_rmsnorm"]


def test_only_an_unclamped_silu_gate_on_a_dense_mlp_is_fused():
    assert widths(models.MISTRAL, tp=2)["silu_mul_quantize"] == {7168}
    for config in (models.GEMMA3, models.MIXTRAL, models.MISTRAL | {"swiglu_limit": 7.0}):
        assert "silu_mul_quantize" not in widths(config)


def test_query_and_key_norms_are_one_head_wide():
    assert widths(models.MISTRAL)["rmsnorm"] == {4096}
    assert widths(models.QWEN3)["rmsnorm"] == {4096, 128}
    assert widths(models.GLM_45)["rmsnorm"] == {5120, 128}


def test_a_norm_over_all_heads_is_planned_only_while_one_gpu_has_them():
    assert widths(models.MINIMAX_M2)["rmsnorm"] == {3072, 48 * 128, 8 * 128}
    assert widths(models.MINIMAX_M2, tp=2)["rmsnorm"] == {3072}


def test_nothing_writes_fp8_for_a_gemm_that_was_left_out():
    narrow = models.MISTRAL | {"hidden_size": 576, "num_attention_heads": 9, "num_key_value_heads": 3}
    assert widths(narrow, skip_misaligned=True) == {
        "rmsnorm": {576},
        "add_rmsnorm": {576},
        "quantize": {14336},
        "silu_mul_quantize": {14336},
    }


def test_a_model_that_vllm_does_not_compile_fuses_no_norm_and_no_gemm():
    ops = plan_in_blocks(models.DEEPSEEK_V32 | {"model_type": "deepseek_v32"}, tp=8).layers
    assert {each.op for each in ops if "norm" in each.op or "swiglu" in each.op} == {"rmsnorm", "add_rmsnorm"}
    assert "gemm_swiglu" in plan_in_blocks(models.DEEPSEEK_V3, tp=8).ops


def test_a_norm_keeps_its_bf16_result_for_a_bf16_linear_beside_the_fp8_one():
    plan = plan_in_blocks(models.QWEN3_NEXT)
    calls = {each.variant: plan.calls(each) for each in plan.layers if each.name == "input_layernorm"}
    assert (calls["add=1,keep=1,offset=1,quantize=1"], calls["add=1,keep=0,offset=1,quantize=1"]) == (23, 8)


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({}, {"q_heads=16", "kv_heads=4", "rotary=128", "neox=1", "norm=0", "fp8_cache=0"}),
        ({"partial_rotary_factor": 0.5, "use_qk_norm": True}, {"rotary=64", "norm=1"}),
        ({"rope_parameters": {"partial_rotary_factor": 0.25}}, {"rotary=32"}),
        (models.quantized(quantization={"kv_cache_quant_algo": "FP8"}), {"fp8_cache=1"}),
        ({"rope_scaling": {"mrope_section": [16, 24, 24]}}, None),
        ({"attn_output_gate": True}, None),
    ],
)
def test_rope(change, expected):
    found = [each.variant for each in plan_in_blocks(models.MISTRAL | change, tp=2).layers if each.op == "rope"]
    assert [expected <= set(variant.split(",")) for variant in found] == ([True] if expected else [])
