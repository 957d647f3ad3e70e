"""The model that is raced: its sizes, its cache, its weights, and how two runs of it are compared."""

import json
import math

import pytest
import torch
from cli.live.live_models import DENSE, HYBRID, MLA, MOE

from support.servers import TESTS
from tilebook.cli.live.engines import VLLM
from tilebook.cli.live.model import cache_bytes, raced_config
from tilebook.cli.live.report import agreement
from tilebook.cli.live.weights import seed_weights, zero_centred
from tilebook.cli.live.workload import STEP_TOKENS, Workload
from tilebook.kernels.errors import InputError
from tilebook.tuner.plans import load_config, plan_model

LLAMA = {name: value for name, value in DENSE.items() if name != "head_dim"} | {"hidden_size": 2048}


def cut(config, tp=1, layers=None, **changes):
    return raced_config(config, tp=tp, layers=layers, changes=changes)


@pytest.mark.parametrize(("config", "tp"), [(DENSE, 2), (DENSE, 8), (LLAMA, 4), (MOE, 2), (MLA, 2)])
def test_one_rank_alone_has_the_layers_that_it_has_among_others(config, tp):
    layers = plan_model(config, tp, format="block").layers
    assert layers
    assert plan_model(cut(config, tp), format="block").layers == layers


@pytest.mark.parametrize("name", ["deepseek-v4-flash", "kimi-k3", "qwen3-next-80b", "nemotron-3-super"])
def test_one_rank_of_an_unusual_model_has_its_weights(name):
    config = load_config(str(TESTS.parent / "examples" / f"{name}-sizes.json"))
    among_others, alone = (
        {(each.name, each.n, each.k) for each in (*plan.layers, *plan.left)}
        for plan in (plan_model(config, 2), plan_model(cut(config, 2)))
    )
    assert alone == among_others


def test_a_nested_hybrid_keeps_its_first_layers_and_one_ranks_heads():
    before = json.dumps(HYBRID)
    config = cut(HYBRID, 2, 2, mlp_only_layers=[1, 3], eos_token_id=[8000, 1, 2, 3], model_type="inner")
    text = config["text_config"]
    assert (text["num_hidden_layers"], text["layer_types"], text["mlp_only_layers"]) == (
        2,
        ["linear_attention"] * 2,
        [1],
    )
    assert (text["linear_num_key_heads"], text["linear_num_value_heads"], text["num_key_value_heads"]) == (2, 8, 1)
    assert (text["shared_expert_intermediate_size"], text["vocab_size"], text["eos_token_id"]) == (128, 4096, 0)
    assert (config["model_type"], config["vision_config"]) == (HYBRID["model_type"], HYBRID["vision_config"])
    assert json.dumps(HYBRID) == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tp": 3}, "tp: num_attention_heads is 16, which does not split evenly over 3"),
        ({"layers": 5}, "layers: the model has only 4"),
        ({"vocab_size": None}, "model: the config has no vocab_size"),
        ({"tp": 2, "intermediate_size": "wide"}, "model: intermediate_size must be one whole number"),
    ],
)
def test_a_model_that_cannot_be_cut_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        cut(DENSE, **options)


@pytest.mark.parametrize(
    ("config", "sequence_bytes"),
    [
        (DENSE, 4 * 4160 * 2 * 4 * 128 * 2),
        (MLA, 4 * 4160 * (512 + 64) * 2),
        # vLLM gives every layer pages of 528 tokens, the fewest that hold a state.
        (HYBRID, (3 + 8) * 528 * 2 * 2 * 256 * 2),
    ],
)
def test_the_cache_holds_the_batch_and_not_much_more(config, sequence_bytes):
    assert 1 < cache_bytes(config, 32, 4160) / (32 * sequence_bytes) < 1.5


def test_with_long_prompts_the_first_sequence_runs_until_the_last_has_joined():
    workload = Workload((128,), context=4096, steps=64, rounds=1, prefill=(4, 1024), profile=False)
    assert workload.short_run(128) > 128 * 4096 / STEP_TOKENS
    assert VLLM.sized(workload, DENSE)["max_model_len"] >= 4096 + workload.short_run(128) + 64


