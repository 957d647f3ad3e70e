"""The expert layer through its calls, on both back ends."""

import pytest
import torch
from client.ops.expert_cases import assert_right, make_batch, make_layer

import tilebook
from tilebook import InputError, fp8_experts
from tilebook.client.ops.experts import mapped_experts
from tilebook.client.runtime import picker, session
from tilebook.kernels.experts.reference import experts_reference
from tilebook.kernels.runtime import cubins, loaded, triton_launch
from tilebook.kernels.runtime.triton_build import TritonBuild


@pytest.mark.parametrize(
    ("tokens", "experts", "top_k", "hidden", "width"),
    [
        (1, 4, 2, 256, 128),
        (5, 3, 1, 384, 256),  # programs straddle rows
        (3, 10, 9, 128, 128),  # more choices than the kernels take at once
        (130, 8, 8, 128, 128),  # several tiles for an expert, and several passes over the slots
        pytest.param(32, 128, 8, 2048, 768, marks=pytest.mark.gpu),  # Qwen3-30B-A3B
        pytest.param(2500, 128, 8, 2048, 768, marks=pytest.mark.gpu),
        pytest.param(16_384, 512, 10, 256, 128, marks=pytest.mark.gpu),
        pytest.param(100, 1100, 2, 128, 128, marks=pytest.mark.gpu),  # several passes over the experts
    ],
)
def test_the_layer_matches_the_reference_and_repeats_its_bits(device, space, tokens, experts, top_k, hidden, width):
    layer, batch = make_layer(device, experts, hidden, width), make_batch(device, tokens, experts, top_k, hidden)
    out = fp8_experts(*batch, *layer)
    assert_right(out, *batch, *layer)
    assert torch.equal(out, fp8_experts(*batch, *layer))
    assert {(problem.op, problem.space) for problem in session.misses()} == {("experts", space)}


def test_fp8_costs_about_a_twentieth_against_a_layer_in_fp32(device, space):
    operands = *make_batch(device, 24, hidden=512), *make_layer(device, hidden=512, width=256)
    exact = experts_reference(*operands, rounded=False)
    assert (fp8_experts(*operands) - exact).norm() < 0.052 * exact.norm()


