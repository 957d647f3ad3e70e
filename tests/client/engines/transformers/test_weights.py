"""The ways for weights to leave and enter a quantised model. Torch's references stand in for the kernels."""

import copy
import io
import json

import pytest
import torch
from safetensors.torch import load_file

from support.engines.models import LAYER, make_model, sweep
from tilebook import InputError
from tilebook.client.engines.transformers import accelerate

Q, K = f"{LAYER}.self_attn.q_proj", f"{LAYER}.self_attn.k_proj"


@pytest.fixture(autouse=True)
def references():
    with sweep.reference_kernels():
        yield


def quantized(model=None, **options):
    accelerate(model := make_model("cpu", "qwen3_moe") if model is None else model, quantize=True, **options)
    return model


def retrained():
    model = make_model("cpu", "qwen3_moe")
    for weight in model.parameters():
        weight.mul_(torch.rand_like(weight) * 3)
    return model


def unpickled(model):
    torch.save(model, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()), weights_only=False)


def same(model, other):
    return torch.equal(sweep.logits(model), sweep.logits(other))


@pytest.mark.parametrize("duplicate", [copy.deepcopy, unpickled])
def test_a_copy_is_whole_and_its_own(duplicate, tmp_path):
    twin = duplicate(model := quantized())
    assert same(twin, model)
    twin.load_state_dict((other := retrained()).state_dict())
    assert same(twin.bfloat16(), quantized(other).bfloat16())
    assert same(model, quantized())
    twin.save_pretrained(tmp_path)
    assert same(sweep.load(twin, tmp_path, as_fp8=True).bfloat16(), twin)


STATES = {
    "fp8": lambda wide, fast: fast,
    "bf16": lambda wide, fast: wide,
    "bf16 beside old scales": lambda wide, fast: quantized().state_dict() | wide,
    "fp8 cast to fp32": lambda wide, fast: {key: each.float() if "proj" in key else each for key, each in fast.items()},
}


@pytest.mark.parametrize("assign", [False, True])
@pytest.mark.parametrize("state", STATES)
def test_a_state_is_loaded_in_any_form(state, assign):
    model, wide = quantized(), retrained()
    fast = quantized(copy.deepcopy(wide))
    given = STATES[state](wide.state_dict(), fast.state_dict())
    before = dict(given)
    model.load_state_dict(given, assign=assign)
    assert same(model, fast)
    assert given.keys() == before.keys()
    assert all(given[key] is before[key] for key in given)


def test_fp8_without_its_scales_is_refused_before_anything_changes():
    model, state = quantized(), quantized(retrained()).state_dict()
    del state[f"{K}.weight_scale_inv"]
    with pytest.raises(InputError, match=f"beside {K}.weight_scale_inv"):
        model.load_state_dict(state, strict=False)
    assert same(model, quantized())


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32, torch.float64], ids=str)
def test_a_cast_spares_the_weights_and_their_scales(dtype):
    model = quantized(make_model("cpu", "qwen3_moe"))
    expected, before = sweep.logits(model), copy.deepcopy(model.get_submodule(Q).state_dict())
    assert sweep.error_of(model.to(dtype), expected) < 0.05
    for name, tensor in model.get_submodule(Q).state_dict().items():
        assert torch.equal(tensor.view(torch.uint8), before[name].view(torch.uint8))
    assert {weight.device.type for weight in model.to("meta").parameters()} == {"meta"}


def test_an_assigned_weight_gets_its_own_scales():
    model, x = quantized(make_model("cpu", num_attention_heads=2)), torch.randn(2, 128).bfloat16()
    q, k = model.get_submodule(Q), model.get_submodule(K)
    k.weight = torch.nn.Parameter(wide := torch.randn(128, 128).bfloat16())
    assert (k(x) - x @ wide.T).norm() < 0.05 * (x @ wide.T).norm()
    q.weight = k.weight
    assert torch.equal(q(x), k(x))


def test_a_tied_head_is_saved_and_tied_again(tmp_path):
    model = quantized(make_model("cpu", tie_word_embeddings=True))
    model.tie_weights()
    model.save_pretrained(tmp_path)
    loaded = sweep.load(model, tmp_path, as_fp8=True)
    assert loaded.lm_head.weight is loaded.model.embed_tokens.weight
    assert same(loaded, model)


def test_the_checkpoint_is_an_ordinary_one(tmp_path):
    model = quantized(make_model("cpu", "mixtral", num_local_experts=2), skip=["*.o_proj"])
    model.save_pretrained(tmp_path)
    config = json.loads((tmp_path / "config.json").read_text())["quantization_config"]
    assert (config["quant_method"], config["weight_block_size"]) == ("fp8", [128, 128])
    assert config["modules_to_not_convert"] == [f"{LAYER}.self_attn.o_proj", "lm_head"]
    assert {f"{LAYER}.self_attn.o_proj", f"{LAYER}.block_sparse_moe.gate"} < set(config["ignored_layers"])
    saved, expert = load_file(tmp_path / "model.safetensors"), f"{LAYER}.block_sparse_moe.experts.1.w1"
    assert saved[f"{expert}.weight"].dtype == torch.float8_e4m3fn
    assert saved[f"{expert}.weight_scale_inv"].shape == (2, 1)
    assert not hasattr(model.config, "quantization_config")  # another model may share it


@pytest.mark.parametrize("as_fp8", [False, True])
def test_a_loaded_checkpoint_is_quantised_further_and_saved_again(tmp_path, as_fp8):
    """k and v have 192 rows, which is not whole blocks."""
    model = quantized(make_model("cpu", "qwen3_moe", num_attention_heads=6, num_key_value_heads=3), skip=["*.mlp"])
    model.get_submodule(K).weight = torch.nn.Parameter(torch.randn(192, 128) * torch.arange(192)[:, None] / 192)
    model.save_pretrained(tmp_path / "first")
    again = sweep.load(model, tmp_path / "first", as_fp8)
    assert sweep.error_of(again, sweep.logits(model)) < 0.02
    quantized(again).save_pretrained(tmp_path / "second")
    assert load_file(tmp_path / "second/model.safetensors")[f"{LAYER}.mlp.experts.0.up_proj.weight"].itemsize == 1
    assert sweep.error_of(sweep.load(model, tmp_path / "second", as_fp8), sweep.logits(again)) < 0.02


def test_rows_that_transformers_cannot_dequantise_are_saved_wide_with_their_neighbours(tmp_path):
    model = quantized(make_model("cpu", num_attention_heads=10, num_key_value_heads=5))  # k has 320 rows
    model.save_pretrained(tmp_path)
    saved = load_file(tmp_path / "model.safetensors")
    assert [saved[f"{LAYER}.self_attn.{each}_proj.weight"].itemsize for each in "qkvo"] == [2, 2, 2, 1]
    assert sweep.error_of(sweep.load(model, tmp_path, as_fp8=False), sweep.logits(model)) < 0.02


def test_saving_another_state(tmp_path):
    model, other = quantized(), retrained()
    with pytest.raises(InputError, match=r"^state_dict: is not in this quantised model's form"):
        model.save_pretrained(tmp_path, state_dict=other.state_dict())
    assert not list(tmp_path.glob("*.*"))
    model.save_pretrained(tmp_path, state_dict=quantized(other).state_dict())
    assert same(sweep.load(model, tmp_path, as_fp8=True), other)
    assert same(model, quantized())


def test_formats_are_not_mixed():
    model = make_model("cpu")
    model.config.quantization_config = {"quant_method": "fp8", "weight_block_size": [64, 64]}
    assert accelerate(model, quantize=True).left[Q] == "the model is already quantised in another format"
