"""After `use`, every call runs on a kernel that is already loaded."""

import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import tilebook
from support.gemms import assert_right, make_operands
from tilebook.client.runtime import eager, picker, session
from tilebook.client.runtime.kernel_set import KernelSet
from tilebook.kernels.gemm.kinds import Kind
from tilebook.kernels.gpus import gpu_named
from tilebook.kernels.runtime import cubins, loaded
from tilebook.kernels.tensors import DTYPES, gpu_of
from tilebook.tuner.books.grids import TOKENS, bucket
from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.ops import OPS, space_of


def forbid_slow_paths(monkeypatch):
    def refuse(*arguments, **_):
        raise AssertionError(f"a call compiled, loaded or connected: {arguments}")

    for owner, name in (cubins, "fetch"), (loaded, "Kernel"), (session, "precompile"), (socket.socket, "connect"):
        monkeypatch.setattr(owner, name, refuse)


def test_every_m_around_a_pretune_gets_a_legal_config_that_is_loaded(write_book):
    tuned = [make_problem(m, 2112, 7168, gpu="h100") for m in TOKENS if m <= bucket(TOKENS, 300)]
    book = write_book(*tuned)
    kernel_set = KernelSet(gpu_named("h100"), [book.book], ["gemm"])
    builds, configs = kernel_set.builds, dict(zip((problem.m for problem in tuned), book.configs, strict=True))
    for problem in (tuned[0]._replace(m=m) for m in range(1, 401)):
        space, config = space_of(problem), kernel_set.choose(problem)
        assert not space.fault(config, problem), problem
        assert space.build(config, problem) in builds, problem
        assert config == configs.get(bucket(TOKENS, problem.m), config), problem
        assert (kernel_set.miss(problem) is None) == (problem.m <= tuned[-1].m), problem


def test_an_unseen_shape_gets_the_cost_models_best_of_what_is_loaded(write_book):
    seen = make_problem(1, 2112, 7168, gpu="h100")
    book = write_book(seen, rank=0)
    kernel_set = KernelSet(gpu_named("h100"), [book.book], ["gemm"])
    assert kernel_set.choose(seen._replace(n=2104)) == book.configs[0]
    assert kernel_set.choose(seen._replace(m=4096)).block_m >= 128


def test_what_no_call_can_get_is_not_loaded(write_book):
    gpu, tuned = gpu_named("h100"), make_problem(4096, 5120, op="rmsnorm", gpu="h100")
    own, behind = write_book(tuned, rank=0).book, write_book(tuned, rank=1).book
    plain = write_book(tuned._replace(timing="plain"), rank=1).book

    def builds(*books):
        return set(KernelSet(gpu, books, ["rmsnorm"]).builds)

    assert builds(behind) - builds(own)
    assert builds(own, behind) == builds(own, plain) == builds(own)


@pytest.mark.parametrize(
    ("op", "gpu"),
    [
        (op.name, gpu)
        for op in OPS.values()
        for gpu in ("h100", "l4")
        if op.spaces_on(gpu_named(gpu)) and op.name != "decode_attention"  # which has a build for each shape
    ],
)
def test_the_fallbacks_cover_any_shape_under_any_cap(op, gpu):
    kernel_set, record = KernelSet(gpu_named(gpu), [], [op]), OPS[op]
    sizes = [(1, 128), (77, 384), (300, 7168), (1 << 20, 131_072)]
    if op in ("rope", "route"):  # their n is a head's size, and the count of experts
        sizes = [(m, min(n, 1024)) for m, n in sizes]
    sizes = [(m, 2 * n) for m, n in sizes] if op == "gemm_swiglu" else sizes
    variant = record.any_variant.replace("total=1", "total=8")
    for (m, n), sms, dtype in ((size, sms, dtype) for size in sizes for sms in (1, 3, 57) for dtype in record.dtypes):
        target = {"dtype": dtype, "gpu": gpu, "num_sms": sms, "variant": variant}
        problem = make_problem(m, n, 256 * record.uses_k, 1 + 7 * record.grouped, op=op, **target)
        space = space_of(problem)
        assert not space.fault(kernel_set.choose(problem), problem), problem
        assert not space.fault(space.fallbacks(problem)[0], problem), problem


def test_a_config_is_loaded_with_its_companions_and_not_chosen_without_them(write_book):
    problem = make_problem(4096, 128, 256, 8, op="experts", gpu="l4", variant="top_k=2,total=8")
    book, space = write_book(problem), space_of(problem)
    kernel_set, (tuned,) = KernelSet(gpu_named("l4"), [book.book], ["experts"]), book.configs
    assert kernel_set.choose(problem) == tuned
    kernel_set.drop(set(space.companions(tuned, problem)) - kernel_set.fallbacks)
    assert kernel_set.choose(problem) in space.fallbacks(problem)


