"""What `plan`, `tune` and the example say of a checkpoint's format."""

import json
import os
import subprocess
import sys

import pytest

from support.servers import SMALL_MODEL, TESTS

BF16 = {name: value for name, value in SMALL_MODEL.items() if name != "quantization_config"}
MODELOPT = {"producer": {"name": "modelopt"}, "quantization": {"quant_algo": "FP8"}}


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "model").mkdir()
    (folder / "config.json").write_text(json.dumps(BF16))
    return folder


def test_a_bf16_checkpoint_is_planned_as_it_is_unless_a_format_is_chosen(tilebook, folder):
    status, out, err = tilebook("plan", folder)
    assert (status, "take 100% of the weight bytes" in out.splitlines()[-1]) == (0, True)
    assert "hf_quant_config.json" in err
    assert "--format rowwise for vLLM's --quantization fp8" in err
    layers = json.loads(tilebook("plan", folder, "--json", "--all")[1])
    assert {(each["op"], each["format"]) for each in layers if "proj" in each["name"]} == {("gemm_bf16", "bf16")}

    _, out, err = tilebook("plan", folder, "--format", "rowwise")
    assert "gemm_rowwise" in out
    assert "100% of the weight bytes" in out.splitlines()[-1]
    assert "as if it were quantized" in err


def test_a_checkpoint_of_which_we_take_nothing_gets_one_line(tilebook, folder):
    (folder / "config.json").write_text(
        json.dumps(BF16 | {"quantization_config": {"quant_method": "awq"}, "dtype": "float16"})
    )
    status, out, err = tilebook("plan", folder, "--tp", 3)
    assert (status, "float16" in err, out.count("\n"), "int4" in out) == (0, True, 1, True)
    assert json.loads(tilebook("plan", folder, "--json")[1]) == []


def test_the_example_tunes_a_modelopt_checkpoint_in_its_format_and_else_says_what_it_lacks(site, folder):
    server = site.serve(gpus=1)

    def pretune():
        command = [sys.executable, TESTS.parent / "examples" / "pretune.py", folder / "config.json", "--m", "16"]
        return subprocess.run(command, env=os.environ | {"TILEBOOK_URL": server.url}, capture_output=True, text=True)

    assert "hf_quant_config.json" in pretune().stderr
    [in_bf16] = server.client.jobs()

    (folder / "hf_quant_config.json").write_text(json.dumps(MODELOPT))
    assert pretune().returncode == 0
    [job] = (each for each in server.client.jobs() if each.id != in_bf16.id)
    ops = {result.problem.op for result in server.client.job_results(job.id)}
    assert ("gemm_rowwise" in ops, "gemm" in ops) == (True, False)
