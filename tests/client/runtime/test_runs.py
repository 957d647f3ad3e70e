"""A run of ops as one call. On the CPU, a kernel that adds through addresses stands in for ours."""

import ctypes

import pytest
import torch

import tilebook
from tilebook.client.runtime import custom_ops, eager, runs, session
from tilebook.client.runtime.runs import Program
from tilebook.kernels.gemm.kinds import Kind
from tilebook.kernels.runtime.pending import Pending, submit

KEPT = torch.ones(4)


def plan_add(a, b, skip):
    """Its output starts `skip` values into what it allocates."""
    size, out = len(a), a.new_empty(skip + len(a))[skip:]

    def launcher(*tensors):
        x, y, to = ((ctypes.c_float * size).from_address(each.data_ptr()) for each in tensors)
        to[:] = [*map(sum, zip(x, y, strict=True))]

    pending = Pending(None, (a, b, out), lambda: launcher)
    return eager.Call([out], lambda *_: submit(pending), a.device, eager.UNTUNED, "fp32", size, 1)


def add(a, b, skip=0):
    return eager.run(plan_add, (a, b), skip)[0]


def add_unseen(a, b):
    out = torch.empty_like(a)
    to = (ctypes.c_float * len(a)).from_address(out.data_ptr())
    to[:] = [*map(sum, zip(a.tolist(), b.tolist(), strict=True))]
    return out


@pytest.mark.parametrize(
    ("second", "replayed"),
    [
        (add, True),
        (lambda a, b: add(a, b, 4), True),
        (lambda a, b: add(a.clone(), b), False),
        (lambda a, b: add(add(a, b), KEPT).sub_(1), False),
        (lambda a, b: add(add(add(a, b), KEPT), -KEPT), False),
        (add_unseen, False),
    ],
    ids=["plain", "offset", "a copy", "a write by torch", "a kept tensor", "another library's kernel"],
)
def test_a_run_is_replayed_only_if_its_launches_are_all_that_it_does(monkeypatch, second, replayed):
    called = []
    monkeypatch.setitem(custom_ops.REAL, "first", add)
    monkeypatch.setitem(custom_ops.REAL, "second", lambda *given: called.append(1) or second(*given))
    program = str(Program([("first", [[0], [1]]), ("second", [[2], [1]]), ("first", [[3], [2]])], [4, 2]))
    session.hold()
    for _ in range(4):
        a, b = torch.randint(99, (2, 4)).float()
        assert [each.tolist() for each in runs.op([a, b], program)] == [(2 * a + 3 * b).tolist(), (a + b).tolist()]
    assert len(called) == (2 if replayed else 4)


def test_one_tensor_in_two_roles_is_not_taken_for_one_input(monkeypatch):
    monkeypatch.setitem(custom_ops.REAL, "add", add)
    program, (a, b) = str(Program([("add", [[0], [1]]), ("add", [[2], [0]])], [3])), torch.randint(99, (2, 4)).float()
    session.hold()
    for _ in range(2):
        assert torch.equal(runs.op([a, a], program)[0], 3 * a)
    assert torch.equal(runs.op([a, b], program)[0], 2 * a + b)


def test_a_run_of_our_kernels_gives_the_bits_of_its_ops_on_any_tensors(device):
    options = [None, int(Kind.DENSE), 0, True, True, None]
    steps = [("step", [[0], "quantize"]), ("gemm", [[3], [4], [1], [2], *options])]
    steps.append(("step", [[5], "silu_mul_quantize"]))
    session.hold()
    for m in 5, 5, 5, 8, 8, 9:
        x = torch.randn(m, 128, dtype=torch.bfloat16, device=device)
        weights = tilebook.quantize_weights(torch.randn(256, 128, device=device))
        expected = tilebook.silu_mul_quantize(tilebook.fp8_gemm(*tilebook.quantize(x), *weights, constant_weights=True))
        for found, right in zip(runs.op([x, *weights], str(Program(steps, [6, 7]))), expected, strict=True):
            assert torch.equal(found.float(), right.float())
    assert sum(isinstance(each, runs._Replay) for each in session.active.shortcuts.values()) == 2 * x.is_cuda
