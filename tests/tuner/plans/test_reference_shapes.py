"""Plans against a table of real models' GEMMs that was derived, separately, from vLLM's and SGLang's source."""

import csv
import re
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


def config_of(model):
    return load_config(str(MODELS / f"{model}.json"))


@pytest.mark.parametrize(("model", "tp", "ep"), [setting for setting in ROWS if setting not in MISALIGNED])
def test_the_gemms_are_exactly_the_listed_ones(model, tp, ep):
    expected = [
        (row["layer"], op, int(row["n"]), int(row["k"]), int(row["groups"]))
        for row in ROWS[model, tp, ep]
        for op in (("gemm_contiguous", "gemm_masked") if row["layer"].startswith("experts.") else ("gemm",))
    ]
    plan = plan_model(config_of(model), tp, ep)
    layers = [layer for layer in (*plan.layers, *plan.on_request) if layer.op != "experts"]
    assert [(layer.name, layer.op, layer.n, layer.k, layer.groups) for layer in layers if layer.k] == expected


@pytest.mark.parametrize(("model", "tp", "ep"), MISALIGNED)
def test_a_misaligned_setting_is_refused_for_the_listed_reason(model, tp, ep):
    with pytest.raises(InputError, match="misaligned") as raised:
        plan_model(config_of(model), tp, ep)
    evidence = ROWS[model, tp, ep][0]["evidence"]
    if shards := re.findall(r"([\w.]+) \[([\d, ]+)\]", evidence):
        plan = plan_model(config_of(model), tp, ep, skip_misaligned=True)
        reasons = {layer.name: layer.reason for layer in plan.skipped}
        for name, widths in shards:
            assert name in raised.value.reason
            assert any(f" {width} " in reasons[name] for width in widths.split(", "))
    else:
        assert evidence.removesuffix(" not divisible by tp") in raised.value.reason


@pytest.mark.parametrize(("tp", "ep"), [(4, 1), (8, 8), (1, 32)])
@pytest.mark.parametrize(
    ("name", "model"), [("deepseek-v3", "deepseek-ai--DeepSeek-V3"), ("qwen3-235b", "Qwen--Qwen3-235B-A22B-FP8")]
)
def test_an_example_plans_as_the_real_model_does(name, model, tp, ep):
    example = load_config(str(CHECKOUT / "examples" / f"{name}-sizes.json"))
    assert plan_model(example, tp, ep) == plan_model(config_of(model), tp, ep)
