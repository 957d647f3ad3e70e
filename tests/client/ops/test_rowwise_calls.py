"""The row-wise calls as users and plug-ins make them, eagerly and compiled."""

import pytest
import torch

import tilebook
from support.gemms import assert_right, make_rowwise
from tilebook.client.ops.fused import step
from tilebook.client.runtime import session
from tilebook.client.runtime.kernel_set import KernelSet, books_for
from tilebook.kernels.gpus import H100
from tilebook.kernels.rows.quantize_reference import silu_mul_reference
from tilebook.kernels.tensors import gpu_of
from tilebook.tuner.books.book import Book, Entry
from tilebook.tuner.books.bookfile import parse_book
from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.ops import OPS, space_of
from tilebook.tuner.ops.expected import ExpectedRowFp8
from tilebook.tuner.ops.gemm.workload import RowwiseWorkload, random_rows
from tilebook.tuner.ops.rows.workload import StepWorkload

pytestmark = pytest.mark.usefixtures("exact_rounding")

STATIC_SWIGLU = "silu_mul_quantize_static"


def assert_quantized(values, scales, wide, scale=None):
    assert scales is scale or scales.shape == (*values.shape[:-1], 1)
    assert ExpectedRowFp8(wide.float().flatten(0, -2), scale).fault(values.flatten(0, -2), scales) is None


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32])
@pytest.mark.parametrize("k", [16, 1344, 16_400])  # the last is wider than any block
def test_rows_are_quantised_alone_and_behind_silu(k, dtype, device):
    x = random_rows(8, 2 * k + 16, device, dtype).unflatten(0, (2, 4))[:, :2, : 2 * k]
    x[0, 0], x[0, 1, k - 1] = 0, 30
    for scale in None, torch.full((1,), 2**-8, device=device):
        assert_quantized(*tilebook.quantize_rowwise(x[..., :k], scale), x[..., :k], scale)
        gated = step("silu_mul_quantize_rowwise", x) if scale is None else [*step(STATIC_SWIGLU, x, scale=scale), scale]
        assert_quantized(*gated, silu_mul_reference(x), scale)


def test_a_static_scale_may_be_a_number_and_keeps_nan(device):
    x = torch.tensor([[1.0, -1e9, torch.inf, torch.nan] * 4], device=device)
    values, scale = tilebook.quantize_rowwise(x, 0.5)
    assert scale.item() == 0.5
    torch.testing.assert_close(values[0, :4].float().cpu(), torch.tensor([2, -448, 448, torch.nan]), equal_nan=True)


@pytest.mark.parametrize("shape", [(-1,), (-1, 1), (1, -1)])
def test_later_calls_with_a_layout_use_their_own_scales_and_bias(shape, device):
    for _ in range(2):
        a, a_scales, b, b_scales, _, bias = (
            operands := make_rowwise(5, 72, 144, bias=torch.bfloat16, device=device)
        ).tensors
        out = tilebook.fp8_gemm_rowwise(a, a_scales.view(shape), b, b_scales.view(shape), bias=bias)
        assert_right(operands._replace(out=out))
    assert len(session.active.shortcuts) == 1


def test_no_rows_give_no_rows(device):
    _, _, b, b_scales, *_ = make_rowwise(1, 8, 16, device=device).tensors
    assert tilebook.fp8_gemm_rowwise(*tilebook.quantize_rowwise(b.float()[:0]), b, b_scales).shape == (0, 8)


def test_one_compiled_graph_serves_every_m(device):
    _, _, b, b_scales, _, bias = make_rowwise(1, 64, 32, bias=torch.float32, device=device).tensors
    weight, scale = torch.ones(32, dtype=torch.bfloat16, device=device), torch.full((), 0.25, device=device)

    def layer(x):
        values, scales, summed = step("add_rmsnorm_quantize_rowwise", x, x, weight, eps=1e-5)
        hidden = tilebook.fp8_gemm_rowwise(values, scales, b, b_scales, bias=bias, constant_weights=True)
        tilebook.fp8_gemm_rowwise(*step(STATIC_SWIGLU, hidden, scale=scale), scale, b, b_scales, out=hidden)
        return hidden, tilebook.fp8_gemm_rowwise(*tilebook.quantize_rowwise(summed), b, b_scales)

    compiled = torch.compile(layer, backend="aot_eager", fullgraph=True, dynamic=True)
    for m in 7, 21:
        x = random_rows(m, 32, device)
        with torch._dynamo.config.patch(error_on_recompile=True):
            assert all(map(torch.equal, compiled(x), layer(x)))


