"""A real vLLM with the plug-in gives what one without it gives. Each test starts engines, which takes minutes."""

import importlib.util
import json
import subprocess
import sys

import pytest
from cli.live.live_models import MODELS

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(importlib.util.find_spec("vllm") is None, reason="needs vLLM"),
    pytest.mark.timeout(900),
]

# The yardstick leaves the experts and attention on the same kernels, so it has fewer sources of rounding than we have.
# For scale: without its experts, the MoE model's log-probabilities move by 0.25, and by 0.004 if rounded to bf16.
SLACK = 2


@pytest.fixture(autouse=True)
def _no_warm_up(monkeypatch):
    monkeypatch.setenv("VLLM_DEEP_GEMM_WARMUP", "skip")  # it takes minutes, and no start is judged here


def race(kind, folder, *flags):
    (folder / "config.json").write_text(json.dumps(MODELS[kind]))
    flags = [*flags, "--rounds=1", "--steps=8", "--json", f"--logs={folder}"]
    if kind == "hybrid":  # FlashInfer's needs a compiler that not every installation has
        flags.append("--engine=gdn_prefill_backend=triton")
    command = [sys.executable, "-P", "-m", "tilebook", "bench", "vllm", folder, *flags]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("kind", ["dense", "moe", "tensor"])
def test_under_vllms_switch_a_prompt_gives_the_same_bits_in_every_batch(kind, tmp_path, monkeypatch):
    monkeypatch.setenv("VLLM_BATCH_INVARIANT", "1")
    report = race(kind, tmp_path, "--batch=1,8,64,160")
    assert "linear layers" in " ".join(report["plugin"])
    assert report["batch_invariant"] == {"stock": True, "tilebook": True}


@pytest.mark.parametrize("kind", MODELS)
def test_log_probabilities_are_as_close_to_stock_as_vllms_own_modes_are(kind, tmp_path):
    # One batch on each side of the sizes at which both engines change kernels.
    report = race(kind, tmp_path, "--batch=1,8,64", "--yardstick")
    ours, own, said = report["agreement"], report["yardstick"], " ".join(report["plugin"])
    print(kind, ours, own, said, *report["warnings"], sep="\n")

    taken = said.partition("Left to the engine")[0]
    assert "linear" in taken
    assert kind in ("dense", "tensor") or "expert layer" in taken
    assert own, report["warnings"]
    assert ours["mean_difference"] <= SLACK * own["mean_difference"]
    assert ours["same_token"] >= own["same_token"] - 0.1
