"""The kernels are those that their revisions were recorded for, and edits to a copy of them are told apart."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import tilebook
from tilebook.kernels import revisions
from tilebook.kernels.runtime import cuda_build, triton_build
from tilebook.tuner.ops import OPS
from tilebook.tuner.ops.invariance import Invariant

HERE = Path(__file__).parent
RECORDED = json.loads((HERE / "recorded.json").read_text())

# The revision that another package's op would get, for a kernel that takes code and constants from other modules.
SOURCE_REVISION = """
import sys
from tilebook.kernels.gpus import H100
from tilebook.kernels.revisions import revision_of
from tilebook.kernels.rows.quantize_config import QuantizeConfig, quantize_build
cases = [(dtype, gated) for dtype in ("bf16", "fp16", "fp32") for gated in (False, True)]
print(revision_of(quantize_build(QuantizeConfig(), dtype, H100, gated) for dtype, gated in cases))
assert not {"torch", "triton", "cuda"} & set(sys.modules)
"""
CUBIN = """
import hashlib
from tilebook.kernels.gpus import H100
from tilebook.kernels.rows.quantize_config import QuantizeConfig, quantize_build
from tilebook.kernels.runtime.cubins import fetch
print(hashlib.sha256(fetch(quantize_build(QuantizeConfig(), "bf16", H100)).image).hexdigest())
"""


def environment(**settings):
    """Without the settings that change what Triton compiles."""
    kept = {name: value for name, value in os.environ.items() if "TRITON" not in name and "PTXAS" not in name}
    return kept | settings


def fingerprints(*arguments, folder=HERE, **settings):
    """What it complains of. A process of its own keeps the mock GPU away from the other tests."""
    command = [sys.executable, folder / "fingerprints.py", *arguments]
    done = subprocess.run(command, env=environment(**settings), capture_output=True, text=True)
    return done.stderr.splitlines() or ["it failed in silence"] if done.returncode else []


@pytest.fixture
def pinned_compilers():
    found = [cuda_build._version(), triton_build._version()]
    if found != RECORDED["compilers"]:
        reason = f"the machine code was recorded with {RECORDED['compilers']}, not {found}"
        # `scripts/setup` pins them, unless a CUDA build of torch requires others.
        (pytest.skip if torch.version.cuda else pytest.fail)(reason)


class Copy:
    def __init__(self, folder):
        self.folder, self.kernels = folder, folder / "tilebook" / "kernels"
        ignored = shutil.ignore_patterns("__pycache__", "*.gz", "static")
        shutil.copytree(Path(tilebook.__file__).parent, self.kernels.parent, ignore=ignored)
        shutil.copytree(HERE, folder, ignore=ignored, dirs_exist_ok=True)

    def edit(self, file, old, new):
        text = (self.kernels / file).read_text()
        assert old in text
        (self.kernels / file).write_text(text.replace(old, new))

    def fingerprints(self, *arguments):
        return fingerprints(*arguments, folder=self.folder, PYTHONDONTWRITEBYTECODE="1")

    def run(self, script, python=sys.executable, **settings):
        env = environment(PYTHONPATH=str(self.folder), TILEBOOK_CACHE=str(self.folder / "cache"), **settings)
        return subprocess.check_output([python, "-BP", "-c", script], env=env, text=True).strip()


@pytest.fixture
def copy(tmp_path):
    return Copy(tmp_path)


def test_every_kernel_has_samples_and_is_launched_as_recorded():
    assert fingerprints("check", "--launches-only") == []


@pytest.mark.parametrize("room", ["gemm", "experts", "rows", "attention"])
def test_the_machine_code_is_as_recorded(room, pinned_compilers):
    assert fingerprints("check", room) == []


def test_every_space_takes_its_revision_from_the_table():
    spaces = [space for op in OPS.values() for space in op.spaces.values() if not isinstance(space, Invariant)]
    assert {space.revision for space in spaces} == {value for name, value in vars(revisions).items() if name.isupper()}


def test_an_unused_helper_a_name_or_a_line_changes_nothing(copy, pinned_compilers):
    helper = "namespace ptx {\n\nDEVICE int unused(int x) { return x + 1; }\n"
    copy.edit("gemm/hopper/cuda/ptx.cuh", "namespace ptx {\n", helper)
    copy.edit("rows/quantize_kernel.py", "import triton\n", "import triton\n\n# One more line.\n")
    for file in "rows/quantize_kernel.py", "rows/quantize_config.py":
        copy.edit(file, "tilebook_quantize", "tilebook_renamed")
    assert copy.fingerprints("check", "HOPPER_GATED_GEMM", "QUANTIZE") == []


def test_changed_machine_code_is_named(copy, pinned_compilers):
    copy.edit("rows/quantize_config.py", "MIN_AMAX = 1e-4", "MIN_AMAX = 1e-5")
    gated, quantize = copy.fingerprints("check", "HOPPER_GATED_GEMM", "QUANTIZE", "TRANSPOSE")
    assert gated.startswith("HOPPER_GATED_GEMM: its machine code changed")
    assert quantize.startswith("QUANTIZE: its machine code changed, so its stored times no longer hold. Set QUANTIZE =")


def test_a_changed_launch_and_a_kernel_without_samples_are_named(copy):
    copy.edit("gemm/hopper/launch.py", "gpu.num_sms * config.resident", "gpu.num_sms")
    copy.edit("rows/launch.py", "ceil_div(m, config.rows)", "m")
    copy.edit("experts/hopper/prepare.py", "smem_bytes=8 *", "smem_bytes=16 *")
    (copy.kernels / "gemm/hopper/cuda/new.cu").touch()
    (copy.kernels / "rows/new.py").write_text("@triton.jit\ndef tilebook_new(): ...")
    problems = copy.fingerprints("check", "--launches-only")
    tuned = [line.partition(":")[0] for line in problems if "its launch changed, so its stored times" in line]
    experts = [f"{name}_EXPERTS" for name in ("HOPPER", "BLOCK", "HOPPER_ROWWISE", "BF16", "MXFP4", "INT4")]
    assert tuned == ["HOPPER_GEMM", "HOPPER_ROWWISE_GEMM", *experts, "ROUTING", "NORM", "FUSED_NORM"]
    assert [line.split()[0] for line in problems if "has no sample" in line] == ["new.cu", "tilebook_new"]


def test_a_changed_kernel_is_recorded_only_under_a_new_revision(copy):
    copy.edit("attention/transpose_launch.py", "ceil_div(m, config.block_m)", "m")
    [problem] = copy.fingerprints("record", "TRANSPOSE")
    assert "Set TRANSPOSE =" in problem
    copy.edit("revisions.py", revisions.TRANSPOSE, problem.split('"')[1])
    assert copy.fingerprints("record", "TRANSPOSE") == []
    recorded = json.loads((copy.folder / "recorded.json").read_text())["kernels"]
    assert [name for name, row in RECORDED["kernels"].items() if row != recorded[name]] == ["TRANSPOSE"]


def test_a_revision_from_source_follows_imports_and_ignores_comments_and_moves(copy):
    before = copy.run(SOURCE_REVISION)
    copy.edit("rows/quantize_kernel.py", "\n@triton.jit\n", "\n# A remark.\n@triton.jit\n")
    copy.edit("rows/quantize_kernel.py", "config.MIN_AMAX", "FLOOR")
    copy.edit("rows/quantize_kernel.py", "import triton\n", "import triton\nfrom tilebook.kernels.sizes import FLOOR\n")
    copy.edit("sizes.py", "SCALE_BLOCK = 128", "FLOOR = 0.0001\nSCALE_BLOCK = 128")
    assert copy.run(SOURCE_REVISION) == before
    copy.edit("sizes.py", "FLOOR = 0.0001", "FLOOR = 0.001")
    assert copy.run(SOURCE_REVISION) != before


def test_other_pythons_give_the_same_revision_from_source(copy):
    found = [shutil.which(f"python3.{minor}") for minor in range(11, 20) if minor != sys.version_info.minor]
    found += Path.home().glob(".pyenv/versions/3.1[1-9]*/bin/python")
    pythons = [each for each in found if each and not subprocess.run([each, "-V"], capture_output=True).returncode]
    if not pythons:
        pytest.skip("no other Python is installed")
    (copy.folder / "platformdirs.py").touch()  # all that another Python would lack
    (copy.kernels.parent / "__init__.py").write_text("")
    assert {copy.run(SOURCE_REVISION, python) for python in pythons} == {copy.run(SOURCE_REVISION)}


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