@pytest.mark.parametrize("tokens", [4, 140])  # few are placed another way than many
@pytest.mark.parametrize(("dtype", "far"), [(torch.int32, 2**31 - 2), (torch.int64, 2**32)])
def test_absent_experts_add_nothing_and_repeated_ones_add_twice(device, space, dtype, far, tokens):
    layer, (x, _, _) = make_layer(device, hidden=128), make_batch(device, tokens, hidden=128)
    ids = torch.tensor([[-1, 4], [1, far + 1], [3, 3], [-far, 0]] * (tokens // 4), dtype=dtype, device=device)
    weights = [[torch.nan, torch.inf], [0.5, torch.nan], [0.25, 0.5], [1.0, 1.0]]
    weights = torch.tensor(weights * (tokens // 4), device=device)
    out = fp8_experts(x, ids, weights, *layer, total_experts=8)
    assert not out[::4].any()
    assert_right(out, x, ids, weights, *layer)


@pytest.mark.parametrize("expert", [2, 99])
def test_all_tokens_on_one_expert_or_on_none(device, space, expert):
    layer, (x, ids, weights) = make_layer(device, hidden=128), make_batch(device, 70, hidden=128)
    out = fp8_experts(x, ids.fill_(expert), weights, *layer, total_experts=512, out=torch.full_like(x, torch.nan))
    assert_right(out, x, ids, weights, *layer)


def test_a_token_may_make_more_choices_than_there_are_experts(device, space):
    layer, (x, ids, weights) = make_layer(device, experts=2), make_batch(device, 3, 8, top_k=5)
    assert_right(fp8_experts(x, ids % 2, weights, *layer), x, ids % 2, weights, *layer)


def test_no_tokens_give_no_rows(device, space):
    assert fp8_experts(*make_batch(device, 0), *make_layer(device)).shape == (0, 256)


def test_narrow_types_and_views_are_taken(device, space):
    (gate_up, gate_up_scales, down, down_scales), (x, ids, weights) = make_layer(device), make_batch(device, 3, top_k=3)
    batch = torch.cat([x, x], 1)[:, 256:], ids.int()[:, :2], weights.bfloat16()[:, :2]
    padded = torch.cat([down.view(torch.uint8)] * 2, 2).view(down.dtype)[..., :128]
    layer = gate_up, gate_up_scales.mT.contiguous().mT, padded, down_scales
    assert_right(fp8_experts(*batch, *layer), *batch, *layer)


def test_out_may_be_strided_or_x_itself_and_later_calls_use_their_own_tensors(device, space):
    layer = make_layer(device)
    for _ in range(2):
        x, *routing = make_batch(device, 3)
        expected, wide = fp8_experts(x, *routing, *layer), x.new_zeros(3, 512)
        assert_right(expected, x, *routing, *layer)
        fp8_experts(x, *routing, *layer, out=wide[:, 256:])
        assert torch.equal(wide, torch.cat([torch.zeros_like(x), expected], 1))
        assert fp8_experts(x, *routing, *layer, out=x) is x
        assert torch.equal(x, expected)
    assert len(session.active.shortcuts) == 3
    assert list(session.misses().values()) == [6]


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64])
def test_a_map_gives_the_routers_ids_their_numbers_here(device, space, dtype):
    layer, (x, ids, weights) = make_layer(device), make_batch(device, 6, 10, top_k=4)
    numbers = torch.tensor([-1, 3, -1, 0, 9, -1, 1, 2, -1, -1], dtype=torch.int32, device=device)
    out = mapped_experts(x, ids.to(dtype), weights, layer, numbers[:8])  # two ids lie past its end
    assert_right(out, x, numbers[ids], weights, *layer)
    assert [problem.variant for problem in session.misses()] == ["top_k=4,total=8"]


def test_a_cap_changes_the_key_and_not_the_result(device, space):
    layer, batch = make_layer(device), make_batch(device, 8)
    for cap in 1, 7:
        picker.set_cap(cap)
        assert_right(fp8_experts(*batch, *layer), *batch, *layer)
    assert {problem.num_sms for problem in session.misses()} == {1, 7}


def test_after_use_no_form_of_a_call_needs_another_build(device, space, monkeypatch):
    tilebook.use(ops=["experts"], devices=None if device == "cpu" else [0])
    layer, bound, bind = make_layer(device, hidden=128), set(), triton_launch.bind
    monkeypatch.setattr(triton_launch, "bind", lambda build, *rest: bound.add(build) or bind(build, *rest))
    monkeypatch.setattr(cubins, "fetch", None)
    monkeypatch.setattr(loaded, "Kernel", None)
    for tokens, id_type, weight_type in (1, torch.int32, torch.bfloat16), (90, torch.int64, torch.float32):
        x, ids, weights = make_batch(device, tokens, hidden=128)
        batch = x, ids.to(id_type), weights.to(weight_type)
        assert_right(fp8_experts(*batch, *layer), *batch, *layer)
    assert bound == {build for build in session.current().kernel_set(x.device).builds if type(build) is TritonBuild}


@pytest.mark.gpu
@pytest.mark.parametrize("tokens", [8, 600])
def test_a_graph_follows_the_routing_and_repeats_the_eager_bits(space, tokens):
    layer, batch = make_layer("cuda", experts=16), make_batch("cuda", tokens, 16, 4)
    fp8_experts(*batch, *layer)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):  # which fails on any wait for the GPU
        out = fp8_experts(*batch, *layer)
    for choices in 16, 4, 32, 16:  # even, all on a few experts, half of them absent, and even again
        for tensor, new in zip(batch, make_batch("cuda", tokens, choices, 4), strict=True):
            tensor.copy_(new)
        graph.replay()
        assert_right(out, *batch, *layer)
        assert torch.equal(out, fp8_experts(*batch, *layer))


def test_one_compiled_graph_serves_any_batch(device, space):
    def twice(x, ids, weights):
        y = fp8_experts(x, ids, weights, *layer, total_experts=4)
        return fp8_experts(y, ids, weights, *layer, out=y)

    layer = make_layer(device, experts=2, hidden=128)
    compiled = torch.compile(twice, fullgraph=True, dynamic=True, backend="aot_eager")
    for tokens, stance in (3, "default"), (5, "fail_on_recompile"):
        batch = make_batch(device, tokens, 2, hidden=128)
        with torch.compiler.set_stance(stance):
            assert torch.equal(compiled(*batch), twice(*batch))


@pytest.mark.parametrize(
    ("field", "change", "reason"),
    [
        ("x", lambda x: x.float(), "must be torch.bfloat16"),
        ("x", lambda x: x[None], r"must be \[tokens, hidden\]"),
        ("expert_ids", lambda ids: ids[:1], r"must be \[2, top_k\]"),
        ("expert_ids", lambda ids: ids.float(), "must be torch.int32 or torch.int64"),
        ("expert_weights", lambda weights: weights[:, :1], "must have the shape"),
        ("gate_up", lambda weights: weights[:, :128], r"must have the shape \[4, 256, 256\]"),
        ("gate_up_scales", lambda scales: scales[:, :1], "must have the shape"),
        ("down", lambda weights: weights.mT, r"must be \[experts, 256, width\]"),
        ("down_scales", lambda scales: None, "must be None if, and only if, the weights are bf16"),
        ("total_experts", lambda _: 3, "at least this GPU's 4"),
        ("out", lambda _: torch.empty(2, 256), "must be torch.bfloat16"),
    ],
)
def test_bad_input_is_named(device, field, change, reason):
    names = "x expert_ids expert_weights gate_up gate_up_scales down down_scales total_experts out"
    arguments = dict(zip(names.split(), (*make_batch(device, 2), *make_layer(device), None, None), strict=True))
    with pytest.raises(InputError, match=f"^{field}: .*{reason}"):
        fp8_experts(**arguments | {field: change(arguments[field])})