@pytest.mark.parametrize(
    ("field", "changes"),
    [
        ("k", lambda o: {"a": o.a[:, :24], "b": o.b[:, :24]}),
        ("n", lambda o: {"b": o.b[:12]}),
        ("b", lambda o: {"b": o.b[:, :16]}),
        ("b", lambda o: {"b": o.b.T.contiguous().T}),
        ("a", lambda o: {"a": o.a.float()}),
        ("a_scales", lambda o: {"a_scales": o.b_scales}),
        ("b_scales", lambda o: {"b_scales": o.b_scales.reshape(2, 8)}),
        ("b_scales", lambda o: {"b_scales": 0.5}),
        ("bias", lambda o: {"bias": o.b_scales[:, 0]}),
        ("bias", lambda o: {"bias": o.b_scales[:, 0].half()}),
        ("out", lambda o: {"out": o.out[:2]}),
        ("timing", lambda o: {"timing": "fast"}),
    ],
)
def test_wrong_operands_are_refused_by_name(field, changes, device):
    operands = make_rowwise(4, 16, 32, device=device)
    given = dict(zip(("a", "a_scales", "b", "b_scales", "out", "bias"), operands.tensors, strict=True))
    with pytest.raises(tilebook.InputError) as error:
        tilebook.fp8_gemm_rowwise(**given | changes(operands))
    assert error.value.field == field


def test_wrong_activations_and_scales_are_refused_by_name(device):
    x = torch.ones(4, 48, device=device)
    wrong = [("x", each, None) for each in (x[:, :24], x[:, 1:17], x.int(), x[0, 0], [1.0])]
    for field, rows, scale in [*wrong, *(("scale", x, each) for each in (0, -1.0, torch.nan, x[:, 0], x[0, 0].half()))]:
        with pytest.raises(tilebook.InputError) as error:
            tilebook.quantize_rowwise(rows, scale)
        assert error.value.field == field


@pytest.mark.parametrize("timing", ["chained", "plain"])
def test_the_workloads_accept_their_kernels(timing, device):
    target = {"gpu": gpu_of(torch.empty(0, device=device).device).name, "timing": timing}
    gemm = make_problem(5, 72, 144, op="gemm_rowwise", space="triton" if device == "cpu" else None, **target)
    gate = make_problem(5, 1040, op="silu_mul_quantize_rowwise", variant=f"static={int(timing == 'plain')}", **target)
    for workload in RowwiseWorkload(gemm, 2, device), StepWorkload(gate, 2, device):
        config = space_of(workload.problem).predict(workload.problem)
        assert workload.fault(config) is None
        workload.bind(config)(1)


def test_its_kernels_are_loaded_only_when_asked_for_or_in_a_book():
    problem, book = make_problem(8, 1280, 1344, op="gemm_rowwise", gpu="h100"), Book()
    space = space_of(problem)
    book.add(problem, Entry(space.revision, space.predict(problem).fields(), 1.0, 2.0))
    own = set(KernelSet(H100, [book], [name for name, op in OPS.items() if op.loaded_with == "gemm_rowwise"]).builds)
    assert space.build(space.predict(problem), problem) in own
    assert own.isdisjoint(KernelSet(H100, [], None).builds)
    assert own <= set(KernelSet(H100, [book], None).builds)


def test_a_shipped_book_brings_its_kernels_only_to_a_site_without_a_book(write_book):
    problem = make_problem(8, 1280, 1344, op="gemm_rowwise", gpu="h100")
    build = space_of(problem).build(write_book(problem, ship=True).configs[0], problem)
    own = parse_book(write_book(make_problem(8, 1280, 1280, gpu="h100")).data)
    assert build in KernelSet(H100, books_for(None, H100), None).builds
    assert build not in KernelSet(H100, books_for(own, H100), None).builds
