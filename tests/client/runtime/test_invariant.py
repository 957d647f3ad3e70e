"""Under `TILEBOOK_INVARIANT`, a row's bits do not depend on its batch."""

import pytest
import torch

import tilebook
from support.gemms import HOPPER_CONFIGS, make_operands, make_rowwise
from tilebook import InputError
from tilebook.client.runtime import picker, session
from tilebook.client.runtime.kernel_set import KernelSet, Scope
from tilebook.kernels.formats import FP8_PER_CHANNEL
from tilebook.kernels.gemm.kinds import Kind
from tilebook.kernels.gemm.launch import launch
from tilebook.kernels.gemm.operands import Launch
from tilebook.kernels.gpus import H100
from tilebook.kernels.runtime import cuda_build
from tilebook.tuner.books.book import Book, Entry
from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.books.resolve import resolve
from tilebook.tuner.jobs.request import problems_of
from tilebook.tuner.ops import OPS, space_of
from tilebook.tuner.ops.eligibility import Experts, Linear, OpShape
from tilebook.tuner.ops.experts.layers import random_layer
from tilebook.tuner.ops.gemm.pool import full_pool
from tilebook.tuner.ops.gemm.workload import random_activations, random_weights
from tilebook.tuner.search.candidates import candidates

LAYERS = Linear(576, 7168), Linear(1280, 8192, FP8_PER_CHANNEL), Experts(256, 7168, 256, 8, 256)
OP_SHAPES = frozenset(
    [*(each for layer in LAYERS for each in layer.op_shapes()), OpShape("add_rmsnorm", 3072, dtype="bf16")]
)
TOKENS = 1, 2, 7, 8, 17, 33, 64, 65, 128, 200, 513, 1024, 4096


@pytest.fixture(autouse=True)
def switch(monkeypatch):
    monkeypatch.setenv("TILEBOOK_INVARIANT", "1")


def chosen(kernel_set, op_shape, m, **target):
    problem = make_problem(m, **op_shape._asdict(), gpu="h100", space=kernel_set.space_for(op_shape.op), **target)
    config, space = kernel_set.choose(problem), space_of(problem)
    assert {space.build(config, problem), *space.companions(config, problem)} <= set(kernel_set.builds)
    return config


def order_of(config):
    """The fields that set the order of a sum."""
    return [getattr(config, name, None) for name in ("split_k", "block", "warps", "rows", "loop")]


@pytest.mark.parametrize("ops", [Scope(OP_SHAPES), {each.op for each in OP_SHAPES}], ids=["a model", "whole ops"])
def test_each_weight_shape_has_one_order_among_the_loaded_kernels(ops, monkeypatch):
    def varying(kernel_set):
        sums = (op_shape for op_shape in OP_SHAPES if "quantize" not in op_shape.op)
        cases = [(m, sms) for m in TOKENS for sms in (132, 57)]
        return {
            f.op for f in sums if len({str(order_of(chosen(kernel_set, f, m, num_sms=sms))) for m, sms in cases}) > 1
        }

    assert varying(KernelSet(H100, [], ops)) == set()
    monkeypatch.setenv("TILEBOOK_INVARIANT", "0")
    assert varying(KernelSet(H100, [], Scope(OP_SHAPES))) == {"gemm", "gemm_rowwise", "experts", "add_rmsnorm"}


@pytest.mark.parametrize("ops", [Scope(frozenset(Linear(576, 7168).op_shapes())), ["gemm"]], ids=["a model", "an op"])
def test_a_free_winner_is_borrowed_if_it_is_unsplit_and_an_own_result_comes_first(ops):
    split, whole, own = (
        next(c for c in full_pool() if (c.split_k, c.block_n) == each) for each in [(2, 64), (1, 48), (1, 80)]
    )
    book = Book()
    for m, name, config in (1, "full", split), (64, "full", whole), (128, "full", whole), (128, "invariant", own):
        problem = make_problem(m, 576, 7168, gpu="h100", space=name)
        book.add(problem, Entry(space_of(problem).revision, config.fields(), 1.0, None))
    kernel_set, op_shape = KernelSet(H100, [book], ops), OpShape("gemm", 576, 7168)
    assert chosen(kernel_set, op_shape, 1).split_k == 1
    assert [chosen(kernel_set, op_shape, m) for m in (64, 128)] == [whole, own]
    sources = [resolve(problem._replace(m=m), [book]).source for m in (1, 64, 128)]
    assert sources == ["predicted", "nearest", "measured"]


