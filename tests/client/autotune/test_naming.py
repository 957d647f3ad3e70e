"""What makes another key or revision, and what does not."""

import importlib.util
import itertools
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import triton
import triton.language as tl

from support.users.autotuned import add
from tilebook import InputError
from tilebook.client.autotune import revision
from tilebook.client.autotune.naming import fields_of, problem_of
from tilebook.kernels.gpus import H100

SOURCE = """
import triton
import triton.language as tl

SCALE = tl.constexpr(2)
UNUSED = 1
exp = tl.exp

@triton.jit
def helper(x):
    return exp(x) * SCALE

@triton.jit
def activation(x):
    return x + 1

def make(shift):
    @triton.autotune([triton.Config({"BLOCK": size, "ACT": activation}) for size in (16, 32)], ["n"])
    @triton.heuristics({"EVEN": lambda arguments: arguments["n"] % 16 == 0})
    @triton.jit
    def kernel(x, n, BLOCK: tl.constexpr, ACT: tl.constexpr, EVEN: tl.constexpr):
        tl.store(x, ACT(helper(tl.load(x))) + shift)
    return kernel

kernel = make(tl.constexpr(5))
"""
_files = itertools.count()


@pytest.fixture(params=["0", "1"], ids=["compiled", "interpreted"])
def revision_of(tmp_path, monkeypatch, request):
    monkeypatch.setenv("TRITON_INTERPRET", request.param)

    def of(source):
        (path := tmp_path / f"{next(_files)}.py").write_text(source)
        module = importlib.util.module_from_spec(importlib.util.spec_from_file_location("users", path))
        module.__spec__.loader.exec_module(module)
        return revision.revision_of(module.kernel, {})

    return of


def test_all_that_a_kernel_is_compiled_from_is_in_its_revision(revision_of, monkeypatch):
    edits = [
        ("+ shift", "- shift"),
        ("* SCALE", "/ SCALE"),
        ("constexpr(2)", "constexpr(3)"),
        ("constexpr(5)", "constexpr(6)"),
        ("= tl.exp", "= tl.exp2"),
        ("x + 1", "x + 2"),
        ("(16, 32)", "(16, 64)"),
        ("% 16", "% 32"),
    ]
    revisions = [revision_of(SOURCE), *(revision_of(SOURCE.replace(*edit)) for edit in edits)]
    monkeypatch.setattr(revision, "COMPILER", "Triton 99")
    assert len({*revisions, revision_of(SOURCE)}) == len(edits) + 2


def test_comments_lines_and_unused_names_are_not(revision_of):
    edited = SOURCE.replace("UNUSED = 1", "UNUSED = 2\n\n").replace(
        "    return exp", '    "Doc."\n    # Why.\n    return exp'
    )
    assert revision_of(edited) == revision_of(SOURCE)


def variant(value, name="mode"):
    return problem_of(SimpleNamespace(keys=[name], base_fn=add.fn), {name: value}, H100).variant


def test_each_value_of_a_key_has_a_spelling_of_its_own():
    values = [1, "1", 1.5, True, "True", None, "", " a", "a", "a,b=c", "é\0", (1, 2), "(1 2)", "x" * 999, "x" * 998]
    values += [tl.float16, torch.float16, np.int32(1)]
    assert len(set(map(variant, values))) == len(values)
    assert (variant(tl.constexpr(64)), variant(1, "größe")) == ("mode=64", "gr_C3_B6_C3_9Fe=1")


@pytest.mark.parametrize("value", [object(), torch.zeros(1)])
def test_a_value_that_only_this_process_knows_is_refused(value):
    with pytest.raises(InputError, match="the same in another process"):
        variant(value)


def test_a_configs_values_become_those_that_a_book_holds():
    config = triton.Config({"TYPE": tl.float16, "SHAPE": (2, 4), "FLOOR": float("-inf")}, maxnreg=128, pre_hook=variant)
    plain = {"num_warps": 4, "num_ctas": 1, "num_stages": 3, "maxnreg": 128}
    assert fields_of(config) == plain | {"TYPE": "fp16", "SHAPE": "(2 4)", "FLOOR": "-inf", "pre_hook": "variant"}
