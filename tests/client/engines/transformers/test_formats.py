"""Checkpoints with scales for tensors and channels, as each producer writes them, through `from_pretrained`."""

import copy
import json

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from support.engines.models import LAYER, make_model
from tilebook import InputError, accelerate
from tilebook.client.runtime import session
from tilebook.kernels.rows.quantize_reference import dequantize_weights, quantize_weights

pytestmark = pytest.mark.usefixtures("exact_rounding")

INPUT_SCALE = 2**-3  # of a layer that gets inputs of up to 56


def compressed_tensors(strategy, inputs):
    fp8 = {"num_bits": 8, "type": "float", "symmetric": True}
    weights = fp8 | {"strategy": strategy} | ({"block_structure": [128, 128]} if strategy == "block" else {})
    group = {"targets": ["Linear"], "weights": weights, "input_activations": inputs and fp8 | inputs}
    state = {"format": "float-quantized", "quantization_status": "compressed", "ignore": ["lm_head"]}
    return {"quant_method": "compressed-tensors", "config_groups": {"group_0": group}} | state


def fp8(scheme):
    return {"quant_method": "fp8", "weight_block_size": None, "activation_scheme": scheme}


BY_TOKEN, BY_GROUP = {"strategy": "token", "dynamic": True}, {"strategy": "group", "group_size": 128, "dynamic": True}
# The config, a weight's scales, their name and the shape of one, and the name of the input's scale.
FORMATS = {
    "fp8": (fp8("static"), "tensor", "weight_scale_inv", (), "activation_scale"),
    "fp8 dynamic": (fp8("dynamic"), "tensor", "weight_scale_inv", (), None),
    "static": (compressed_tensors("tensor", {"strategy": "tensor"}), "tensor", "weight_scale", (1,), "input_scale"),
    "channel": (compressed_tensors("channel", BY_TOKEN), "channel", "weight_scale", None, None),
    "block": (compressed_tensors("block", BY_GROUP), "block", "weight_scale", None, None),
    "weights alone": (compressed_tensors("channel", None), "channel", "weight_scale", None, None),
    "modelopt": ({"quant_method": "modelopt", "quant_algo": "FP8"}, "tensor", "weight_scale", (), "input_scale"),
    "old modelopt": (None, "tensor", "weight_scale", (), "input_scale"),
}


@pytest.fixture
def load(device, monkeypatch):
    """transformers dequantises its own fp8 format unless it sees a GPU."""
    if device == "cpu":
        quantizer = transformers.quantizers.quantizer_finegrained_fp8.FineGrainedFP8HfQuantizer
        monkeypatch.setattr(quantizer, "validate_environment", lambda *_, **__: None)
    return lambda folder: transformers.AutoModelForCausalLM.from_pretrained(folder, device_map=device)


def write(folder, name, device, model_type="llama", **fields):
    """Returns the model with the checkpoint's weights, dequantised."""
    config, strategy, scales_name, shape, input_name = FORMATS[name]
    make_model("cpu", model_type, **fields).save_pretrained(folder)
    make_model("cpu", model_type, **fields).config.save_pretrained(folder / "wide")
    state, wide = load_file(folder / "model.safetensors"), load_file(folder / "model.safetensors")
    for key in [key for key in state if key.endswith("_proj.weight")]:
        weight, prefix = state[key].float() * torch.rand(len(state[key]), 1).add(0.5), key.removesuffix("weight")
        if strategy == "block":
            state[key], scales = quantize_weights(weight)
            wide[key] = dequantize_weights(state[key], scales).bfloat16()
        else:
            scales = weight.abs().amax(1 if strategy == "channel" else (0, 1), keepdim=True) / 448
            state[key] = (weight / scales).to(torch.float8_e4m3fn)
            wide[key] = (state[key].float() * scales).bfloat16()
        state[prefix + scales_name] = scales if shape is None or ".experts." in key else scales.view(shape)
        if input_name:
            state[prefix + input_name] = torch.full(shape, INPUT_SCALE)
    save_file(state, folder / "model.safetensors")
    save_file(wide, folder / "wide" / "model.safetensors")
    fields = json.loads((folder / "config.json").read_text()) | ({"quantization_config": config} if config else {})
    (folder / "config.json").write_text(json.dumps(fields))
    return transformers.AutoModelForCausalLM.from_pretrained(folder / "wide", device_map=device)


