"""The GEMMs of each kind of architecture. Expected sizes are worked out from the weights' definitions."""

from dataclasses import astuple

import pytest
from tuner.plans.model_configs import plan_in_blocks

from tuner.plans import model_configs as models


def gemms(config, *args, **options):
    plan = plan_in_blocks(config, *args, **options)
    layers = *plan.layers, *plan.on_request
    dense = {layer.name: (layer.n, layer.k) for layer in layers if layer.op == "gemm"}
    return dense | {layer.name: (layer.n, layer.k, layer.groups) for layer in layers if layer.op == "gemm_masked"}


def blocks(config):
    return {name.partition(".")[0] for name in gemms(config) if "." in name}


def test_deepseek_v3():
    assert gemms(models.DEEPSEEK_V3, tp=8) == {
        "fused_qkv_a_proj": (2112, 7168),
        "q_b_proj": (3072, 1536),
        "kv_b_proj": (4096, 512),
        "o_proj": (7168, 2048),
        "mlp.gate_up_proj": (4608, 7168),
        "mlp.down_proj": (7168, 2304),
        "shared_experts.gate_up_proj": (512, 7168),
        "shared_experts.down_proj": (7168, 256),
        "experts.w13": (512, 7168, 256),
        "experts.w2": (7168, 256, 256),
    }


def test_the_sparse_indexer_is_whole_on_every_gpu():
    assert gemms(models.DEEPSEEK_V32, tp=8) == gemms(models.DEEPSEEK_V3, tp=8) | {"indexer.wq_b": (8192, 1536)}


def test_kimi_k2_holds_whole_experts_under_expert_parallelism():
    planned = gemms(models.KIMI_K2, tp=8, ep=16)
    assert planned["q_b_proj"] == (8 * 192, 1536)
    assert planned["experts.w13"] == (4096, 7168, 24)


def test_deepseek_v2_lite_projects_queries_directly():
    # Its one dense MLP is 85.5 blocks wide.
    assert gemms(models.DEEPSEEK_V2_LITE) == {
        "kv_a_proj_with_mqa": (576, 2048),
        "q_proj": (16 * 192, 2048),
        "kv_b_proj": (16 * 256, 512),
        "o_proj": (2048, 2048),
        "shared_experts.gate_up_proj": (4 * 1408, 2048),
        "shared_experts.down_proj": (2048, 2 * 1408),
        "experts.w13": (2816, 2048, 64),
        "experts.w2": (2048, 1408, 64),
    }


def test_mistral_nemo_goes_by_head_dim():
    assert gemms(models.MISTRAL_NEMO, tp=2) == {
        "qkv_proj": (3072, 5120),
        "o_proj": (5120, 2048),
        "mlp.gate_up_proj": (14336, 5120),
        "mlp.down_proj": (5120, 7168),
    }


def test_key_value_heads_are_copied_when_gpus_outnumber_them():
    assert gemms(models.MISTRAL, tp=16)["qkv_proj"] == ((2 + 1 + 1) * 128, 4096)


def test_multi_query_attention_has_one_key_value_head():
    assert gemms(models.GPT2 | {"n_head": 6, "multi_query": True})["qkv_proj"] == (768 + 2 * 128, 768)


def test_mixtral_has_no_dense_mlp():
    assert gemms(models.MIXTRAL, tp=2) == {
        "qkv_proj": (3072, 4096),
        "o_proj": (4096, 2048),
        "experts.w13": (14336, 4096, 8),
        "experts.w2": (4096, 7168, 8),
    }


def test_minimax_m2():
    assert gemms(models.MINIMAX_M2, tp=4) == {
        "qkv_proj": (2048, 3072),
        "o_proj": (3072, 1536),
        "experts.w13": (768, 3072, 256),
        "experts.w2": (3072, 384, 256),
    }


def test_qwen2_moe_sizes_its_shared_expert_apart():
    assert gemms(models.QWEN2_MOE, tp=4) == {
        "qkv_proj": (1152, 3584),
        "o_proj": (3584, 896),
        "shared_experts.gate_up_proj": (10240, 3584),
        "shared_experts.down_proj": (3584, 5120),
        "experts.w13": (1280, 3584, 64),
        "experts.w2": (3584, 640, 64),
    }


def test_glm_45():
    assert gemms(models.GLM_45, tp=4) == {
        "qkv_proj": (3584, 5120),
        "o_proj": (5120, 3072),
        "mlp.gate_up_proj": (6144, 5120),
        "mlp.down_proj": (5120, 3072),
        "shared_experts.gate_up_proj": (768, 5120),
        "shared_experts.down_proj": (5120, 384),
        "experts.w13": (768, 5120, 160),
        "experts.w2": (5120, 384, 160),
    }


def test_llama_4_has_a_shared_expert_that_no_field_mentions():
    assert gemms(models.LLAMA4_MAVERICK, tp=8) == {
        "qkv_proj": (896, 5120),
        "o_proj": (5120, 640),
        "mlp.gate_up_proj": (4096, 5120),
        "mlp.down_proj": (5120, 2048),
        "shared_experts.gate_up_proj": (2048, 5120),
        "shared_experts.down_proj": (5120, 1024),
        "experts.w13": (2048, 5120, 128),
        "experts.w2": (5120, 1024, 128),
    }
    assert blocks(models.LLAMA4_SCOUT) == {"shared_experts", "experts"}


