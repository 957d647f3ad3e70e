"""A checkpoint's formats, its lists of modules, and what a plan takes of it."""

import pytest
from tuner.plans.model_configs import BLOCK_FP8, compressed, mixed, quantized, quark, quark_scheme, scheme

from tilebook.tuner.plans import plan_model
from tuner.plans import model_configs as models

BLOCK = "fp8-block-128x128"
FP8 = BLOCK_FP8["quantization_config"]
INT4 = compressed(scheme(type="int", num_bits=4, strategy="group", group_size=32, inputs=False))
GPTQ = {"quant_method": "gptq", "bits": 4, "group_size": 128, "sym": True, "desc_act": False}
AUTO_ROUND = {"quant_method": "auto-round", "data_type": "int", "packing_format": "auto_round:auto_gptq"}


def formats(config, **options):
    plan, found = plan_model(config, **options), {}
    for layer in (*plan.layers, *plan.left):
        if layer.k and not layer.name.endswith("attention"):
            found.setdefault(layer.name.removesuffix(".w13").removesuffix(".w2"), set()).add(layer.format)
    return {name: " ".join(sorted(each)) for name, each in found.items()}


@pytest.mark.parametrize(
    ("quantization", "linears", "experts"),
    [
        (BLOCK_FP8, BLOCK, BLOCK),
        ({}, "bf16", None),
        (quantized(quantization={"kv_cache_quant_algo": "FP8"}), "bf16", None),
        (quantized(**FP8, store_dtype="mxfp4"), BLOCK, "mxfp4"),
        # The method decides, whatever other producers have left in the config.
        (quantized(**INT4["quantization_config"] | FP8 | {"ignore": ["re:.*"]}, quant_algo="NVFP4"), BLOCK, None),
        (quantized(**INT4["quantization_config"], quant_algo="FP8"), "int4-group-32", None),
        (quantized(quant_method="w4afp8"), BLOCK, "int4-group-128"),
        (quark(quark_scheme("per_tensor", "per_tensor", dynamic=False)), "fp8-per-tensor", None),
        (quark(quark_scheme("per_channel", "per_channel")), "fp8-per-channel", None),
        (quark(quark_scheme("per_block", "per_group", block_size=[128, 128])), BLOCK, None),
        (quark(quark_scheme("per_channel", None)), "fp8-weight-only", None),
        (quark(quark_scheme("per_group", "per_group", dtype="fp4")), "mxfp4", None),
        (quantized(quant_method="fp8", weight_block_size=[64, 128]), "fp8-block-64x128", None),
        (quantized(quant_method="fp8", weight_block_size=None), "fp8-per-tensor", None),
        (quantized(quant_method="fbgemm_fp8"), "fp8-per-channel", "bf16"),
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
        (INT4, "int4-group-32", None),
        (compressed(scheme(type="int", num_bits=4, group_size=128, actorder="weight")), "int4-group-128", None),
        (compressed(scheme(type="int", num_bits=4, group_size=128, actorder="group")), "int4-act-order", None),
        (compressed(scheme(type="int", num_bits=4, group_size=128, symmetric=False)), "int4-zero-points", None),
        (compressed(scheme(type="int", num_bits=4, group_size=-1)), "int4", None),
        (compressed(scheme(num_bits=4, group_size=32, inputs=False), ignore=["re:.*attn"]), "bf16", "mxfp4"),
        (quantized(**GPTQ), "int4-group-128", None),
        (quantized(**GPTQ | {"sym": False}), "int4-zero-points", None),
        (quantized(**GPTQ, dynamic={"-:.*attn.*": {}, "+:.*": {"group_size": 32}}), "bf16", "int4-group-32"),
        (quantized(**GPTQ, dynamic={".*experts": {"bits": 8}, "-:.*experts": {}}), "int4-group-128", "int8"),
        (quantized(quant_method="awq", w_bit=4, q_group_size=128, zero_point=True), "int4-zero-points", None),
        (quantized(**GPTQ | AUTO_ROUND, extra_config={"self_attn": {"bits": 16}}), "bf16", "int4-group-128"),
        (quantized(**GPTQ | AUTO_ROUND | {"packing_format": "auto_round:auto_awq"}), "int4-zero-points", None),
        (quantized(quant_method="gpt_oss_mxfp4", modules_to_not_convert=["mlp"]), "bf16", "mxfp4"),
    ],
)
def test_formats(quantization, linears, experts):
    expected = {"qkv_proj": linears, "o_proj": linears, "router": "bf16", "experts": experts or linears}
    assert formats(models.MIXTRAL | quantization) == expected
    assert formats({"text_config": models.MIXTRAL | quantization}) == expected