@pytest.mark.parametrize("gpu", ["h100", "l4"])
def test_a_job_for_the_invariant_space_times_only_such_configs(gpu):
    sizes = {"hidden_size": 2048, "num_attention_heads": 16, "num_hidden_layers": 2, "vocab_size": 1024}
    experts = {"num_experts": 64, "num_experts_per_tok": 4, "moe_intermediate_size": 512, "intermediate_size": 4096}
    request = {"model": sizes | experts | {"model_type": "qwen3_moe"}, "m": [1, 4096], "gpu": gpu, "space": "invariant"}
    problems = problems_of(request | {"format": "block"}).problems
    assert {"gemm", "experts", "add_rmsnorm", "quantize"} <= {problem.op for problem in problems}
    for problem in problems:
        space, configs = space_of(problem), candidates(problem, Book())
        assert space.same_bits, problem
        assert len(configs) > (gpu == "h100" and problem.op not in ("rope", "gate")), problem  # which have one
        assert not any(space.fault(config, problem._replace(m=77)) for config in configs), problem


def test_an_op_without_such_a_space_runs_as_ever_and_is_refused_by_name():
    assert not OPS["softmax"].can_be_invariant
    assert KernelSet(H100, [], ()).space_for("softmax") is None
    with pytest.raises(InputError, match=r"^space: softmax on .* takes triton, not 'invariant'"):
        make_problem(1, 128, op="softmax", space="invariant")


@pytest.mark.parametrize("name", ["VLLM_BATCH_INVARIANT", "SGLANG_ENABLE_DETERMINISTIC_INFERENCE"])
def test_an_engines_switch_holds_whatever_ours_says(name, monkeypatch):
    monkeypatch.setenv("TILEBOOK_INVARIANT", "0")
    for value, expected in ("0", False), ("1", True):
        monkeypatch.setenv(name, value)
        assert KernelSet(H100, [], ()).invariant is expected
    monkeypatch.setenv("TILEBOOK_INVARIANT", "maybe")
    with pytest.raises(InputError, match=r"^TILEBOOK_INVARIANT: must be 1 or 0, not 'maybe'"):
        KernelSet(H100, [], ())


def linear(n, k, device):
    weights = random_weights(n, k, device)
    return lambda x: tilebook.fp8_gemm(*tilebook.quantize(x), *weights, constant_weights=True)


def rowwise_linear(n, k, device):
    weights, bias = tilebook.quantize_rowwise(random_activations(n, k, device=device)), torch.randn(n, device=device)
    return lambda x: tilebook.fp8_gemm_rowwise(*tilebook.quantize_rowwise(x), *weights, bias=bias)


def norms(n, k, device):
    weight = torch.randn(k, device=device).bfloat16()

    def run(x):
        values, scales, summed = tilebook.add_rms_norm_quantize(x, x.flip(1), weight)
        outputs = values, scales, summed, tilebook.layer_norm(x, weight, weight), tilebook.rms_norm(x.float())
        return torch.cat([each.float() for each in outputs], 1)

    return run


def experts(n, k, device):
    layer = random_layer(8, k, 256, device)

    def run(x):
        weights, ids = x[:, :8].float().topk(2)
        return tilebook.fp8_experts(x, ids, weights, *layer)

    return run


@pytest.mark.parametrize("make", [linear, rowwise_linear, norms, experts])
@pytest.mark.parametrize("back_end", ["triton", pytest.param("hopper", marks=pytest.mark.gpu)])
def test_a_row_has_the_same_bits_in_any_batch_and_place(make, back_end, device, monkeypatch):
    """The interpreter is slow, and so gets two small batches."""
    if back_end == "triton":
        monkeypatch.setattr(cuda_build, "has_nvrtc", lambda: False)
    shapes, tokens = ([(576, 7168), (4096, 2048), (256, 128)], TOKENS) if device == "cuda" else ([(64, 256)], (1, 5))
    for n, k in shapes:
        run, x = make(n, k, device), random_activations(tokens[-1], k, device=device)
        expected = run(x)
        for m, cap in ((m, cap) for m in tokens[:-1] for cap in (0, 50)):
            picker.set_cap(cap)
            assert torch.equal(run(x[-m:]), expected[-m:]), f"{m}x{n}x{k} under a cap of {cap}"
    assert all(space_of(choice.problem).same_bits for choice in session.active.choices.values())


@pytest.mark.gpu
@pytest.mark.parametrize("config", [each for each in HOPPER_CONFIGS if each.split_k == 1], ids=str)
def test_every_unsplit_tile_gives_the_bits_of_every_other(config):
    how, first = Launch(H100.num_sms, False, False), HOPPER_CONFIGS[0]
    block_operands = make_operands(Kind.DENSE, 300, 1096, 4352, device="cuda")
    for operands in block_operands, make_rowwise(300, 1096, 4368, bias=torch.bfloat16, device="cuda"):
        launch(first, operands, how)
        expected = operands.out.clone()
        launch(config, operands._replace(out=(out := torch.empty_like(expected))), how)
        assert torch.equal(out, expected)
