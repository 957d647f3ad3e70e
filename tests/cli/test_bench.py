"""`tilebook bench attention`."""

import csv
import os
import subprocess
import sys

import pytest


def bench(*arguments, **environment):
    command = [sys.executable, "-m", "tilebook", "bench", "attention", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment, check=False)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--seq", "1024,0"), "seq: must be numbers from 1"),
        (("--dim", "wide"), "dim: must be numbers from 1"),
        (("--csv", "no/such/folder/rows.csv"), "csv: "),
        ((), "this machine has no GPU"),
    ],
)
def test_a_failure_is_one_line(arguments, message):
    done = bench(*arguments, CUDA_VISIBLE_DEVICES="")
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith(f"tilebook: {message}")
    assert done.stderr.count("\n") == 1


@pytest.mark.gpu
def test_a_row_for_each_variant_with_each_stage(tmp_path):
    done = bench("--seq", 64, "--dim", 64, "--csv", tmp_path / "rows.csv")
    assert done.returncode == 0, done.stderr
    rows = list(csv.DictReader((tmp_path / "rows.csv").read_text().splitlines()))
    assert [row["variant"] for row in rows] == ["baseline", "tuned", "pytorch"]
    for stage in "qkv", "transpose", "scores", "softmax", "values", "output", "total":
        assert all(float(row[f"{stage}_us"]) > 0 for row in rows)
