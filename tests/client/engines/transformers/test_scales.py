"""Every scale that enters or leaves a model is checked for its type and its values."""

import json

import pytest
import torch
import transformers
from safetensors.torch import load_file

from support.engines.models import LAYER, as_checkpoint, make_model, sweep
from tilebook import InputError, accelerate

WEIGHT, SCALES = f"{LAYER}.self_attn.q_proj.weight", f"{LAYER}.self_attn.q_proj.weight_scale_inv"


@pytest.fixture(autouse=True)
def references():
    with sweep.reference_kernels():
        yield


def fp8_model(scale_fmt="float", **options):
    model = as_checkpoint(make_model("cpu", "qwen3_moe"), scale_fmt=scale_fmt)
    config = transformers.FineGrainedFP8Config(scale_fmt=scale_fmt, modules_to_not_convert=["lm_head"])
    model.config.quantization_config = config
    accelerate(model, **options)
    return model


@pytest.mark.parametrize("how", ["load", "assign", "quantize"])
def test_new_weights_of_a_ue8m0_model_come_back_from_its_checkpoint(tmp_path, how):
    model, new = fp8_model("ue8m0"), make_model("cpu", "qwen3_moe", initializer_range=0.07)
    model.save_pretrained(tmp_path / "first")
    model, layer = sweep.load(new, tmp_path / "first", as_fp8=True), WEIGHT.removesuffix(".weight")
    if how == "load":
        model.load_state_dict(new.state_dict())
        assert sweep.error_of(model, sweep.logits(new)) < 0.1
    elif how == "assign":
        model.get_submodule(layer).weight = new.get_parameter(WEIGHT)
    else:
        model.set_submodule(layer, new.get_submodule(layer))
        assert layer in accelerate(model, quantize=True).taken
    model.save_pretrained(tmp_path)
    assert json.loads((tmp_path / "config.json").read_text())["quantization_config"]["scale_fmt"] == "ue8m0"
    scales = load_file(tmp_path / "model.safetensors")[SCALES]
    assert torch.equal(scales.log2().round().exp2(), scales)
    assert torch.equal(sweep.logits(sweep.load(new, tmp_path, as_fp8=True)), sweep.logits(model))


BAD_SCALES = {
    "nan": (lambda scales: scales * torch.nan, "finite and positive"),
    "inf": (lambda scales: scales / 0, "finite and positive"),
    "negative": (lambda scales: -scales, "finite and positive"),
    "integers": (lambda scales: scales.int(), "not torch.int32"),
    "e4m3": (lambda scales: scales.to(torch.float8_e4m3fn), "not torch.float8_e4m3fn"),
    "transposed": (lambda scales: scales.T, "has the shape"),
    "no powers of two": (lambda scales: scales * 1.5, "powers of two"),
}


@pytest.mark.parametrize("name", BAD_SCALES)
def test_bad_scales_neither_enter_nor_leave(tmp_path, name):
    model, (spoil, reason) = fp8_model("ue8m0"), BAD_SCALES[name]
    expected, bad = sweep.logits(model), spoil(model.state_dict()[SCALES])
    whole = model.state_dict() | {SCALES: bad, "model.embed_tokens.weight": torch.zeros(64, 128).bfloat16()}
    for state in whole, {SCALES: bad}:
        with pytest.raises(InputError, match=reason):
            model.load_state_dict(state, strict=False)
    with pytest.raises(InputError, match=reason):
        model.get_submodule(f"{LAYER}.self_attn.q_proj").weight_scale_inv = torch.nn.Parameter(bad, requires_grad=False)
    with pytest.raises(InputError, match=f"{reason}|not in this quantised model's form"):
        model.save_pretrained(tmp_path, state_dict=whole)
    assert not list(tmp_path.glob("*.*"))
    assert torch.equal(sweep.logits(model), expected)


def test_bytes_are_exponents():
    model, other = fp8_model("ue8m0"), as_checkpoint(make_model("cpu", "qwen3_moe"), scale_fmt="ue8m0")
    expected = sweep.logits(model)
    for name, scales in other.named_parameters():
        if name.endswith("_scale_inv"):
            scales.data = scales.data.view(torch.uint8)
    model.load_state_dict(other.state_dict())
    accelerate(other)
    assert torch.equal(sweep.logits(model), expected)
    assert torch.equal(sweep.logits(other), expected)


BAD_WEIGHTS = {
    "not finite": (lambda state: {WEIGHT: torch.full((256, 128), torch.inf)}, "not finite"),
    "integers": (lambda state: {WEIGHT: torch.ones(256, 128).int()}, "without their scales"),
    "e5m2": (lambda state: state | {WEIGHT: state[WEIGHT].float().to(torch.float8_e5m2)}, "without their scales"),
    "cast without its scales": (lambda state: {WEIGHT: state[WEIGHT].bfloat16()}, "without their scales"),
    "round numbers beside scales": (lambda state: state | {WEIGHT: torch.ones(256, 128)}, "may be scaled or not"),
    "bf16 for an fp8 layer that was left": (lambda _: make_model("cpu", "qwen3_moe").state_dict(), "was left in"),
}


@pytest.mark.parametrize("name", BAD_WEIGHTS)
def test_weights_whose_scales_are_unknown_are_refused(name):
    model, (make, reason) = fp8_model(skip=["*.o_proj"]), BAD_WEIGHTS[name]
    state = make(model.state_dict())
    before = {key: each.float().clone() for key, each in model.state_dict().items()}
    with pytest.raises(InputError, match=reason):
        model.load_state_dict(state, strict=False)
    assert all(torch.equal(each.float(), before[key]) for key, each in model.state_dict().items())


def test_an_assigned_fp8_weight_needs_known_scales():
    layer = fp8_model().get_submodule(f"{LAYER}.self_attn.q_proj")
    with pytest.raises(InputError, match="without their scales"):
        layer.weight = torch.nn.Parameter(torch.randn(256, 128).to(torch.float8_e4m3fn))
