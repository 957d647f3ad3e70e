"""The records of the norms, the quantisers and the attention ops."""

import pkgutil
import subprocess
import sys

import pytest
import torch

from tilebook.kernels.errors import InputError
from tilebook.kernels.gpus import gpu_named
from tilebook.kernels.runtime import triton_launch
from tilebook.kernels.tensors import gpu_of
from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.ops import OPS, space_of

NAMES = [name for name in OPS if not name.startswith(("gemm", "experts", "route", "decode"))]
WIDTHS = [*(128 * blocks for blocks in (1, 2, 3, 5, 8, 9, 16, 56, 65, 128, 129, 256, 257, 1024)), 1, 7, 64, 100, 257]
WIDTHS += 4097, 32_769


def problem_of(op, m, n, gpu="h100", **fields):
    return make_problem(m, n, 72 if OPS[op].uses_k else None, op=op, gpu=gpu, variant=OPS[op].any_variant, **fields)


def takes(op, n):
    try:
        return bool(problem_of(op, 1, n))
    except InputError:
        return False


def workload_of(op, n, device):
    # The interpreter rounds fp16 as a GPU does, but not bf16.
    dtype = "fp16" if "fp16" in OPS[op].dtypes else None
    problem = problem_of(op, 5, n, gpu_of(torch.empty(0, device=device).device).name, dtype=dtype)
    return pkgutil.resolve_name(OPS[op].workload)(problem, 2, device)


@pytest.mark.parametrize("op", NAMES)
@pytest.mark.parametrize("gpu", ["h100", "NVIDIA L4"])
def test_every_problem_has_a_few_legal_candidates(op, gpu):
    widths = [n for n in WIDTHS if takes(op, n)]
    assert 384 in widths
    for problem in (
        problem_of(op, m, n, gpu, dtype=dtype) for m in (1, 300, 1 << 20) for n in widths for dtype in OPS[op].dtypes
    ):
        space = space_of(problem)
        ranked = space.ranked(problem, 16)
        assert 1 <= len(set(ranked)) == len(ranked) <= 6, problem
        for config in space.baseline(problem), *ranked:
            assert space.legal(space.describe(config, problem), problem) == config, problem
            assert space.build(config, problem) == space.build(config, problem._replace(m=77)), problem
            assert space.build(config, problem).arch == gpu_named(gpu).arch


@pytest.mark.parametrize(("op", "n"), [(op, n) for op in NAMES for n in (384, 100) if takes(op, n)])
def test_a_workload_launches_the_build_that_the_space_names_and_sees_an_unwritten_output(op, n, device, monkeypatch):
    workload, builds = workload_of(op, n, device), []
    monkeypatch.setattr(triton_launch, "run", lambda build, *_: builds.append(build))
    space = space_of(workload.problem)
    config = space.predict(workload.problem)
    assert workload.fault(config)
    workload.run(config, 1)
    assert builds == [space.build(config, workload.problem)] * 2


# The interpreter misrounds casts to fp8.
@pytest.mark.parametrize("op", [pytest.param(op, marks=[pytest.mark.gpu] * ("quantize" in op)) for op in NAMES])
def test_a_workload_accepts_its_kernel(op, device):
    workload = workload_of(op, 384, device)
    space = space_of(workload.problem)
    for config in space.baseline(workload.problem), space.predict(workload.problem):
        assert workload.fault(config) is None, config


@pytest.mark.parametrize(
    ("op", "m", "n", "field"),
    [
        ("layernorm", 2**31, 8192, "m"),
        ("rmsnorm", 1, 131_073, "n"),
        ("softmax", 1, 131_073, "n"),
        ("add_rmsnorm_quantize", 1, 192, "n"),
        ("silu_mul_quantize", 1, 192, "n"),
    ],
)
def test_sizes_that_a_kernel_cannot_take_are_refused(op, m, n, field):
    with pytest.raises(InputError) as error:
        problem_of(op, m, n)
    assert error.value.field == field


def test_a_lookup_loads_neither_torch_nor_triton():
    script = f"""
import sys
from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.ops import OPS
from tilebook.tuner.books.resolve import resolve
for op in {NAMES}:
    resolve(make_problem(8, 256, 256 * OPS[op].uses_k, op=op, gpu="h100", variant=OPS[op].any_variant), [])
print(sorted({{"torch", "triton"}} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
