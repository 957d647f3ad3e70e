"""The public GEMM calls, and the same under DeepGEMM's names."""

import functools

import pytest
import torch

import tilebook
from support.gemms import assert_right, make_operands, routing_of
from tilebook import deep_gemm
from tilebook.client.runtime import prepare, session
from tilebook.deep_gemm.utils import per_block_cast_to_fp8, per_token_cast_to_fp8
from tilebook.kernels.gemm.kinds import Kind
from tilebook.kernels.gemm.portable.config import TritonConfig
from tilebook.kernels.runtime import cuda_build
from tilebook.kernels.tensors import gpu_of
from tilebook.tuner.books.book import Book, Entry
from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.ops import space_of

ROWS = {Kind.DENSE: 20, Kind.CONTIGUOUS: 256, Kind.MASKED: 20}
each_kind = pytest.mark.parametrize("kind", Kind, ids=lambda kind: kind.op)


@pytest.fixture(autouse=True)
def fresh_settings():
    yield
    deep_gemm.set_pdl(False)
    deep_gemm.set_constant_weights(False)


@pytest.fixture
def launches(monkeypatch):
    """The config and manner of each launch that is worked out."""
    seen, launch = [], prepare.gemm_kernel.launch

    def spy(config, operands, how):
        seen.append((config, how))
        launch(config, operands, how)

    monkeypatch.setattr(prepare.gemm_kernel, "launch", spy)
    return seen


def operands_of(kind, device):
    return make_operands(kind, ROWS[kind], 136, 256, [20, 0, 3], device=device)


def call(operands, **options):
    tensors = operands.a, operands.a_scales, operands.b, operands.b_scales
    if operands.kind is Kind.DENSE:
        return tilebook.fp8_gemm(*tensors, **options)
    if operands.kind is Kind.CONTIGUOUS:
        return tilebook.fp8_gemm_contiguous(*tensors, operands.routing, **options)
    return tilebook.fp8_gemm_masked(*tensors, operands.routing, 8, **options)


def call_as_deep_gemm(operands, **options):
    tensors = (operands.a, operands.a_scales), (operands.b, operands.b_scales), operands.out
    if operands.kind is Kind.DENSE:
        deep_gemm.fp8_gemm_nt(*tensors, **options)
    elif operands.kind is Kind.CONTIGUOUS:
        deep_gemm.m_grouped_fp8_gemm_nt_contiguous(*tensors, operands.routing, **options)
    else:
        deep_gemm.fp8_m_grouped_gemm_nt_masked(*tensors, operands.routing, 8, **options)


@each_kind
def test_calls_allocate_or_fill_their_output(kind, device):
    operands = operands_of(kind, device)
    assert_right(operands._replace(out=call(operands)))
    assert call(operands, out=operands.out, constant_weights=True) is operands.out
    assert_right(operands)


@each_kind
def test_deep_gemms_names_fill_their_output(kind, device):
    operands = operands_of(kind, device)
    call_as_deep_gemm(operands, recipe=(1, 128, 128), disable_ue8m0_cast=True, epilogue=None)
    assert_right(operands)


@pytest.mark.gpu
@each_kind
def test_a_call_allocates_nothing_but_its_output_even_for_row_major_scales(kind):
    operands = make_operands(kind, ROWS[kind], 136, 256, [20, 0, 3], device="cuda", row_major=True)
    before = torch.cuda.memory_stats()["allocation.all.allocated"]
    call(operands)
    assert torch.cuda.memory_stats()["allocation.all.allocated"] == before + 1


@pytest.mark.gpu
def test_without_nvrtc_calls_run_on_triton(monkeypatch, launches):
    monkeypatch.setattr(cuda_build, "has_nvrtc", lambda: False)
    session.hold()
    call(operands_of(Kind.DENSE, "cuda"))
    assert isinstance(launches[0][0], TritonConfig)


