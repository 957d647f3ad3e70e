"""A layer is taken only if its own code is shown to compute what our kernels do."""

import pytest
import torch
import transformers
from torch import nn
from transformers.models.llama.modeling_llama import LlamaRMSNorm
from transformers.models.qwen3_moe.modeling_qwen3_moe import Qwen3MoeExperts

from support.engines.models import LAYER, as_checkpoint, make_model, sweep
from tilebook import accelerate

EXPERTS = f"{LAYER}.mlp.experts"


@pytest.fixture(autouse=True)
def references():
    with sweep.reference_kernels():
        yield


def with_methods(base, **methods):
    return lambda module: setattr(module, "__class__", type("Changed", (base,), methods))


def after(change, base=Qwen3MoeExperts):
    return with_methods(base, forward=lambda self, x, ids, shares: change(base.forward(self, x, ids, shares)))


def before(change, base=Qwen3MoeExperts):
    return with_methods(base, forward=lambda self, x, ids, shares: base.forward(self, *change(x, ids, shares)))


def clamped(limit):
    return with_methods(
        Qwen3MoeExperts, _apply_gate=lambda self, x: Qwen3MoeExperts._apply_gate(self, x.clamp(max=limit))
    )


CHANGED_EXPERTS = {
    "a clamp of 128": (clamped(128), "applies clamp"),
    "a clamp beyond any trial": (clamped(1e30), "applies clamp"),
    "a soft cap": (after(lambda out: (out / 1e30).tanh() * 1e30), "applies tanh"),
    "a branch on its values": (after(lambda out: out / 2 if out.sum() > 1e30 else out), "applies gt"),
    "a norm": (after(lambda out: nn.functional.rms_norm(out, out.shape[-1:])), "results differ"),
    "a small factor": (after(lambda out: out * 1.01), "results differ"),
    "another type": (after(lambda out: out.double()), "another shape or type"),
    "normalised shares": (before(lambda x, ids, w: (x, ids, w / w.sum(-1, keepdim=True))), "results differ"),
    "a path for one token": (before(lambda x, ids, w: (x * 2 if len(x) == 1 else x, ids, w)), "results differ"),
    "an idle last expert": (before(lambda x, ids, w: (x, ids, w * (ids != 3))), "results differ"),
    "a neutral parameter": (lambda e: setattr(e, "gains", nn.Parameter(torch.ones(4))), "would ignore its gains"),
    "a neutral buffer": (lambda e: e.register_buffer("shift", torch.zeros(4)), "would ignore its shift"),
    "an unknown flag": (lambda e: setattr(e, "has_new_step", True), "its has_new_step is True"),
    "an unknown option": (lambda e: setattr(e, "capacity", 10**6), "its capacity is 1000000"),
    "a hook inside": (lambda e: e.act_fn.register_forward_hook(lambda *_: None), "has a hook"),
    "another implementation": (lambda e: setattr(e.config, "_experts_implementation", "own"), "implementation is own"),
}


@pytest.mark.parametrize("name", CHANGED_EXPERTS)
def test_experts_that_compute_something_else_are_left(name):
    model, (change, reason) = make_model("cpu", "qwen3_moe", num_experts=4), CHANGED_EXPERTS[name]
    change(experts := model.get_submodule(EXPERTS))
    assert reason in accelerate(experts, quantize=True).left[""]
    assert experts.down_proj.dtype == torch.bfloat16


def test_another_class_of_the_same_experts_is_taken():
    after(lambda out: out.clone())(experts := make_model("cpu", "qwen3_moe").get_submodule(EXPERTS))
    assert accelerate(experts, quantize=True).taken == {"": "experts"}