def in_fp8(*entries):
    return quantized(**FP8, modules_to_not_convert=list(entries))


def in_compressed(*entries):
    return compressed(scheme(strategy="block"), ignore=entries)


def in_modelopt(*entries):
    return quantized(quant_method="modelopt", quant_algo="FP8_PB_WO", ignore=list(entries))


def kept_in_bf16(config, **options):
    return {name for name, format in formats(config, **options).items() if "bf16" in format} - {"router", "lm_head"}


@pytest.mark.parametrize(
    ("quantization", "expected"),
    [
        (in_fp8("lm_head", "model.layers.0.mlp.gate", "vision_model.model.layers.0.self_attn.o_proj"), set()),
        (in_fp8("model.layers.3.self_attn.o_proj"), {"o_proj"}),
        (in_fp8("model.layers.32.self_attn.o_proj"), set()),  # a draft layer's
        (in_fp8("o_proj", "model.layers.*.self_attn", "model.layers.0.mlp"), set()),  # vLLM wants whole names there
        (quantized(**in_fp8("model.layers.0.self_attn.o_proj")["quantization_config"], ignored_layers=["head"]), set()),
        (in_modelopt("model.layers.*.self_attn*", "mtp*"), {"qkv_proj", "o_proj"}),
        (in_modelopt("*down_proj", "o_proj"), {"mlp.down_proj", "o_proj"}),
        (in_compressed(r"re:model\.layers\.[0-2]\.mlp\.(gate|up)_proj$", "re:.*mlp.gate$"), {"mlp.gate_up_proj"}),
        # Other families' names, such as those of a vision tower.
        (in_compressed("re:.*fc1$", "re:.*out_proj$", "re:.*w2", "re:.*dense", "re:.*mixer", r"re:.*\.attn\."), set()),
        (in_compressed("re:.*language_model.*", "re:backbone", "re:layers", "re:.*feed_forward"), set()),
        (in_modelopt("*fc2", "c_proj", "*attention*"), set()),
    ],
)
def test_each_method_reads_its_list_against_the_models_own_names(quantization, expected):
    assert kept_in_bf16(models.QWEN3 | quantization) == expected


@pytest.mark.parametrize(
    ("model", "quantization", "expected"),
    [
        (models.GEMMA3, in_fp8("model.language_model.layers.0.self_attn.o_proj"), {"o_proj"}),
        (models.GEMMA3, in_compressed("re:language_model.*down_proj", "re:.*fc1"), {"mlp.down_proj"}),
        (models.GPT2 | {"model_type": "gpt2"}, in_compressed("re:.*c_proj"), {"o_proj", "mlp.fc2"}),
        (models.LLAMA4_SCOUT, in_compressed("re:.*feed_forward.shared_expert.down"), {"shared_experts.down_proj"}),
        (models.LLAMA4_SCOUT, in_compressed("re:.*mlp.*"), set()),
        (models.MIXTRAL | {"model_type": "mixtral"}, in_compressed("re:.*w[123]$"), {"experts"}),
        (models.MIXTRAL | {"model_type": "mixtral"}, in_compressed("re:.*mlp.*"), set()),
        (models.GLM_45, in_fp8("model.layers.9.mlp.experts.17.up_proj"), {"experts"}),
        (models.NEMOTRON_H, in_modelopt("backbone.layers.0.mixer.in_proj"), {"mamba.in_proj"}),
    ],
)
def test_a_family_has_names_of_its_own(model, quantization, expected):
    assert kept_in_bf16(model | quantization) == expected


def test_only_the_listed_layers_stay_in_bf16():
    plan = plan_model(models.QWEN3 | in_fp8(*(f"model.layers.{layer}.self_attn.o_proj" for layer in range(3))))
    assert {each.op: plan.calls(each) for each in plan.layers if each.name == "o_proj"} == {"gemm_bf16": 3, "gemm": 29}


def test_sglang_takes_parts_of_names_in_an_fp8_list():
    assert kept_in_bf16(models.QWEN3 | in_fp8("o_proj", "mlp.gate"), engine="sglang") == {"o_proj"}