def test_a_call_takes_its_config_from_the_book_for_its_cap_and_timing(device, launches):
    operands = operands_of(Kind.DENSE, device)
    key = {"gpu": gpu_of(operands.a.device).name, "space": "full" if device == "cuda" else "triton"}
    problem = make_problem(20, 136, 256, num_sms=77, **key)
    space, book = space_of(problem), Book()
    unlikely = space.ranked(problem, 12)[-1]
    book.add(problem, Entry(space.revision, space.describe(unlikely, problem), 1.0, None))
    session.hold(book)

    call(operands, constant_weights=True)
    deep_gemm.set_num_sms(77)
    call(operands)
    call(operands, constant_weights=True)
    call(operands, constant_weights=True, timing="plain")
    call(operands, timing="chained")
    assert [config == unlikely for config, _ in launches] == [False, False, True, False, True]
    assert [how.constant_weights for _, how in launches] == [True, False, True, True, False]
    assert launches[-1][1].num_sms == deep_gemm.get_num_sms() == 77


def test_deep_gemms_setters_reach_the_launch(device, launches):
    call_as_deep_gemm(operands_of(Kind.DENSE, device))
    deep_gemm.set_pdl(True)
    deep_gemm.set_constant_weights(True)
    call_as_deep_gemm(operands_of(Kind.DENSE, device))
    assert [(how.pdl, how.constant_weights) for _, how in launches] == [(False, False), (True, True)]


@pytest.mark.parametrize(
    ("kind", "option", "value"),
    [
        (Kind.DENSE, "c", torch.zeros(1)),
        (Kind.DENSE, "recipe", (1, 1, 128)),
        (Kind.MASKED, "recipe_b", (1, 32)),
        (Kind.MASKED, "compiled_dims", "mnk"),
        (Kind.DENSE, "alpha", 2.0),
        *((kind, "epilogue", "relu") for kind in Kind),
    ],
)
def test_an_option_that_is_not_supported_raises(kind, option, value, device):
    with pytest.raises(tilebook.InputError, match=f"^{option}: "):
        call_as_deep_gemm(operands_of(kind, device), **{option: value})


def test_the_layout_helpers_give_deep_gemms_layout():
    scales = torch.rand(3, 5, 2)
    aligned = deep_gemm.transform_sf_into_required_layout(scales, 5, 256, (1, 128, 128), 3, is_sfa=True)
    assert torch.equal(aligned, scales)
    assert aligned.stride() == (16, 1, deep_gemm.get_tma_aligned_size(5, 4))
    assert deep_gemm.get_mn_major_tma_aligned_tensor(aligned) is aligned
    assert deep_gemm.transform_sf_into_required_layout(scales, 576, 256, (128, 128), 3) is scales


def test_the_prefix_sum_layout_gives_each_group_its_rows_and_zeros_for_zero_padding(device):
    operands = make_operands(Kind.CONTIGUOUS, 640, 128, 256, [5, 0, 128, 130], device=device)
    padding = operands.routing < 0
    operands.a.view(torch.uint8)[padding] = 0
    ends = torch.tensor([5, 128, 256, 386], dtype=torch.int32, device=device)
    deep_gemm.set_mk_alignment_for_contiguous_layout(deep_gemm.get_theoretical_mk_alignment_for_contiguous_layout(7))
    call_as_deep_gemm(operands._replace(routing=ends), use_psum_layout=True, expected_m_for_psum_layout=64)
    assert_right(operands)
    assert operands.out[:512][padding[:512]].eq(0).all()
    assert operands.out[512:].isnan().all()
    with pytest.raises(tilebook.InputError, match=r"^grouped_layout: must have the shape \[4\]"):
        call_as_deep_gemm(operands, use_psum_layout=True)


def assert_right_with_zero_padding(operands):
    assert_right(operands)
    assert operands.out[operands.routing < 0].eq(0).all()


