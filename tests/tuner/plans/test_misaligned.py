"""Settings whose shards are not whole scale blocks."""

import re
from itertools import product

import pytest
from tuner.plans.model_configs import plan_in_blocks

from tilebook.kernels.errors import InputError
from tilebook.tuner.plans import Skipped, plan_model
from tuner.plans import model_configs as models


def refusal(*args, **options):
    with pytest.raises(InputError) as raised:
        plan_in_blocks(*args, **options)
    return raised.value


def test_width_768_plans_on_two_gpus():
    qkv = plan_in_blocks(models.GPT2, tp=2).layers[0]
    assert (qkv.name, qkv.n, qkv.k) == ("qkv_proj", 1152, 768)


@pytest.mark.parametrize(
    ("tp", "faults"),
    [
        (4, ["in qkv_proj, a shard of 192 outputs", "in o_proj, a shard of 192 inputs"]),
        (5, ["in qkv_proj and o_proj, 12 attention heads", "in mlp.fc1, 3072 outputs", "in mlp.fc2, 3072 inputs"]),
    ],
)
def test_width_768_elsewhere_names_the_layer_the_shard_and_what_works(tp, faults):
    error = refusal(models.GPT2, tp)
    assert error.field == "tp"
    for words in [*faults, "tp = 1, 2, 3 or 6;", "--skip-misaligned"]:
        assert words in error.reason


def test_thin_expert_slices_suggest_expert_parallelism():
    error = refusal(models.MINIMAX_M2, tp=8)
    assert "in experts.w13, a shard of 192 outputs" in error.reason
    assert "Use tp = 1, 2 or 4, or keep tp and use ep = 8, 16, 32," in error.reason


@pytest.mark.parametrize(("ep", "width", "groups"), [(1, 384, 256), (2, 768, 128), (4, 1536, 64), (8, 1536, 32)])
def test_the_gpus_that_share_an_expert_slice_it(ep, width, groups):
    plan = plan_in_blocks(models.MINIMAX_M2, tp=4, ep=ep, engine="sglang")
    assert {(layer.n, layer.groups) for layer in plan.layers if layer.name == "experts"} == {(width, groups)}


def test_experts_must_split_evenly():
    error = refusal(models.MIXTRAL, ep=3)
    assert error.field == "ep"
    assert "8 experts do not split evenly over 3 GPUs. Use ep = 1, 2, 4 or 8;" in error.reason


def test_key_value_heads_must_split_or_be_copied_evenly():
    assert "in qkv_proj, 8 key-value heads do not split evenly over 3 GPUs" in refusal(models.MINIMAX_M2, tp=3).reason


def test_an_uneven_split_is_refused_though_no_kernel_would_take_its_shard():
    with pytest.raises(InputError, match=r"do not split evenly over 3 GPUs.*Use tp = 1, 2, 4"):
        plan_model(models.MISTRAL, tp=3, format="rowwise")


@pytest.mark.parametrize("tp", [1, 2])
def test_a_layer_that_fits_at_no_tp_is_left_and_not_misaligned(tp):
    plan = plan_in_blocks(models.DEEPSEEK_V2_LITE, tp, ep=tp)
    assert [(layer.name, layer.format) for layer in plan.left] == [
        ("mlp.gate_up_proj", "bf16"),
        ("mlp.down_proj", "bf16"),
    ]
    assert all("fits at no tp" in layer.reason and "10944" in layer.reason for layer in plan.left)


def test_a_weight_that_no_key_can_hold_is_left():
    reasons = [layer.reason for layer in plan_in_blocks(models.MISTRAL | {"head_dim": 1 << 18}).left]
    assert reasons == ["n = 12582912 is over 1,048,576", "k = 8388608 is over 262,144"]


def test_a_layer_that_we_leave_is_never_misaligned():
    awq = models.MINIMAX_M2 | {"quantization_config": {"quant_method": "awq", "bits": 4}}
    assert not plan_in_blocks(awq, tp=8, format="auto").skipped


@pytest.mark.parametrize(("tp", "ep"), [(8, 1), (5, 1), (1, 7), (5, 7)])
def test_every_suggested_setting_plans(tp, ep):
    advice = refusal(models.MINIMAX_M2, tp, ep).reason.partition("Use ")[2]
    found = re.findall(r"(tp|ep) = (\d[\d, or]*)", advice)
    named = {name: [int(value) for value in re.findall(r"\d+", values)] for name, values in found}
    if "together" in advice:
        settings = list(product(named["tp"], named["ep"]))
    else:
        settings = [(other, ep) for other in named.get("tp", [])] + [(tp, other) for other in named.get("ep", [])]
    assert settings
    for setting in settings:
        assert not plan_in_blocks(models.MINIMAX_M2, *setting).skipped
        assert setting[1] == 1 or setting[1] % setting[0] == 0, "vLLM has no such setting"


def test_skipping_plans_the_rest_and_lists_what_it_left_out():
    plan = plan_in_blocks(models.GPT2, tp=4, skip_misaligned=True)
    assert [layer.name for layer in plan.layers if layer.op == "gemm"] == ["mlp.fc1", "mlp.fc2"]
    assert plan.skipped == (
        Skipped("qkv_proj", "a shard of 192 outputs is not a multiple of 128"),
        Skipped("o_proj", "a shard of 192 inputs is not a multiple of 128"),
    )
