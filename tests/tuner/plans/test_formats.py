"""A checkpoint's formats, its lists of modules, and what a plan takes of it."""

import pytest
from tuner.plans.model_configs import BLOCK_FP8, compressed, quantized, scheme

from tilebook.tuner.plans import plan_model
from tuner.plans import model_configs as models

BLOCK = "fp8-block-128x128"
INT4 = compressed(scheme(type="int", num_bits=4, strategy="group", inputs=False))


def formats(config, **options):
    plan, found = plan_model(config, **options), {}
    for layer in (*plan.layers, *plan.left):
        if layer.k:
            found.setdefault(layer.name.removesuffix(".w13").removesuffix(".w2"), set()).add(layer.format)
    return {name: " ".join(sorted(each)) for name, each in found.items()}


@pytest.mark.parametrize(
    ("quantization", "linears", "experts"),
    [
        (BLOCK_FP8, BLOCK, BLOCK),
        (BLOCK_FP8 | {"expert_dtype": "fp4"}, BLOCK, "mxfp4"),
        (quantized(quant_method="fp8", weight_block_size=[64, 128]), "fp8-block-64x128", None),
        (quantized(quant_method="fp8", weight_block_size=None), "fp8-per-tensor", None),
        (quantized(quant_method="fbgemm_fp8"), "fp8-per-channel", None),
        (quantized(quant_method="gptq", bits=8), "int8", None),
        (quantized(quant_method="mxfp4"), "bf16", "mxfp4"),
        (quantized(quant_method="Some\nNew one"), "some-new-one", None),
        (quantized(quant_method="modelopt", quant_algo="NVFP4"), "nvfp4", None),
        (quantized(quantization={"quant_algo": "FP8"}), "fp8-per-tensor", None),
        (compressed(scheme(strategy="channel")), "fp8-per-channel", None),
        (compressed(scheme(strategy="block", block_structure=[128, 128])), BLOCK, None),
        (compressed(scheme(strategy="channel", inputs=False)), "fp8-weight-only", None),
        (compressed(scheme(strategy="tensor_group", num_bits=4, group_size=16)), "nvfp4", None),
        (compressed(scheme(strategy="block"), scheme(["re:.*experts.*"], type="int", num_bits=4)), BLOCK, "int4"),
        (INT4, "int4", None),
    ],
)
def test_formats(quantization, linears, experts):
    expected = {"qkv_proj": linears, "o_proj": linears, "experts": experts or linears}
    assert formats(models.MIXTRAL | quantization) == expected
    assert formats({"text_config": models.MIXTRAL | quantization}) == expected


@pytest.mark.parametrize(
    ("entries", "expected"),
    [
        (["lm_head", "model.layers.0.mlp.gate", "vision_model.model.layers.0.self_attn.o_proj", "mtp*"], {}),
        ([f"model.language_model.layers.{layer}.self_attn.o_proj" for layer in range(32)], {"o_proj": "bf16"}),
        (["model.layers.3.self_attn.o_proj"], {"o_proj": f"bf16 {BLOCK}"}),
        (["model.layers.32.self_attn.o_proj"], {}),  # a draft layer's
        (["model.layers.*.self_attn"], {"qkv_proj": "bf16", "o_proj": "bf16"}),
        (["*down_proj"], {"mlp.down_proj": "bf16"}),
        (["o_proj"], {"o_proj": "bf16"}),
        ([r"re:model\.layers\.[0-2]\.mlp\.(gate|up)_proj$", "re:.*mlp.gate$"], {"mlp.gate_up_proj": f"bf16 {BLOCK}"}),
    ],
)
def test_ignore_lists(entries, expected):
    config = models.MISTRAL | quantized(**BLOCK_FP8["quantization_config"], modules_to_not_convert=entries)
    assert {name: format for name, format in formats(config).items() if format != BLOCK} == expected


def test_modelopt_may_give_each_module_a_format():
    layers = {f"model.layers.{layer}.mlp.down_proj": {"quant_algo": "FP8_PB_WO"} for layer in range(32)}
    found = formats(models.MISTRAL | quantized(quant_algo="MIXED_PRECISION", quantized_layers=layers))
    assert found == {"qkv_proj": "bf16", "o_proj": "bf16", "mlp.gate_up_proj": "bf16", "mlp.down_proj": BLOCK}


def test_nothing_of_a_4_bit_model_is_tuned_unless_the_format_is_overridden():
    plan = plan_model(models.MIXTRAL | INT4)
    assert (plan.shapes(), plan.ops, plan.share) == ([], [], 0)
    assert "int4" in plan.why_empty()
    assert plan_model(models.MIXTRAL | INT4, format="block") == plan_model(models.MIXTRAL)


def test_nothing_is_quantised_for_a_layer_that_we_leave():
    config = models.MISTRAL | compressed(scheme(strategy="block"), ignore=["re:.*mlp.*"])
    assert {shape.n for shape in plan_model(config).shapes([1]) if "quantize" in shape.op} == {4096}
    assert "silu_mul_quantize" not in plan_model(config).ops


@pytest.mark.parametrize(("scheme", "variant"), [("static", "static=1"), ("dynamic", "static=0")])
def test_per_tensor_layers_are_planned_row_wise_and_need_no_whole_blocks(scheme, variant):
    config = models.MISTRAL | {"intermediate_size": 2688} | quantized(quant_method="fp8", activation_scheme=scheme)
    assert {(each.op, each.n, each.variant) for each in plan_model(config, 8).layers if "quantize" in each.op} == {
        *(("quantize_rowwise", n, variant) for n in (4096, 512, 336)),
        ("silu_mul_quantize_rowwise", 336, variant),
    }
    assert [each.op for each in plan_model(config, 8).layers if each.k] == ["gemm_rowwise"] * 4
    assert [each.reason for each in plan_model(config, 16).left] == ["k = 168 is not a multiple of 16 up to 131,072"]
    assert not plan_model(config, engine="sglang").layers


def test_row_wise_experts_are_taken_in_whole_blocks_and_else_left():
    assert "experts" in plan_model(models.MINIMAX_M2, 4, format="rowwise").ops
    assert [each.name for each in plan_model(models.MINIMAX_M2, 8, format="rowwise").left] == [
        "experts.w13",
        "experts.w2",
    ]


def test_the_share_counts_the_experts_that_a_token_reads_and_the_head():
    attention, expert = 4096 * (6144 + 4096), 3 * 4096 * 14336
    config = models.MIXTRAL | BLOCK_FP8 | {"expert_dtype": "fp4", "vocab_size": 32000}
    others = 32 * (2 * expert / 2 + 2 * 8 * 4096) + 2 * 32000 * 4096
    assert plan_model(config).share == pytest.approx(32 * attention / (32 * attention + others))


def test_a_plan_for_sglang_has_grouped_gemms_and_no_norms():
    plan = plan_model(models.DEEPSEEK_V3, 8, engine="sglang")
    assert {shape.op: plan.timings(shape.op) for shape in plan.shapes([16])} == {
        "gemm": ("chained", "plain"),
        "quantize": ("chained",),
        "gemm_contiguous": ("plain",),
        "gemm_masked": ("plain",),
    }
