"""A tensor of a checkpoint that transformers drops is read back, or the model is refused."""

import json

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from support.engines.models import LAYER, make_model, sweep
from tilebook import InputError, accelerate

GATE = f"{LAYER}.mlp.gate_proj"
EXTRAS = ["self_attn.o_proj.bias", "self_attn.o_proj.pre_quant_scale", "self_attn.sinks", "input_layernorm.bias"]
EXTRAS += ["mlp.experts.post_expert_norm.weight", "mlp.shared_expert.up_proj.weight"]


@pytest.fixture(autouse=True)
def references():
    with sweep.reference_kernels():
        yield


def saved(folder, model_type="qwen3", quantize=True, tensors=lambda state: None, **quantization):
    """Returns the model whose checkpoint this was, before its tensors and its config were edited."""
    accelerate(model := make_model("cpu", model_type), quantize=quantize)
    model.save_pretrained(folder)
    state, config = load_file(folder / "model.safetensors"), json.loads((folder / "config.json").read_text())
    tensors(state)
    save_file(state, folder / "model.safetensors")
    config.get("quantization_config", {}).update(quantization)
    (folder / "config.json").write_text(json.dumps(config))
    return model


def loaded(model, folder, monkeypatch):
    quantizer = transformers.quantizers.quantizer_finegrained_fp8.FineGrainedFP8HfQuantizer
    monkeypatch.setattr(quantizer, "validate_environment", lambda *_, **__: None)
    return type(model).from_pretrained(folder)


@pytest.mark.parametrize(
    ("pattern", "options"),
    [(f"{LAYER}.mlp.gate", {}), (GATE, {"quantize": True}), (GATE, {"skip": [GATE]}), (f"{LAYER}.mlp", {})],
)
def test_a_linear_that_the_config_excludes_by_mistake_gets_its_scales(tmp_path, monkeypatch, pattern, options):
    model = saved(tmp_path, modules_to_not_convert=["lm_head", pattern])
    fast, expected = loaded(model, tmp_path, monkeypatch), sweep.logits(model)
    for _ in range(2):
        assert (GATE in accelerate(fast, **options).taken) == ("skip" not in options)
        assert sweep.error_of(fast, expected) < 1e-3
    fast.save_pretrained(tmp_path / "again")
    assert sweep.error_of(sweep.load(model, tmp_path / "again", as_fp8=False), expected) < 0.02


def test_shards_whose_config_does_not_say_fp8_get_their_scales(tmp_path):
    accelerate(model := make_model("cpu"), quantize=True)
    model.save_pretrained(tmp_path, max_shard_size="40KB")
    model.config.save_pretrained(tmp_path)
    assert list(accelerate(fast := type(model).from_pretrained(tmp_path)).left) == ["lm_head"]
    assert torch.equal(sweep.logits(fast), sweep.logits(model))


def test_experts_that_the_config_excludes_by_mistake_are_right_or_refused(tmp_path, monkeypatch):
    model = saved(tmp_path, "qwen3_moe", modules_to_not_convert=["lm_head", f"{LAYER}.mlp.experts"])
    fast = loaded(model, tmp_path, monkeypatch)
    if fast.get_parameter(f"{LAYER}.mlp.experts.down_proj").float().max() < 1:  # later versions dequantise them
        accelerate(fast)
        assert sweep.error_of(fast, sweep.logits(model)) < 0.02
    else:
        with pytest.raises(InputError, match=r"dropped model.layers.0.mlp.experts.0.down_proj.weight_scale_inv"):
            accelerate(fast, quantize=True)


def test_dropped_scales_are_refused_without_the_files(tmp_path, monkeypatch):
    fast = loaded(saved(tmp_path, modules_to_not_convert=["lm_head", GATE]), tmp_path, monkeypatch)
    (tmp_path / "model.safetensors").unlink()
    with pytest.raises(InputError, match=f"dropped the scales .* {GATE} can get them back only"):
        accelerate(fast)


@pytest.mark.parametrize("quantize", [False, True], ids=["bf16", "fp8"])
@pytest.mark.parametrize("key", EXTRAS)
def test_any_other_tensor_of_a_block_is_refused(tmp_path, monkeypatch, key, quantize):
    model = saved(tmp_path, "qwen3_moe", quantize, lambda state: state.update({f"{LAYER}.{key}": torch.ones(128)}))
    with pytest.raises(InputError, match=f"dropped {LAYER}.{key} of its checkpoint"):
        accelerate(loaded(model, tmp_path, monkeypatch))


def test_a_dequantised_layer_has_used_up_its_scales_and_nothing_else(tmp_path):
    model = saved(tmp_path, tensors=lambda state: state.update({f"{GATE}.bias": torch.ones(256)}))
    with pytest.raises(InputError, match=f"dropped {GATE}.bias"):
        accelerate(sweep.load(model, tmp_path, as_fp8=False))


def test_what_the_model_does_not_need_is_no_reason(tmp_path, monkeypatch):
    keys = "model.layers.1.eh_proj.weight", "mtp.fc.weight", f"{LAYER}.self_attn.k_proj.k_scale", f"{GATE}.input_scale"
    extra = {key: torch.ones(1) for key in keys} | {f"{GATE}.weight_zero_point": torch.zeros(1)}
    model = saved(tmp_path, tensors=lambda state: state.update(extra))
    fast = loaded(model, tmp_path, monkeypatch)
    assert list(accelerate(fast).left) == ["lm_head"]
    assert torch.equal(sweep.logits(fast), sweep.logits(model))
    assert not accelerate(loaded(model.model, tmp_path, monkeypatch)).left  # without its head


def test_modules_that_the_caller_has_replaced_are_no_reason(tmp_path, monkeypatch):
    fast = loaded(saved(tmp_path), tmp_path, monkeypatch)
    block = fast.get_submodule(LAYER)
    block.mlp, block.self_attn.q_norm, block.self_attn.o_proj = (torch.nn.Identity() for _ in range(3))
    assert f"{LAYER}.self_attn.q_proj" in accelerate(fast).taken


def test_a_weight_without_its_scales_in_the_file_is_refused(tmp_path, monkeypatch):
    model = saved(tmp_path, tensors=lambda state: state.pop(f"{GATE}.weight_scale_inv"))
    with pytest.raises(InputError, match=f"has {GATE}.weight without the weight_scale_inv"):
        accelerate(loaded(model, tmp_path, monkeypatch))


def test_scales_that_transformers_has_rounded_are_refused(tmp_path, monkeypatch):
    model = saved(tmp_path, scale_fmt="ue8m0")
    with pytest.raises(InputError, match="weight_scale_inv: scales must be powers of two"):
        accelerate(loaded(model, tmp_path, monkeypatch))


@pytest.mark.parametrize("excluded", [[], [GATE]], ids=["loaded", "read back"])
def test_bad_scales_in_the_file_are_refused_before_anything_changes(tmp_path, monkeypatch, excluded):
    def spoil(state):
        state[f"{GATE}.weight_scale_inv"][0] = torch.nan

    model = saved(tmp_path, tensors=spoil, modules_to_not_convert=["lm_head", *excluded])
    with pytest.raises(InputError, match=f"^{GATE}.weight_scale_inv: scales must be finite and positive, not nan"):
        accelerate(fast := loaded(model, tmp_path, monkeypatch))
    assert not any("forward" in vars(module) for module in fast.modules())
