"""Plans against a table of real models' GEMMs that was derived, separately, from vLLM's and SGLang's source."""

import csv
import re
import runpy
from pathlib import Path

import pytest

from tilebook.kernels.errors import InputError
from tilebook.tuner.plans import load_config, plan_model

CHECKOUT = Path(__file__).resolve().parents[3]
MODELS = CHECKOUT.parent / "shared" / "models"

if not (MODELS / "shapes.csv").exists():
    pytest.skip("the publishers' configs and their shapes.csv are not beside this checkout", allow_module_level=True)

ROWS = {}
for row in csv.DictReader((MODELS / "shapes.csv").read_text().splitlines()):
    ROWS.setdefault((row["model"], int(row["tp"]), int(row["ep"])), []).append(row)
MISALIGNED = [setting for setting, rows in ROWS.items() if rows[0]["layer"] == "MISALIGNED"]
CURRENT = list(csv.DictReader((MODELS / "current.csv").read_text().splitlines()))
CURRENT_SHAPES = list(csv.DictReader((MODELS / "current-shapes.csv").read_text().splitlines()))


def config_of(model):
    return load_config(str(MODELS / f"{model}.json"))


@pytest.mark.parametrize(("model", "tp", "ep"), [setting for setting in ROWS if setting not in MISALIGNED])
def test_the_gemms_are_exactly_the_listed_ones(model, tp, ep):
    expected = [
        (row["layer"], op, int(row["n"]), int(row["k"]), int(row["groups"]))
        for row in ROWS[model, tp, ep]
        for op in (("gemm_contiguous", "gemm_masked") if row["layer"].startswith("experts.") else ("gemm",))
    ]
    plan = plan_model(config_of(model), tp, ep, format="block")
    layers = [
        layer for layer in (*plan.layers, *plan.on_request) if layer.op in ("gemm", "gemm_contiguous", "gemm_masked")
    ]
    assert [(layer.name, layer.op, layer.n, layer.k, layer.groups) for layer in layers if layer.k] == expected


@pytest.mark.parametrize(("model", "tp", "ep"), [setting for setting in MISALIGNED if "SmolLM2" not in setting[0]])
def test_a_misaligned_setting_is_refused_for_the_listed_reason(model, tp, ep):
    with pytest.raises(InputError, match="misaligned") as raised:
        plan_model(config_of(model), tp, ep, format="block")
    shards = re.findall(r"([\w.]+) \[(\d+)\]", ROWS[model, tp, ep][0]["evidence"])
    assert shards
    for name, width in shards:
        assert f"in {name}, a shard of {width} " in raised.value.reason


def test_smollm2s_attention_fits_at_no_tp():
    plan = plan_model(config_of("HuggingFaceTB--SmolLM2-135M-Instruct"), format="block")
    assert [layer.name for layer in plan.left] == ["qkv_proj", "o_proj", "mlp.gate_up_proj"]


@pytest.mark.parametrize("row", CURRENT, ids=lambda row: row["model"])
def test_a_current_model_has_the_listed_formats_and_shapes_and_most_of_it_is_taken(row):
    plan = plan_model(config_of(row["model"]), int(row["tp"]), int(row["ep"]))
    assert plan.share >= 0.85
    found = set()
    for layer in (
        each
        for each in (*plan.layers, *plan.left)
        if each.k and not re.match(r"router|lm_head|.*\battention$", each.name)
    ):
        if layer.name == "experts":
            found |= {
                ("experts.w13", layer.format, (1 + ("gated=0" not in layer.variant)) * layer.n, layer.k, layer.groups)
            }
            found |= {("experts.w2", layer.format, layer.k, layer.n, layer.groups)}
        else:
            found.add((layer.name, layer.format, layer.n, layer.k, layer.groups))
    experts = {format for name, format, *_ in found if name.startswith("experts.")}
    linears = {format for name, format, *_ in found if not name.startswith("experts.")}
    assert (experts or {"none"}) == {row["expert_format"]}
    assert linears | {"bf16"} == {*row["linear_format"].split("+"), "bf16"}
    listed = [each for each in CURRENT_SHAPES if each["model"] == row["model"]]
    if listed:
        assert found == {(r["layer"], r["format"], int(r["n"]), int(r["k"]), int(r["groups"])) for r in listed}


@pytest.mark.parametrize(
    ("model", "percent", "gemm"),
    [
        ("nvidia--DeepSeek-V4-Flash-NVFP4", 74, "gemm"),
        ("meta-llama--Meta-Llama-3.1-405B-Instruct-FP8", 100, "gemm_rowwise"),
    ],
)
def test_the_share_of_a_checkpoint_with_an_unusual_config(model, percent, gemm):
    plan = plan_model(config_of(model), 8)
    assert 100 * plan.share == pytest.approx(percent, abs=2.5)
    assert {layer.op for layer in plan.layers if "gemm" in layer.op} == {gemm, "gemm_bf16"}


EXAMPLES = {
    "deepseek-v3": "deepseek-ai--DeepSeek-V3",
    "deepseek-v3.2": "deepseek-ai--DeepSeek-V3.2",
    "deepseek-v4-flash": "deepseek-ai--DeepSeek-V4-Flash",
    "devstral-2": "mistralai--Devstral-2-123B-Instruct-2512",
    "gemma-3-27b": "google--gemma-3-27b-it",
    "gemma-4-26b": "google--gemma-4-26B-A4B",
    "gpt-oss-120b": "openai--gpt-oss-120b",
    "kimi-k3": "moonshotai--Kimi-K3",
    "llama-3.1-8b": "meta-llama--Meta-Llama-3.1-8B",
    "llama-3.1-70b": "nvidia--Llama-3.1-70B-Instruct-FP8",
    "llama-4-scout": "RedHatAI--Llama-4-Scout-17B-16E-Instruct-FP8-dynamic",
    "mimo-v2-flash": "XiaomiMiMo--MiMo-V2-Flash",
    "nemotron-3-super": "nvidia--NVIDIA-Nemotron-3-Super-120B-A12B-FP8",
    "qwen3-235b": "Qwen--Qwen3-235B-A22B-FP8",
    "qwen3-8b": "Qwen--Qwen3-8B-FP8",
    "qwen3-next-80b": "Qwen--Qwen3-Next-80B-A3B-Instruct",
    "qwen3.5-122b": "Qwen--Qwen3.5-122B-A10B-FP8",
    "qwen3.5-27b": "Qwen--Qwen3.5-27B",
}


@pytest.mark.parametrize("setting", [{"tp": 4}, {"tp": 8, "dp": 2}])
@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_plans_as_the_real_model_does(name, setting):
    example = plan_model(load_config(str(CHECKOUT / "examples" / f"{name}-sizes.json")), **setting)
    real = plan_model(config_of(EXAMPLES[name]), **setting)
    assert set(example.shapes()) == set(real.shapes())
    assert {(each.name, each.n, each.k) for each in example.left} == {(each.name, each.n, each.k) for each in real.left}
    assert example.share == pytest.approx(real.share, abs=0.01)


def test_the_shipped_books_cover_every_current_model():
    deployments = runpy.run_path(str(CHECKOUT / "scripts" / "ship_books.py"))["DEPLOYMENTS"]
    wanted = {(row["model"], int(row["tp"]), int(row["ep"])) for row in CURRENT}
    assert wanted <= {(EXAMPLES.get(each.model), each.tp, each.ep) for each in deployments}
