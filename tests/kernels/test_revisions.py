"""Edits to a copy of the real kernels, and which revisions and cache keys they change."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import tilebook.kernels

# What release 0.1.0 called them. After changing a kernel on purpose, put its new revision here.
RELEASED = {
    "gemm.hopper.build": "6658d7b26497",
    "gemm.portable.config": "abb9fff41034",
    "rows.norm_config": "9bfe08c86299",
    "rows.quantize_config": "771cb9e040b5",
    "attention.matmul_config": "0ff3925414ab",
    "attention.softmax_config": "61661d139426",
    "attention.transpose_config": "cb7fbaa79c46",
}
HOPPER, PORTABLE, NORM, QUANTIZE, MATMUL, SOFTMAX, TRANSPOSE = RELEASED

REVISIONS = f"""
import importlib, json, sys
revisions = {{name: importlib.import_module("tilebook.kernels." + name).revision() for name in {list(RELEASED)}}}
assert not {{"torch", "triton", "cuda"}} & set(sys.modules)
print(json.dumps(revisions))
"""
CUBIN = """
import hashlib, json
from tilebook.kernels.gpus import H100
from tilebook.kernels.rows.quantize_config import QuantizeConfig, quantize_build
from tilebook.kernels.runtime.cubins import fetch
print(json.dumps(hashlib.sha256(fetch(quantize_build(QuantizeConfig(), "bf16", H100)).image).hexdigest()))
"""


class Copy:
    def __init__(self, folder):
        self.folder, self.kernels = folder, folder / "tilebook" / "kernels"
        shutil.copytree(Path(tilebook.kernels.__file__).parent, self.kernels, ignore=shutil.ignore_patterns("*.pyc"))
        self.kernels.with_name("__init__.py").touch()
        (folder / "platformdirs.py").write_text("")  # all that another Python would lack

    def edit(self, file, old, new):
        text = (self.kernels / file).read_text()
        assert old in text
        (self.kernels / file).write_text(text.replace(old, new))

    def run(self, script, python=sys.executable, **settings):
        settings |= {"PYTHONPATH": str(self.folder), "TILEBOOK_CACHE": str(self.folder / "cache")}
        env = os.environ | {"TRITON_INTERPRET": "0"} | settings
        return json.loads(subprocess.check_output([python, "-BP", "-c", script], env=env))

    def changed(self, python=sys.executable):
        return {name for name, revision in self.run(REVISIONS, python).items() if revision != RELEASED[name]}


@pytest.fixture
def copy(tmp_path):
    return Copy(tmp_path)


def test_comments_spacing_and_moves_keep_the_released_revisions(copy):
    copy.edit("gemm/hopper/cuda/roles.cuh", "  __syncthreads();", '  /* all\n "meet" */ __syncthreads ( ) ;  // here\n')
    copy.edit("gemm/hopper/cuda/ptx.cuh", "\n", "\r\n")
    copy.edit("gemm/hopper/build.py", "        config = self.config\n", "        config = self.config  # a remark\n")
    copy.edit("gemm/hopper/build.py", "DEVICE void wgmma(", "// One slab.\nDEVICE  void  wgmma(")
    (copy.kernels / "gemm/hopper/cuda/unused.cuh").write_text("int unused;")
    copy.edit("gemm/kinds.py", "    MASKED = 2\n", "    MASKED = 2\n    LATER = 3\n")
    copy.edit("gemm/hopper/build.py", "for kind in Kind}", "for kind in list(Kind)[:3]}")
    copy.edit("rows/quantize_kernel.py", "The fp8 values and", "Other words, and")
    copy.edit("rows/quantize_kernel.py", "tl.abs(wide), 1)", "tl.abs( wide ),  # a remark\n 1,)")
    copy.edit("rows/quantize_kernel.py", "config.MIN_AMAX", "FLOOR")
    copy.edit("rows/quantize_kernel.py", "import triton\n", "import triton\nfrom tilebook.kernels.sizes import FLOOR\n")
    copy.edit("sizes.py", "SCALE_BLOCK = 128", "FLOOR = 0.0001\nSCALE_BLOCK = 128")
    (copy.kernels / "rows/kernel.py").rename(copy.kernels / "rows/moved.py")
    for user in "rows/norm_kernel.py", "attention/softmax_kernel.py":
        copy.edit(user, "rows.kernel import", "rows.moved import")
    assert copy.changed() == set()


@pytest.mark.parametrize(
    ("file", "old", "new", "changed"),
    [
        ("rows/quantize_config.py", "MIN_AMAX = 1e-4", "MIN_AMAX = 1e-5", {QUANTIZE, NORM}),
        ("rows/quantize_config.py", '"*fp8e4nv:16"', '"*fp8e4nv"', {QUANTIZE}),
        ("rows/kernel.py", "tl.max(values, 1,", "tl.min(values, 1,", {SOFTMAX}),  # the norms do not call it
        ("gemm/kinds.py", "MASKED = 2", "MASKED = 3", {HOPPER, PORTABLE}),
        ("gemm/hopper/build.py", '"UNROLL": config.unroll', '"UNROLL": 1', {HOPPER}),
        ("gemm/hopper/build.py", "p, 1, 1;", "p, 1, -1;", {HOPPER}),
        ("gemm/hopper/config.py", "(104, 32)", "(96, 40)", {HOPPER}),
        ("gemm/hopper/config.py", "accumulators + 36", "accumulators + 40", {HOPPER}),
        ("gemm/hopper/config.py", "== 128 * 256 and self.split_k == 1", "== 0", {HOPPER}),
        ("gemm/hopper/cuda/ptx.cuh", "threadIdx.x % 32", "threadIdx.x & 31", {HOPPER}),
    ],
)
def test_a_real_change_renames_the_kernels_that_it_reaches(copy, file, old, new, changed):
    copy.edit(file, old, new)
    assert copy.changed() == changed


def test_other_pythons_give_the_same_revisions(copy):
    found = [shutil.which(f"python3.{minor}") for minor in range(11, 20) if minor != sys.version_info.minor]
    found += Path.home().glob(".pyenv/versions/3.1[1-9]*/bin/python")
    pythons = [each for each in found if each and not subprocess.run([each, "-V"], capture_output=True).returncode]
    if not pythons:
        pytest.skip("no other Python is installed")
    assert {python: copy.changed(python) for python in pythons} == {python: set() for python in pythons}


def test_the_cache_gives_no_old_cubin_after_a_change_of_a_constant_or_of_ptxas(copy):
    from triton import knobs

    ptxas = copy.folder / "ptxas"
    real = getattr(knobs.nvidia, "ptxas_blackwell", knobs.nvidia.ptxas).path
    ptxas.write_text(f'#!/bin/sh\n[ "$1" = --version ] && echo patched\nexec {real} --opt-level 1 "$@"\n')
    ptxas.chmod(0o755)
    cubins = [copy.run(CUBIN), copy.run(CUBIN, DISABLE_PTXAS_OPT="1"), copy.run(CUBIN, PTXAS_OPTIONS="--opt-level 2")]
    cubins.append(copy.run(CUBIN, TRITON_PTXAS_PATH=str(ptxas), TRITON_PTXAS_BLACKWELL_PATH=str(ptxas)))
    copy.edit("rows/quantize_config.py", "MIN_AMAX = 1e-4", "MIN_AMAX = 1e-5")
    cubins.append(copy.run(CUBIN))
    assert len(set(cubins)) == len(list((copy.folder / "cache" / "cubins").iterdir())) == 5