def seeded():
    shapes = {"embed": (512, 1024), "gate": (32, 1024), "w13": (2, 256, 1024), "w13_scale": (2, 2, 8), "table": (8, 8)}
    types = {"w13": torch.float8_e4m3fn, "table": torch.int32}
    tensors = {name: torch.ones(shape).to(types.get(name, torch.bfloat16)) for name, shape in shapes.items()}
    model = torch.nn.ParameterDict({name: torch.nn.Parameter(each, False) for name, each in tensors.items()})
    seed_weights(model)
    return {name: each.float() for name, each in model.items()}


def test_seeded_weights_repeat_and_spread_tokens_over_all_experts():
    weights, again = seeded(), seeded()
    assert all(torch.equal(weights[name], again[name]) for name in weights)
    assert weights["table"].eq(1).all()
    tokens = torch.nn.functional.rms_norm(weights["embed"], (1024,))
    loads = (tokens @ weights["gate"].T).topk(4).indices.flatten().bincount(minlength=32)
    assert 32 < loads.min() <= loads.max() < 128  # 64 if even
    assert 1 < (tokens @ weights["w13"][0].T * weights["w13_scale"][0, 0, 0]).std() < 2


@pytest.mark.parametrize(
    ("names", "dtypes"),
    [
        (("w13_weight", "w13_weight_scale"), (torch.uint8, torch.uint8)),
        (("w13_weight_packed", "w13_weight_scale"), (torch.int32, torch.bfloat16)),
        (("w13_qweight", "w13_scales"), (torch.int32, torch.bfloat16)),
    ],
    ids=["mxfp4", "compressed-tensors", "gptq"],
)
def test_seeded_4_bit_experts_have_no_mean_and_keep_the_size_of_their_input(names, dtypes):
    k, k_first = 1024, "w13_qweight" in names

    def load():
        shapes = [(2, size, 64) if k_first else (2, 64, size) for size in (k // 2 // dtypes[0].itemsize, k // 32)]
        tensors = [torch.zeros(shape, dtype=dtype) for shape, dtype in zip(shapes, dtypes, strict=True)]
        pairs = zip(names, tensors, strict=True)
        seed_weights(torch.nn.ParameterDict({name: torch.nn.Parameter(each, False) for name, each in pairs}))
        return [each.mT.contiguous() if k_first else each for each in tensors]

    values, scales = load()
    assert all(map(torch.equal, (values, scales), load()))
    codes = torch.stack([values.view(torch.uint8) & 15, values.view(torch.uint8) >> 4], -1).flatten(-2).long()
    if scales.dtype == torch.uint8:
        magnitudes = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6])
        values, scales = torch.cat([magnitudes, -magnitudes])[codes], 2 ** (scales.float() - 127)
    else:
        values = codes - 8
    weights = values * scales.float().repeat_interleave(32, -1)
    assert len(scales.unique()) > 1
    assert abs(weights.mean()) < 0.02 * weights.std()
    assert 1 < weights.std() * k**0.5 < 2


def test_seeded_norms_differ_and_keep_the_size_of_their_input():
    model = torch.nn.Sequential(*(torch.nn.RMSNorm(512) for _ in range(3)))
    model[2].weight.data.zero_()  # as one that adds 1 is built
    seed_weights(model, zero_centred(model))
    assert [norm.weight.mean().item() for norm in model] == pytest.approx([1, 1, 0], abs=0.02)
    assert not torch.equal(model[0].weight, model[1].weight)


def test_sequences_are_compared_until_they_part():
    stock = [[{1: -1.0, 2: -2.0}, {3: -1.0, 4: -1.5}, {5: -1.0, 6: -2.0}]]
    other = [[{1: -1.1, 2: -2.0}, {4: -1.5, 7: -1.7}, {8: -9.0, 9: -9.5}]]
    # Token 3 is not among the other's likeliest, so there it has -1.7 at most.
    expected = {"steps": 2, "same_token": 0.5, "mean_difference": 0.2, "max_difference": 0.7}
    assert agreement(stock, other) == pytest.approx(expected)
    assert agreement(stock, [[{0: math.nan, 9: math.nan}] * 3])["mean_difference"] is None