@pytest.mark.parametrize("dtype", ["bf16", "fp16", "fp32"])
def test_no_form_of_a_call_needs_a_build_that_was_not_loaded(dtype, write_book, monkeypatch):
    """On the CPU, where the builds are the same but nothing is compiled."""
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    book = write_book(
        *(make_problem(4, 768, op=op, dtype=dtype, gpu="h100") for op in ("layernorm", "softmax")), rank=0
    )
    tilebook.use(book.path)
    built, hold_back = [], eager.hold_back

    def spy(*arguments):
        pending = hold_back(*arguments)
        return pending._replace(bind=lambda: lambda *_: built.append(pending.build))

    monkeypatch.setattr(eager, "hold_back", spy)
    wide = torch.empty(4, 40_008, dtype=DTYPES[dtype])
    for x in (wide[:, start : start + n] for n in (768, 1, 100, 256, 5120, 40_000) for start in (0, 1)):
        for weight in x[0], x[0].float(), None:
            tilebook.layer_norm(x, weight)
            tilebook.add_rms_norm(x, x.contiguous(), weight)
            if x.shape[1] % 256 == 0:
                tilebook.add_layer_norm_quantize(x, x, None, weight)
                tilebook.silu_mul_quantize(x.contiguous())
        tilebook.softmax(x)
        tilebook.matmul_fp16(x.half(), tilebook.transpose(x).half())
    assert set(built) <= set(session.current().kernel_set(wide.device).builds)
    # With weights of the rows' type and of fp32, the tuned config runs, and not a fallback.
    tuned = make_problem(4, 768, op="layernorm", dtype=dtype, gpu="h100")
    usual = space_of(tuned).usual_builds(book.configs[0], tuned)
    assert set(usual) <= set(built)


def test_later_calls_with_a_layout_use_their_own_tensors(device):
    x, y, z = torch.randn(3, 5, 256, device=device)
    for first, second in (x, x), (x, y), (z, x), (y, y):  # one tensor in two roles must not bind the two together
        assert torch.equal(tilebook.add_rms_norm(first, second)[1], first + second)
    for _ in range(2):
        operands = make_operands(Kind.MASKED, 20, 136, 256, [20, 0, 3], device=device)
        assert_right(operands._replace(out=tilebook.fp8_gemm_masked(*operands[1:5], operands.routing, 8)))
    assert len(session.active.shortcuts) == 2
    assert sorted(session.misses().values()) == [2, 4]


def test_rows_that_are_copied_first_are_copied_every_time(device):
    for x in torch.randn(2, 2, 3, 4, 64, device=device)[:, :, :2, :3]:
        torch.testing.assert_close(tilebook.softmax(x), x.softmax(-1))


@pytest.mark.gpu
@pytest.mark.parametrize("kind", Kind, ids=lambda kind: kind.op)
def test_unseen_shapes_are_captured_with_the_service_down(kind, monkeypatch):
    m = 256 if kind is Kind.CONTIGUOUS else 20
    cases = [make_operands(kind, m, n, 384, [20, 0, 3], device="cuda") for n in (136, 136, 2112, 584)]
    with socket.socket() as silent:  # bound but not listening, so it refuses
        silent.bind(("127.0.0.1", 0))
        assert tilebook.use(f"http://127.0.0.1:{silent.getsockname()[1]}", ops=[kind.op]).origin == "cost model"
        forbid_slow_paths(monkeypatch)
        monkeypatch.setattr(session.active.misses, "_url", None)  # its reports would connect, as they may
        call = (tilebook.fp8_gemm, tilebook.fp8_gemm_contiguous, tilebook.fp8_gemm_masked)[kind]
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):  # which any wait for the GPU would break
            for operands, cap in zip(cases, (0, 0, 0, 3), strict=True):
                picker.set_cap(cap)
                call(*operands[1:5], *(operands.routing, 8)[:kind], out=operands.out)
    assert all(operands.out.isnan().all() for operands in cases)
    graph.replay()
    for operands in cases:
        assert_right(operands)


@pytest.mark.gpu
def test_a_device_that_was_not_named_loads_on_its_first_call_even_in_a_capture(monkeypatch):
    operands = make_operands(Kind.DENSE, 20, 136, 256, device="cuda")
    monkeypatch.setattr(loaded, "_kernels", {})
    tilebook.use(ops=["gemm"], devices=[])
    assert not loaded._kernels
    monkeypatch.delattr(cubins, "fetch")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        tilebook.fp8_gemm(*operands[1:5], out=operands.out)
    graph.replay()
    assert_right(operands)


@pytest.mark.gpu
def test_a_books_norm_and_its_fallbacks_run_as_loaded(write_book, monkeypatch):
    wide = torch.randn(6, 9008, dtype=torch.bfloat16, device="cuda")
    tuned = make_problem(6, 768, op="rmsnorm", gpu=gpu_of(wide.device).name)
    tilebook.use(write_book(tuned).path, ops=["rmsnorm"])
    forbid_slow_paths(monkeypatch)
    for x in (wide[:, start : start + n] for n in (768, 128, 5120, 9000) for start in (0, 8, 1)):
        for weight in x[0], x[0].float():
            expected = torch.nn.functional.rms_norm(x.float(), x.shape[1:], weight.float(), 1e-6)
            torch.testing.assert_close(tilebook.rms_norm(x, weight), expected.bfloat16())


@pytest.mark.gpu
def test_threads_on_every_gpu_and_streams_of_their_own_share_a_layout():
    devices = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    tilebook.use(ops=["gemm"], devices=devices)
    cases = [make_operands(Kind.DENSE, 20, 136, 256, device=device) for device in devices for _ in range(4)]
    for device in devices:
        torch.cuda.synchronize(device)

    def work(operands):
        stream = torch.cuda.Stream(operands.a.device)
        with torch.cuda.stream(stream):
            for _ in range(200):
                tilebook.fp8_gemm(*operands[1:5], out=operands.out)
        stream.synchronize()

    with ThreadPoolExecutor(len(cases)) as threads:
        list(threads.map(work, cases))
    for operands in cases:
        assert_right(operands)