@pytest.mark.parametrize("how", ["eager", "compiled", pytest.param("captured", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("pdl", [False, True])
def test_deep_gemms_contiguous_gemm_zeroes_rows_marked_as_padding(how, pdl, device):
    # The inputs of the padding are not zero, whole blocks are padding, and neither m nor n fills the last tile.
    operands = make_operands(Kind.CONTIGUOUS, 643, 520, 128, [5, 0, 128, 70], device=device)
    deep_gemm.set_pdl(pdl)
    tensors = (operands.a, operands.a_scales), (operands.b, operands.b_scales), operands.out, operands.routing
    run = functools.partial(deep_gemm.m_grouped_fp8_gemm_nt_contiguous, *tensors)
    if how == "compiled":
        run = torch.compile(run, fullgraph=True, backend="aot_eager")
    elif how == "captured":
        tilebook.use(ops=["gemm_contiguous"])
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            run()
        run = graph.replay
    run()
    assert_right_with_zero_padding(operands)
    operands.routing.copy_(routing_of(Kind.CONTIGUOUS, [0, 129, 1, 0], 643, device))
    run()
    assert_right_with_zero_padding(operands)


def test_deep_gemms_casts_feed_its_gemm_and_refuse_other_formats(device):
    x, weights = torch.randn(5, 256, device=device), torch.randn(136, 256, device=device)
    out = x.new_empty(5, 136, dtype=torch.bfloat16)
    deep_gemm.fp8_gemm_nt(per_token_cast_to_fp8(x, False), per_block_cast_to_fp8(weights, False), out, alpha=None)
    assert (out - x @ weights.T).norm() < 0.06 * out.norm()
    for cast, rows in (per_token_cast_to_fp8, 136), (per_block_cast_to_fp8, 2):
        assert [each.shape for each in cast(weights[:, :200], False)] == [(136, 200), (rows, 2)]
    for name, refused in {
        "use_ue8m0": lambda: per_token_cast_to_fp8(x, True),
        "gran_k": lambda: per_block_cast_to_fp8(x, False, 32),
        "value": lambda: deep_gemm.set_mk_alignment_for_contiguous_layout(64),
        "psum_layout": lambda: deep_gemm.transform_sf_into_required_layout(x, 5, 256, (1, 128), psum_layout=x),
    }.items():
        with pytest.raises(tilebook.InputError, match=f"^{name}: "):
            refused()


def wide(tensor, extra):
    return tensor.new_empty(*tensor.shape[:-1], tensor.shape[-1] + extra)


@pytest.mark.parametrize(
    ("kind", "name", "spoil", "message"),
    [
        (Kind.DENSE, "a", lambda a: a.bfloat16(), "a: must be torch.float8_e4m3fn, not torch.bfloat16"),
        (Kind.DENSE, "a", lambda a: a[None], r"a: must have the shape \[m, k\]"),
        (Kind.DENSE, "a", lambda a: a.T.contiguous().T, "a: its last dimension must have stride 1"),
        (Kind.DENSE, "a", lambda a: wide(a, 16)[:, 1:-15], "a: its address must be a multiple of 16"),
        (Kind.DENSE, "a", lambda a: a[:1].expand(a.shape), "a: its rows must not overlap"),
        (Kind.DENSE, "a", lambda a: a.to("meta"), "a: must be on a CUDA device"),
        (Kind.DENSE, "b", lambda b: wide(b, 8)[:, :-8], "b: its rows .* must start on 16 bytes"),
        (Kind.DENSE, "b", lambda b: b[:, :128], "b: has k = 128, but a has k = 256"),
        (Kind.DENSE, "b", lambda b: b[:132], "n: must be a positive multiple of 8"),
        (Kind.DENSE, "b", lambda b: b.to("meta"), "b: is on meta"),
        (Kind.DENSE, "a_scales", lambda s: s.half(), "a_scales: must be torch.float32"),
        (Kind.DENSE, "a_scales", lambda s: s.T, r"a_scales: must have the shape \[20, 2\]"),
        (Kind.DENSE, "b_scales", lambda s: None, "b_scales: must be a tensor"),
        (Kind.DENSE, "out", lambda out: out.float(), "out: must be torch.bfloat16"),
        (Kind.CONTIGUOUS, "routing", lambda ids: ids.long(), "row_groups: must be torch.int32"),
        (Kind.CONTIGUOUS, "routing", lambda ids: ids.repeat(2)[::2], "row_groups: must have stride 1"),
        (Kind.MASKED, "routing", lambda counts: counts[:2], r"row_counts: must have the shape \[3\]"),
        (Kind.MASKED, "b", lambda b: b[:2], "b: has 2 groups, but needs 3"),
    ],
)
def test_a_wrong_tensor_is_named_before_any_launch(kind, name, spoil, message, device, launches):
    operands = operands_of(kind, device)
    call(operands, out=operands.out)  # what is remembered of a right call must not let a wrong one through
    operands = operands._replace(**{name: spoil(getattr(operands, name))})
    with pytest.raises(tilebook.InputError, match=message):
        call(operands, out=operands.out)
    assert len(launches) == 1
