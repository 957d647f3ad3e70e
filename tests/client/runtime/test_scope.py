"""An engine's process holds only the kernels that its models can ask for."""

import pytest
import torch

from support.servers import TESTS
from tilebook.client.runtime import session
from tilebook.client.runtime.kernel_set import KernelSet, Scope
from tilebook.kernels.gpus import H100
from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.ops import space_of
from tilebook.tuner.ops.eligibility import Experts, Linear, OpShape
from tilebook.tuner.plans import load_config, plan_model

CPU = torch.device("cpu")


def scope_of(*layers, **options):
    return Scope(frozenset(op_shape for layer in layers for op_shape in layer.op_shapes()), **options)


def is_loaded(kernel_set, problem):
    space, config = space_of(problem), kernel_set.choose(problem)
    builds = {space.build(config, problem), *space.companions(config, problem)}
    return not space.fault(config, problem) and builds <= set(kernel_set.builds)


def test_a_models_tuned_configs_are_loaded_and_no_other_shapes(write_book):
    own = [make_problem(m, 2112, 7168, gpu="h100") for m in (1, 100, 4096)]
    others = [make_problem(16, 512, 512, gpu="h100"), make_problem(16, 7168, op="softmax", gpu="h100")]
    book, scope = write_book(*own, *others), scope_of(Linear(2112, 7168))
    kernel_set = KernelSet(H100, [book.book], scope)
    assert [kernel_set.choose(problem) for problem in own] == book.configs[:3]
    assert kernel_set.builds == KernelSet(H100, [write_book(*own).book], scope).builds


def test_any_batch_of_an_untuned_model_runs_on_what_is_loaded_under_any_cap():
    scope = scope_of(Linear(3584, 3072), Experts(768, 2048, 16, 8, 128))
    scope = scope.joined(Scope(frozenset({OpShape("add_rmsnorm", 3072, dtype="bf16")})))
    kernel_set = KernelSet(H100, [], scope)
    assert len(kernel_set.builds) < 30
    for op_shape in scope.op_shapes:
        for m, sms in ((m, sms) for m in (1, 7, 100, 777, 50_000) for sms in (132, 57)):
            assert is_loaded(kernel_set, make_problem(m, **op_shape._asdict(), gpu="h100", num_sms=sms))
    small = make_problem(8, 3584, 3072, gpu="h100")
    assert kernel_set.choose(small) == space_of(small).predict(small)


@pytest.mark.parametrize(("n", "dtype"), [(1001, "bf16"), (128, "fp32")])
def test_a_call_outside_the_scope_still_gets_a_config(n, dtype):
    kernel_set = KernelSet(H100, [], Scope(frozenset({OpShape("rmsnorm", 128, dtype="bf16")})))
    problem = make_problem(4, n, op="rmsnorm", dtype=dtype, gpu="h100")
    assert not space_of(problem).fault(kernel_set.choose(problem), problem)


def test_an_open_op_has_every_cap_and_timing_that_is_tuned(write_book):
    tuned = make_problem(300, 2112, 7168, gpu="h100", num_sms=108, timing="plain")
    book = write_book(tuned)
    scope = scope_of(Linear(2112, 7168), timings=frozenset({"plain"}), open_ops=frozenset({"gemm", "gemm_masked"}))
    kernel_set = KernelSet(H100, [book.book], scope)
    assert kernel_set.choose(tuned) == book.configs[0]
    assert is_loaded(kernel_set, make_problem(4, 256, 512, 8, gpu="h100"))


def test_a_second_model_adds_its_kernels_and_keeps_the_book(write_book, monkeypatch):
    book = write_book(make_problem(1, 256, 256, gpu="h100"))
    monkeypatch.setenv("TILEBOOK_BOOK", str(book.path))
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    session.serve(scope_of(Linear(256, 256)), CPU)
    book.path.unlink()
    session.serve(scope_of(Experts(128, 256, 4, 2, 4)), CPU)
    assert session.status().book_id == book.id
    assert {op_shape.op for op_shape in session.active.ops.op_shapes} == {"gemm", "quantize", "experts"}


@pytest.mark.parametrize(("model", "tp"), [("qwen3-8b", 1), ("gpt-oss-120b", 1), ("deepseek-v3", 8)])
def test_warm_compiles_what_a_server_loads_for_a_tuned_model(write_book, model, tp):
    plan = plan_model(load_config(str(TESTS.parent / "examples" / f"{model}-sizes.json")), tp, 1)
    problems = [make_problem(**vars(shape), gpu="h100") for shape in plan.shapes() if shape.m == 8]
    books = [write_book(*problems).book]
    shapes = frozenset(OpShape(*(getattr(each, name) for name in OpShape._fields)) for each in problems)
    served, warmed = KernelSet(H100, books, Scope(shapes)), KernelSet(H100, books, None)
    assert served.fallbacks <= set(warmed.builds)
    assert all(is_loaded(warmed, problem) and is_loaded(served, problem) for problem in problems)