@pytest.mark.parametrize("limit", [7, 128.0, 1e30])
def test_a_clamp_in_a_config_counts_in_fp8_modules_and_in_the_checkpoint(limit, tmp_path):
    """Qwen3's own experts ignore the field, while transformers' fp8 experts obey it."""
    model = make_model("cpu", "qwen3_moe", swiglu_limit=limit)
    assert EXPERTS in accelerate(as_checkpoint(model)).left
    assert EXPERTS in accelerate(model, quantize=True).taken
    model.save_pretrained(tmp_path)
    assert sweep.load(model, tmp_path, as_fp8=True).get_submodule(EXPERTS).down_proj.dtype == torch.bfloat16


@pytest.mark.skipif(not hasattr(transformers, "MuseSparkTextModel"), reason="this transformers has no Muse Spark")
def test_muse_spark_keeps_the_norm_after_its_experts():
    sizes = dict.fromkeys(["hidden_size", "intermediate_size", "moe_hidden_size", "moe_intermediate_size"], 128)
    counts = dict.fromkeys(["num_attention_heads", "num_key_value_heads", "num_experts_per_tok"], 2)
    tokens = {"vocab_size": 64, "bos_token_id": 1, "eos_token_id": 2}
    config = transformers.MuseSparkTextConfig(num_hidden_layers=1, num_local_experts=4, **sizes, **counts, **tokens)
    report = accelerate(transformers.MuseSparkTextModel(config).bfloat16(), quantize=True)
    assert "post_expert_norm" in report.left["layers.0.mlp.experts"]


CHANGED_NORMS = {
    "a clamp": lambda plain, x: plain(x.clamp(-1e4, 1e4)),
    "a clamp in fp16": lambda plain, x: plain(x.clamp(-6e4, 6e4) if x.dtype == torch.float16 else x),
    "no NaNs": lambda plain, x: plain(x).nan_to_num(),
    "an fp32 output": lambda plain, x: plain(x).float(),
    "other rows in four dimensions": lambda plain, x: plain(x.flip(1) if x.dim() == 4 else x),
    "a write into its input": lambda plain, x: x.copy_(plain(x)),
}


@pytest.mark.parametrize("name", CHANGED_NORMS)
def test_norms_that_compute_something_else_are_left(name):
    class ChangedRMSNorm(LlamaRMSNorm):
        def forward(self, x):
            return CHANGED_NORMS[name](super().forward, x)

    report = accelerate(nn.Sequential(LlamaRMSNorm(128), ChangedRMSNorm(128)))
    assert (list(report.taken), list(report.left)) == (["0"], ["1"])


def test_a_norm_whose_weight_is_a_buffer_is_left():
    norm = LlamaRMSNorm(128)
    norm.register_buffer("weight", norm._parameters.pop("weight").data)
    assert not accelerate(norm).taken


def test_a_linear_must_be_of_a_known_class_and_hold_only_known_tensors():
    model = nn.Sequential(type("FP8Linear", (nn.Linear,), {})(128, 128), nn.Linear(128, 128), nn.Linear(128, 128))
    model[1].register_buffer("pre_quant_scale", torch.ones(128))
    model[2].weight.data[0, 0] = torch.inf
    assert list(accelerate(model.bfloat16(), quantize=True).left.values()) == [
        "FP8Linear is not a plain linear",
        "our kernels would ignore its pre_quant_scale",
        "its weights are not all finite",
    ]


@pytest.mark.parametrize("mode", [torch.inference_mode, lambda: torch.autocast("cpu")], ids=["inference", "autocast"])
def test_the_callers_mode_changes_no_choice(mode):
    expected, model = accelerate(make_model("cpu", "qwen3_moe"), quantize=True), make_model("cpu", "qwen3_moe")
    with mode():
        assert accelerate(model, quantize=True) == expected


@pytest.mark.parametrize("model_type", ["llama", "qwen2", "mixtral", "deepseek_v3", "gemma", "gpt2", "bert"])
def test_the_common_models_are_taken(model_type):
    report = accelerate(sweep.small_model(model_type), quantize=True)
    expected = "output head", "GemmaRMSNorm is neither", "Conv1D is not"
    assert report.taken
    assert [reason for reason in report.left.values() if not any(each in reason for each in expected)] == []
