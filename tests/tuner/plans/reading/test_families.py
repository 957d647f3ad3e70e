"""Hybrids, and layers of differing sizes. Expected sizes are worked out from vLLM's definitions of the weights."""

import pytest
from tuner.plans.model_configs import plan_in_blocks

from tilebook.kernels.errors import InputError
from tuner.plans import model_configs as models


def weights(config, *args, prefix="", **options):
    plan = plan_in_blocks(config, *args, **options)
    found = (each for each in (*plan.layers, *plan.left) if each.k and not each.name.endswith("attention"))
    return {(each.name, each.n, each.k) for each in found if each.name.startswith(prefix)}


def test_qwen3_next_gates_its_attention_and_keeps_the_decays_in_bf16():
    assert weights(models.QWEN3_NEXT, 4) >= {
        ("qkv_proj", (2 * 4 + 1 + 1) * 256, 2048),
        ("linear_attn.in_proj_qkvz", 2 * (4 + 8) * 128, 2048),
        ("linear_attn.out_proj", 2048, 8 * 128),
    }
    in_bf16 = {each.name: each.n for each in plan_in_blocks(models.QWEN3_NEXT, 4).layers if each.op == "gemm_bf16"}
    assert in_bf16 == {"linear_attn.in_proj_ba": 16, "router": 512, "router.shared_expert": 1, "lm_head": 151936 // 4}


def test_kimi_linear_counts_its_layers_from_one():
    assert weights(models.KIMI_LINEAR, 2, prefix="kda") == {
        ("kda.in_proj_qkvgfab", 3 * 2048 + 16 + 128, 7168),
        ("kda.f_b_proj", 2048, 128),
        ("kda.g_a_proj", 128, 7168),
        ("kda.g_b_proj", 2048, 128),
        ("kda.o_proj", 7168, 2048),
    }
    assert weights(models.KIMI_LINEAR, prefix="kv_b_proj")
    assert not weights(models.KIMI_LINEAR | {"num_hidden_layers": 3}, prefix="kv_b_proj")


def test_nemotron_h_has_one_block_in_each_layer():
    assert weights(models.NEMOTRON_H, 2) == {
        ("mamba.in_proj", 2 * 4096 + 2 * 4 * 128 + 64, 4096),
        ("mamba.out_proj", 4096, 4096),
        ("qkv_proj", 3072, 4096),
        ("o_proj", 4096, 2048),
        *(
            (name, *sizes)
            for w in (512, 1024)
            for name, sizes in (("mlp.up_proj", (w, 4096)), ("mlp.down_proj", (4096, w)))
        ),
        ("fc1_latent_proj", 1024, 4096),
        ("fc2_latent_proj", 4096, 1024),
        ("router", 16, 4096),
        ("experts", 256, 1024),
    }


def test_granite_copies_its_one_group_of_states_to_every_gpu():
    assert ("mamba.in_proj", 2 * 2048 + 2 * 128 + 32, 4096) in weights(models.GRANITE_4, 4)
    assert ("mlp.down_proj", 4096, 384) in weights(models.GRANITE_4, 4)


def test_lfm2_derives_its_mlps_width():
    assert weights(models.LFM2) >= {
        ("conv.in_proj", 3 * 4096, 4096),
        ("o_proj", 4096, 4096),
        ("mlp.down_proj", 4096, 8192),
    }


def test_deepseek_v4_multiplies_by_one_weight_itself():
    plan = plan_in_blocks(models.DEEPSEEK_V4 | models.BLOCK_FP8, 4)
    assert {layer.name for layer in plan.layers if layer.op == "gemm"} == {
        "fused_wqa_wkv",
        "wq_b",
        "wo_b",
        "indexer.wq_b",
    }
    assert [(each.name, each.n, each.k) for each in plan.left if each.format != "bf16"] == [("wo_a", 2048, 2048)]


def test_gemma_4s_last_layers_borrow_their_keys_and_widen_their_mlp():
    assert weights(models.GEMMA4_SMALL) >= {
        ("sliding.qkv_proj", 48 * 256, 4096),
        ("full.qkv_proj", 48 * 512, 4096),
        ("full.q_proj", 32 * 512, 4096),
        ("mlp.down_proj", 4096, 14336),
        ("mlp.down_proj", 4096, 2 * 14336),
        ("per_layer_projection", 4096, 256),
    }


def test_longcat_has_an_mlp_beside_its_experts():
    assert weights(models.LONGCAT, 8) >= {("mlp.down_proj", 7168, 1536), ("experts", 256, 7168), ("o_proj", 7168, 2048)}


def test_a_searched_llama_has_an_mlp_of_each_width():
    assert weights(models.LLAMA_NEMOTRON, prefix="mlp.down") == {("mlp.down_proj", 4096, w) for w in (7168, 3584)}
    assert weights(models.LLAMA_NEMOTRON, prefix="qkv") == {("qkv_proj", 40 * 128, 4096)}


def test_step_35_clamps_the_experts_of_some_layers_only():
    assert weights(models.STEP_35, 2) >= {
        ("full.qkv_proj", 40 * 128, 4096),
        ("sliding.qkv_proj", 56 * 128, 4096),
        ("sliding.g_proj", 48, 4096),
        ("experts", 640, 4096),
    }
    plan = plan_in_blocks(models.STEP_35, 2)
    assert {each.op: plan.calls(each) for each in plan.layers if each.name == "experts"} == {
        "experts": 1,
        "experts_block": 1,
    }


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"num_attention_heads_per_layer": [32, 48], "head_dim": 128}, {48 * 128, 64 * 128}),
        ({"per_layer_config": {"05": {"head_dim": 256}}}, {48 * 128, 48 * 256}),
        ({"hybrid_layer_pattern": [0, 1], "swa_num_key_value_heads": 16}, {48 * 128, 64 * 128}),
        ({"sparse_attention_config": {"sparse_attention_freq": [0, 1], "sparse_index_dim": 128}}, {48 * 128, 57 * 128}),
    ],
)
def test_attention_of_differing_sizes(change, expected):
    assert {n for name, n, _ in weights(models.MISTRAL | change) if name.endswith("qkv_proj")} == expected