def test_modelopt_may_give_each_module_a_format():
    algorithms = {"mlp.experts": "FP8_BLOCK_SCALES", "self_attn.o_proj": "FP8_PB_WO"}
    layers = {f"model.layers.{layer}.{name}": each for layer in range(32) for name, each in algorithms.items()}
    assert formats(models.MIXTRAL | mixed(layers)) == {
        "qkv_proj": "bf16",
        "router": "bf16",
        "o_proj": BLOCK,
        "experts": BLOCK,
    }


def test_deepseek_v4_is_in_block_fp8_whatever_modelopt_has_added_for_its_experts():
    modelopt = mixed({"layers.0.ffn.experts": "NVFP4"}, ignore=["*.attn.*"], moe_quant_algo="NVFP4")
    found = formats(
        models.DEEPSEEK_V4 | {"model_type": "deepseek_v4"} | quantized(**modelopt["quantization_config"] | FP8)
    )
    assert (found["wq_b"], found["shared_experts.down_proj"], found["experts"]) == (BLOCK, BLOCK, "nvfp4")


def test_a_bound_on_the_inputs_scales_leaves_their_quantisers_to_vllm():
    plan = plan_model(models.MISTRAL | quantized(quant_method="fbgemm_fp8", activation_scale_ub=1200.0))
    assert (plan.share, plan.ops[:2]) == (1, ["gemm_rowwise", "decode_attention"])
    assert not any("quantize" in layer.op for layer in plan.layers)


def test_a_router_is_in_bf16_unless_vllm_quantizes_it():
    qwen = models.MIXTRAL | {"model_type": "qwen3_moe"}
    assert formats(qwen | BLOCK_FP8)["router"] == BLOCK
    assert formats(qwen, format="rowwise")["router"] == "fp8-per-tensor"
    for config in qwen | in_compressed("re:.*gate$"), qwen, models.MIXTRAL | BLOCK_FP8:
        assert formats(config)["router"] == "bf16"


def test_a_bf16_checkpoint_is_planned_as_it_is():
    plan = plan_model(models.MIXTRAL)
    assert ({each.op for each in plan.layers if "_bf16" in each.op}, plan.share) == ({"gemm_bf16", "experts_bf16"}, 1)
    assert not any("quantize" in op for op in plan.ops)
    assert [each.op for each in plan_model(models.MIXTRAL, engine="sglang").layers] == ["experts_bf16"]
    [note] = plan.notes
    assert "hf_quant_config.json" in note
    assert "--format rowwise for vLLM's --quantization fp8" in note
    assert plan_model(models.MIXTRAL | BLOCK_FP8).notes == ()
    assert "as if it were quantized" in plan_model(models.MIXTRAL, format="block").notes[0]
    assert "--quantization modelopt" in plan_model(models.MIXTRAL | quantized(quant_algo="FP8")).notes[0]


@pytest.mark.parametrize("field", ["dtype", "torch_dtype"])
def test_a_model_that_runs_in_fp16_is_left(field):
    plan = plan_model(config := models.MIXTRAL | BLOCK_FP8 | {field: "float16"})
    assert (plan.layers, {each.reason for each in plan.left}) == ((), {"its output is fp16, not bf16"})
    assert "--dtype bfloat16" in plan.notes[0]
    assert plan_model(config, format="block").layers == plan_model(config | {field: "float32"}).layers != ()


def test_only_the_attention_of_a_dense_4_bit_model_is_tuned_unless_the_format_is_overridden():
    plan = plan_model(models.MISTRAL | INT4)
    assert (plan.ops, plan.share) == (["decode_attention"], 0)
    assert {each.reason for each in plan.left} == {"we have no kernel for int4-group-32"}
    assert plan_model(models.MISTRAL | INT4, format="block").layers == plan_model(models.MISTRAL | BLOCK_FP8).layers