def logits(model):
    return model(torch.arange(3, device=model.device)[None]).logits.float()


def assert_agree(fast, twin):
    """fp8 activations cost about 3% in each GEMM."""
    assert (logits(fast) - logits(twin)).norm() < 0.15 * logits(twin).norm()


@pytest.mark.parametrize("name", [name for name in FORMATS if name != "weights alone"])
def test_a_checkpoint_is_taken_and_saved_in_its_own_format(device, load, tmp_path, name):
    twin, fast = write(tmp_path, name, device, attention_bias=True), load(tmp_path)
    skip = ["*.o_proj"] if name in ("static", "channel", "block") else []
    report = accelerate(fast, skip=skip)
    assert list(report.taken.values()).count("linear") == 7 - len(skip)
    assert_agree(fast, twin)
    assert fast.get_submodule(f"{LAYER}.mlp.up_proj").weight.dtype == torch.float8_e4m3fn
    asked = {(each.problem.op, each.problem.n, each.problem.variant) for each in session.active.choices.values()}
    assert asked == {(shape["op"], shape["n"], shape.get("variant", "")) for shape in report.shapes([3])}
    assert (("quantize_rowwise", 128, "static=1") in asked) == bool(FORMATS[name][-1])

    fast.save_pretrained(tmp_path / "again")
    before, after = (load_file(folder / "model.safetensors") for folder in (tmp_path, tmp_path / "again"))
    assert before.keys() == after.keys()
    for key in before:
        torch.testing.assert_close(after[key].float(), before[key].float(), rtol=2**-8, atol=0, msg=key)


def test_transformers_own_module_for_compressed_tensors(device, load, tmp_path, monkeypatch):
    """`use_optimized_inference` brings it, if transformers sees a GPU."""
    quantizer = transformers.quantizers.quantizer_compressed_tensors.CompressedTensorsHfQuantizer
    monkeypatch.setattr(
        quantizer, "validate_environment", lambda self, *_, **__: vars(self).update(use_fp8_kernel=True)
    )
    twin, fast = write(tmp_path, "static", device), load(tmp_path)
    assert type(fast.get_submodule(f"{LAYER}.mlp.up_proj")).__name__ == "CompressedTensorsFP8Linear"
    assert list(accelerate(fast).left) == ["lm_head"]
    assert_agree(fast, twin)
    fast.save_pretrained(tmp_path / "again")
    accelerate(again := load(tmp_path / "again"))
    assert torch.equal(logits(again), logits(fast))


@pytest.mark.parametrize("name", ["fp8", "channel"])
@pytest.mark.parametrize("dequantize", [False, True])
def test_scales_that_transformers_has_used_up_are_not_missed(device, load, tmp_path, name, dequantize):
    twin = write(tmp_path, name, device, "qwen3_moe")
    config = json.loads((tmp_path / "config.json").read_text())
    config["quantization_config"]["dequantize"] = dequantize
    (tmp_path / "config.json").write_text(json.dumps(config))
    accelerate(fast := load(tmp_path))
    assert_agree(fast, twin)


def test_experts_with_a_scale_for_each_tensor(device, load, tmp_path):
    twin, fast = write(tmp_path, "fp8 dynamic", device, "qwen3_moe"), load(tmp_path)
    report = accelerate(fast)
    assert report.taken[f"{LAYER}.mlp.experts"] == "experts"
    assert_agree(fast, twin)
    asked = {(choice.problem.op, choice.problem.variant) for choice in session.active.choices.values()}
    assert {(shape["op"], shape.get("variant", "")) for shape in report.shapes([3])} == asked
    fast.save_pretrained(tmp_path / "again")
    accelerate(again := load(tmp_path / "again"))
    assert torch.equal(logits(again), logits(fast))