def test_gemma_is_gated_although_it_uses_gelu():
    assert gemms(models.GEMMA3) == {
        "qkv_proj": (8192, 3840),
        "o_proj": (3840, 4096),
        "mlp.gate_up_proj": (30720, 3840),
        "mlp.down_proj": (3840, 15360),
    }


@pytest.mark.parametrize("config", [models.GPT2, models.BERT], ids=["gpt2", "bert"])
def test_gpt2_and_bert_are_not_gated(config):
    assert gemms(config) == {
        "qkv_proj": (2304, 768),
        "o_proj": (768, 768),
        "mlp.fc1": (3072, 768),
        "mlp.fc2": (768, 3072),
    }


@pytest.mark.parametrize(("gated", "name", "n"), [(True, "mlp.gate_up_proj", 28672), (False, "mlp.fc1", 14336)])
def test_a_config_can_state_its_gating(gated, name, n):
    assert gemms(models.MISTRAL | {"hidden_act": "relu2", "is_gated_act": gated})[name] == (n, 4096)


@pytest.mark.parametrize(
    "outer",
    [
        {"text_config": models.MIXTRAL, "hidden_size": 1152},
        {"llm_config": models.MIXTRAL},
        {"thinker_config": {"text_config": models.MIXTRAL}},
    ],
)
def test_a_nested_text_model_plans_as_it_does_alone(outer):
    assert plan_in_blocks(outer, tp=2) == plan_in_blocks(models.MIXTRAL, tp=2)


@pytest.mark.parametrize(
    ("layout", "expected"),
    [
        ({"mlp_only_layers": []}, {"experts"}),
        ({"mlp_only_layers": [0]}, {"mlp", "experts"}),
        ({"mlp_only_layers": [32]}, {"experts"}),  # past the last layer
        ({"decoder_sparse_step": 2}, {"mlp", "experts"}),
        ({"moe_layer_freq": 2}, {"mlp", "experts"}),
        ({"moe_layer_freq": [1] * 32}, {"experts"}),
        ({"moe_layer_freq": [0] + [1] * 31}, {"mlp", "experts"}),
        ({"moe_layers": [1, 3]}, {"mlp", "experts"}),
        ({"moe_layer_end_index": -1}, {"experts"}),
        ({"moe_layer_end_index": 30}, {"mlp", "experts"}),
        ({"mlp_layer_types": ["dense"] + ["sparse"] * 31}, {"mlp", "experts"}),
        ({"first_k_dense_replace": 32}, {"mlp"}),
        ({"num_local_experts": 0}, {"mlp"}),
    ],
)
def test_only_the_kinds_of_mlp_that_some_layer_has_are_planned(layout, expected):
    assert blocks(models.MIXTRAL | layout) == expected


@pytest.mark.parametrize(("tp", "ep", "groups"), [(8, 1, 257), (1, 32, 9), (1, 64, 5)])
def test_extra_experts_add_to_each_gpu(tp, ep, groups):
    assert gemms(models.DEEPSEEK_V3, tp, ep, extra_experts=1)["experts.w2"][2] == groups


@pytest.mark.parametrize(
    ("tp", "ep", "extra", "width", "groups", "total"),
    [(8, 1, 0, 256, 256, 256), (8, 8, 0, 2048, 32, 256), (1, 32, 1, 2048, 9, 288)],
)
def test_routed_experts_are_one_layer(tp, ep, extra, width, groups, total):
    layers = plan_in_blocks(models.DEEPSEEK_V3, tp, ep, extra_experts=extra).layers
    assert [astuple(layer) for layer in layers if layer.name.startswith("experts")] == [
        ("experts", "experts", width, 7168, groups, f"top_k=8,total={total}", "fp8-block-128x128")
    ]


@pytest.mark.parametrize(
    ("change", "variant"),
    [
        ({"hidden_act": "geglu"}, "gated=1"),
        ({"swiglu_limit": 7.0}, "gated=1"),
        ({"hidden_act": "situ", "activation_situ_beta": 4.0}, "gated=1"),
        ({"hidden_act": "relu2", "is_gated_act": False}, "gated=0"),
    ],
)
def test_experts_with_another_activation_have_another_op(change, variant):
    [layer] = (layer for layer in plan_in_blocks(models.MIXTRAL | change).layers if layer.name == "experts")
    assert (layer.op, layer.variant) == ("experts_block", f"{variant},top_k=2,total=8")


@pytest.mark.parametrize(("name", "gated"), [("reglu", True), ("relu2", True), ("gelu", False)])
def test_experts_with_an_unknown_activation_are_left_and_keep_both_grouped_gemms_on_request(name, gated):
    plan = plan_in_blocks(models.MIXTRAL | {"hidden_act": name, "is_gated_act": gated})
    assert [(layer.name, name in layer.reason) for layer in plan.left] == [("experts.w13", True), ("experts.w2", True)]
    assert [astuple(layer)[:6] for layer in plan.on_request if layer.name == "experts.w2"] == [
        ("experts.w2", op, 4096, 14336, 8, "") for op in ("gemm_contiguous", "gemm_masked")
    ]