@pytest.mark.parametrize(
    ("quantization", "tp", "expected"),
    [
        (INT4, 4, ("experts_int4", 736, "gated=1,group=32,top_k=2,total=8")),
        (quantized(**GPTQ), 1, ("experts_int4", 2944, "gated=1,group=128,top_k=2,total=8")),
        # vLLM pads these two.
        (quantized(quant_method="mxfp4"), 8, ("experts_mxfp4", 384, "gated=1,top_k=2,total=8")),
        ({}, 8, ("experts_bf16", 384, "gated=1,top_k=2,total=8")),
        (quantized(quant_method="fp8"), 8, ("experts_rowwise", 368, "gated=1,top_k=2,total=8")),
        (quantized(**GPTQ), 2, "1472"),
        (quantized(**GPTQ | {"group_size": 16}), 1, "no kernel for int4-group-16"),
        (quantized(**GPTQ | {"sym": False}), 1, "no kernel for int4-zero-points"),
        (quantized(quant_method="modelopt", quant_algo="NVFP4"), 1, "no kernel for nvfp4"),
        (quantized(quant_method="w4afp8"), 1, "activations are quantized too"),
    ],
)
def test_experts_have_the_op_of_their_format_or_a_reason(quantization, tp, expected):
    plan = plan_model(models.MIXTRAL | {"intermediate_size": 2944} | quantization, tp)
    if isinstance(expected, str):
        assert [expected in each.reason for each in plan.left if each.name.startswith("experts")] == [True, True]
    else:
        assert [(each.op, each.n, each.variant) for each in plan.layers if each.name == "experts"] == [expected]


@pytest.mark.parametrize(
    ("quantization", "expected"),
    [
        (BLOCK_FP8, "bf16"),
        (INT4, "bf16"),
        (compressed(scheme(["Linear", "re:.*lm_head"], strategy="channel")), "fp8-per-channel"),
        (quantized(**GPTQ, lm_head=True), "int4-group-128"),
        (quantized(quant_method="modelopt", quant_algo="FP8", ignore=["lm_head"]), "bf16"),
        (quantized(quant_method="modelopt", quant_algo="FP8"), "fp8-per-tensor"),
    ],
)
def test_the_head_is_in_bf16_unless_the_checkpoint_says_otherwise(quantization, expected):
    assert formats(models.QWEN3 | quantization)["lm_head"] == expected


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
    assert [each.op for each in plan_model(config, 8).layers if "gemm" in each.op] == ["gemm_rowwise"] * 4
    assert [each.reason for each in plan_model(config, 16).left] == ["k = 168 is not a multiple of 16 up to 131,072"]
    assert not plan_model(config, engine="sglang").layers


def test_the_share_counts_the_experts_that_a_token_reads_and_the_head():
    attention, expert = 4096 * (6144 + 4096), 3 * 4096 * 14336
    config = models.MIXTRAL | quantized(quant_method="w4afp8") | {"vocab_size": 32000}
    taken = 32 * (attention + 2 * 8 * 4096) + 2 * 32000 * 4096
    assert plan_model(config).share == pytest.approx(taken / (taken + 32 * 2 * expert / 2))


def test_a_plan_for_sglang_has_the_expert_layer_and_the_steps_next_to_its_linears():
    plan = plan_model(models.DEEPSEEK_V3 | BLOCK_FP8, 8, engine="sglang")
    assert {shape.op: plan.timings(shape.op) for shape in plan.shapes([16])} == {
        "gemm": ("chained", "plain"),
        "quantize": ("chained",),
        "experts": ("chained",),
        "rmsnorm": ("chained",),
        "add_rmsnorm": ("chained",),
        "gate": ("chained",),
    }


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        (models.MIXTRAL | {"model_type": "gpt_oss"} | quantized(quant_method="mxfp4"), "no 4-bit experts"),
        (models.MIXTRAL | {"model_type": "gpt_oss"}, "interleaves"),
        (models.LLAMA4_SCOUT, "scale the experts' input"),
    ],
)
def test_a_plan_for_sglang_leaves_the_experts_that_its_plug_in_cannot_read(config, cause):
    plan = plan_model(config, engine="sglang")
    assert not plan.layers
    assert {cause in each.reason for each in plan.left if each.groups > 1} == {True}


def test_a_linear_is_planned_at_the_size_that_vllm_pads_it_to():
    assert plan_model(models.DEEPSEEK_V3 | BLOCK_FP8).layers[0].n == 2112
    assert plan_model(models.DEEPSEEK_V3 | in_modelopt()).layers[0].n == 17 * 128
    assert plan_model(models.DEEPSEEK_V3 | {"kv_lora_rank": 520}, format="rowwise").layers[0].n == 2128  # from 2120
