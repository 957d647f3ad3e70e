"""The shape of the source tree, and that the contracts which hold its imports can fail."""

import ast
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGES = "client", "kernels", "service", "tilebook", "tuner"

# For each contract: a module, and an import that it must not have.
BREACHES = {
    "Imports point one way": ("kernels/vectors.py", "tilebook.tuner.books.grids"),
    "Kernels build on simpler kernels": ("kernels/rows/quantize_launch.py", "tilebook.kernels.gemm.kinds"),
    "The kernels' runtime knows no kernel": ("kernels/runtime/pending.py", "tilebook.kernels.new.config"),
    "The search and plans stand on the rest of the tuner": ("tuner/measure/timer.py", "tilebook.tuner.search.batches"),
    "Reading a model knows no plan, book or GPU": ("tuner/plans/reading/mlp.py", "tilebook.tuner.plans.plan"),
    "The client's rooms point one way": ("client/runtime/cap.py", "tilebook.client.ops.gemm"),
    "No engine knows another": ("client/engines/vllm/start.py", "tilebook.client.engines.sglang.start"),
    "Lookups, plans and the search load no torch": ("client/remote/misses.py", "tilebook.kernels.tensors"),
}


def modules(*folders):
    return [path for folder in folders for path in (ROOT / folder).rglob("*.py")]


def test_every_package_says_what_lives_there():
    files = {path.with_name("__init__.py") for path in modules(*PACKAGES)}
    assert [file for file in files if not ast.get_docstring(ast.parse(file.read_bytes()))] == []


def test_each_contract_catches_its_breach(tmp_path):
    package = shutil.copytree(ROOT / "tilebook", tmp_path / "tilebook", ignore=shutil.ignore_patterns("__pycache__"))
    (package / "kernels/new").mkdir()  # a kernel that no contract names
    (package / "kernels/new/__init__.py").touch()
    (package / "kernels/new/config.py").touch()
    for file, module in BREACHES.values():
        with (package / file).open("a") as source:
            print(f"import {module}", file=source)
    command = [Path(sys.executable).with_name("lint-imports"), "--no-cache", ROOT / "pyproject.toml"]
    done = subprocess.run(command, cwd=tmp_path, env=os.environ | {"COLUMNS": "200"}, capture_output=True, text=True)
    assert [name for name in BREACHES if f"{name} BROKEN" not in done.stdout] == [], done.stdout + done.stderr