@pytest.mark.parametrize("name", ["fp8", "channel"])
def test_scales_follow_casts_copies_and_new_weights(device, load, tmp_path, name):
    twin, fast = write(tmp_path, name, device), load(tmp_path)
    assert accelerate(fast) == accelerate(fast)
    assert torch.equal(logits(copy.deepcopy(fast)), logits(fast))
    mlp, x = fast.get_submodule(f"{LAYER}.mlp"), torch.randn(128, 3, device=device).bfloat16().T
    assert torch.equal(torch.compile(mlp, fullgraph=True, backend="eager")(x), mlp(x))
    for dtype in torch.float16, torch.float64:  # transformers refuses a cast of the whole model
        cast = copy.deepcopy(fast)
        for part in cast.lm_head, *cast.model.children():
            part.to(dtype)
        assert_agree(cast, twin)
    for weight in twin.model.layers.parameters():
        weight.data *= -0.5
    fast.load_state_dict(twin.state_dict(), strict=False)
    assert_agree(fast, twin)
    fast.save_pretrained(tmp_path / "again")  # transformers reads compressed-tensors' scales into bf16
    accelerate(again := load(tmp_path / "again"))
    assert torch.equal(logits(again), logits(fast))


def test_a_scheme_that_keeps_its_inputs_wide_or_a_model_that_has_run_is_left(device, load, tmp_path):
    for name, reason in (
        ("weights alone", "not fp8 for its weights and inputs"),
        ("channel", "has dequantized its weights"),
    ):
        write(tmp_path / name, name, device)
        model = load(tmp_path / name)
        expected = logits(model if name == "channel" else load(tmp_path / name))
        report = accelerate(model, quantize=True)
        assert "linear" not in report.taken.values()
        assert reason in report.left[f"{LAYER}.mlp.up_proj"]
        assert (logits(model) - expected).norm() < 0.03 * expected.norm()


class ReadsItsWeight(transformers.models.llama.modeling_llama.LlamaMLP):
    def forward(self, x):
        return torch.nn.functional.linear(self.act_fn(self.gate_proj(x)) * self.up_proj(x), self.down_proj.weight)


@pytest.mark.parametrize("name", ["channel", "modelopt"])
def test_a_weight_that_the_model_reads_itself_is_widened(device, load, tmp_path, name):
    twin, fast = write(tmp_path, name, device), load(tmp_path)
    fast.get_submodule(f"{LAYER}.mlp").__class__ = ReadsItsWeight
    for _ in range(2):
        assert f"{LAYER}.mlp.down_proj" in accelerate(fast).left
        assert_agree(fast, twin)
    if name == "modelopt":
        with pytest.raises(InputError, match="cannot be saved"):
            fast.save_pretrained(tmp_path / "again")


def test_a_plain_weight_of_round_numbers_is_not_taken_for_modelopts(device, load, tmp_path):
    write(tmp_path, "channel", device)
    for folder in tmp_path, tmp_path / "wide":
        model = load(folder)
        model.lm_head.weight.data[0] = 1
        assert "lm_head" in accelerate(model).left


def test_scales_that_cannot_be_restored_are_an_error_and_change_nothing(device, load, tmp_path):
    write(tmp_path, "modelopt", device, "qwen3_moe")
    model = load(tmp_path)
    with pytest.raises(InputError, match=r"dropped model.layers.0.mlp.experts.0.down_proj.weight_scale"):
        accelerate(model)
    assert {weight.dtype for weight in model.parameters()} == {torch.bfloat16}


def test_scales_come_only_from_the_files_of_these_very_weights(device, load, tmp_path):
    write(tmp_path / "own", "modelopt", device)
    write(tmp_path / "other", "modelopt", device, initializer_range=0.2, vocab_size=32)
    for folder, lost in ("other", "model.layers.0.mlp.down_proj.weight_scale"), ("gone", "the scales"):
        model = load(tmp_path / "own")
        model.config.name_or_path = str(tmp_path / folder)
        with pytest.raises(InputError, match=f"dropped {lost} of its ModelOpt checkpoint"):
            accelerate(model)