@pytest.mark.parametrize("setting", [{"ep": 32}, {"dp": 4}, {"ep": 32, "dp": 4}])
def test_the_shared_expert_is_whole_under_wide_expert_parallelism(setting):
    assert weights(models.DEEPSEEK_V32, 8, prefix="shared", **setting) == {
        ("shared_experts.gate_up_proj", 4096, 7168),
        ("shared_experts.down_proj", 7168, 2048),
    }
    shapes = plan_in_blocks(models.DEEPSEEK_V32, 8, **setting).shapes([64])
    assert {(s.m, s.groups) for s in shapes if (s.n, s.k) in ((4096, 7168), (2048, 7168))} == {(8, 1), (256, 8)}


def test_each_family_scatters_as_its_code_in_vllm_does():
    assert ("mlp.down_proj", 7168, 2304) in weights(models.DEEPSEEK_V3, 8, dp=4)
    assert ("mlp.down_proj", 7168, 18432) in weights(models.DEEPSEEK_V32 | {"model_type": "deepseek_v32"}, 8, dp=4)
    assert ("shared_experts.down_proj", 5120, 384) in weights(models.GLM_45 | {"model_type": "glm4_moe"}, 4, dp=2)


def test_dp_must_agree_with_ep_and_only_copies_a_dense_model():
    with pytest.raises(InputError, match="tp x dp = 16 GPUs"):
        plan_in_blocks(models.DEEPSEEK_V3, 8, 32, dp=2)
    assert plan_in_blocks(models.MISTRAL, 2, dp=4) == plan_in_blocks(models.MISTRAL, 2)
