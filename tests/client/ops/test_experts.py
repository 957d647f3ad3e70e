import pytest
import torch

from tilebook import InputError
from tilebook.client.ops.experts import fp8_experts, grouped_key
from tilebook.client.runtime import picker, session
from tilebook.kernels.experts import launch
from tilebook.kernels.experts.builds import all_builds
from tilebook.kernels.experts.reference import experts_reference
from tilebook.kernels.gemm.kinds import Kind
from tilebook.kernels.gpus import H100
from tilebook.tuner.books import grids
from tilebook.tuner.ops.gemm.routing import row_groups
from tilebook.tuner.ops.gemm.workload import random_weights
from tilebook.tuner.plans import plan_model

PREFILL = 257  # the fewest tokens that take the contiguous layout


def make_weights(device, experts=4, hidden=256, width=128):
    def stack(n, k):
        return map(torch.stack, zip(*(random_weights(n, k, device) for _ in range(experts)), strict=True))

    torch.manual_seed(0)
    return *stack(2 * width, hidden), *stack(hidden, width)


def make_batch(device, tokens, experts=4, top_k=2, hidden=256):
    x = torch.randn(tokens, hidden, device=device) * torch.rand(tokens, 1, device=device).add(0.1)
    weights, ids = torch.rand(tokens, experts, device=device).topk(top_k)
    return x.bfloat16(), ids, weights


def assert_right(out, *operands):
    """An inner value that rounds to the neighbouring fp8 number moves its whole row, so rows are judged as a whole.

    The interpreter's conversions to bf16 and fp8 do not round to nearest, so there far more of them differ.
    """
    expected = experts_reference(*operands)
    error = (out.float() - expected).norm(dim=1)
    allowed = expected.norm(dim=1) * (0.12 if out.is_cuda else 0.3)
    assert out.dtype == torch.bfloat16
    assert (error <= allowed).all(), f"off by {(error / expected.norm(dim=1)).nan_to_num().max():.3f} of a row"


@pytest.mark.parametrize(
    ("tokens", "experts", "top_k", "hidden", "width"),
    [
        (1, 4, 2, 256, 128),
        (5, 3, 1, 384, 256),  # programs straddle rows
        (3, 10, 9, 128, 128),  # more choices than the kernels take at once
        (PREFILL, 2, 1, 128, 128),
        pytest.param(256, 128, 8, 2048, 768, marks=pytest.mark.gpu),  # Qwen3-30B-A3B
        pytest.param(2500, 128, 8, 2048, 768, marks=pytest.mark.gpu),
    ],
)
def test_the_layer_matches_the_reference(device, tokens, experts, top_k, hidden, width):
    weights = make_weights(device, experts, hidden, width)
    batch = make_batch(device, tokens, experts, top_k, hidden)
    assert_right(fp8_experts(*batch, *weights), *batch, *weights)


def test_absent_experts_add_nothing_and_repeated_ones_add_twice(device):
    weights, (x, _, _) = make_weights(device), make_batch(device, 4)
    ids = torch.tensor([[-1, 4], [1, 1 + 2**32], [3, 3], [-(2**40), 0]], device=device)
    routed = torch.tensor([[torch.nan, torch.inf], [0.5, torch.nan], [0.25, 0.5], [1.0, 1.0]], device=device)
    out = fp8_experts(x, ids, routed, *weights, total_experts=8)
    assert not out[0].any()
    assert_right(out, x, ids, routed, *weights)


def test_narrow_types_and_views_are_taken(device):
    weights, (x, ids, routed) = make_weights(device), make_batch(device, 3, top_k=3)
    batch = torch.cat([x, x], 1)[:, 256:], ids.int()[:, :2], routed.bfloat16()[:, :2]
    assert_right(fp8_experts(*batch, *weights), *batch, *weights)


def test_no_tokens_give_no_rows(device):
    assert fp8_experts(*make_batch(device, 0), *make_weights(device)).shape == (0, 256)


@pytest.mark.parametrize("kind", [Kind.MASKED, Kind.CONTIGUOUS], ids=lambda kind: kind.op)
@pytest.mark.parametrize(
    ("tokens", "groups", "ids_from", "ids_to"),
    [
        (1100, 3, -1, 5),  # several passes over the tokens, with absent and repeated experts
        (300, 4, 2, 3),  # every token on one expert
        (300, 2, 7, 9),  # and on none
        pytest.param(3000, 300, 0, 300, marks=pytest.mark.gpu),  # several passes over the counts
    ],
)
def test_each_expert_gets_its_tokens_in_order(device, kind, tokens, groups, ids_from, ids_to):
    ids = torch.randint(ids_from, ids_to, (tokens, 3))
    placement = launch.place(kind, ids.to(device), groups)

    chose = torch.stack([(ids == expert).any(1) for expert in range(groups)])
    counts = chose.sum(1)
    room = torch.full_like(counts, tokens) if kind is Kind.MASKED else counts + -counts % 128
    rows = (room.cumsum(0) - room)[:, None] + chose.cumsum(1) - 1
    expected = rows[ids.clamp(0, groups - 1), torch.arange(tokens)[:, None]].where((ids >= 0) & (ids < groups), -1)
    routing = counts if kind is Kind.MASKED else row_groups(counts.numpy(), placement.shape[0])
    assert placement.slot_rows.tolist() == expected.tolist()
    assert placement.routing.tolist() == routing.tolist()


@pytest.mark.gpu
@pytest.mark.parametrize("tokens", [8, 600])
def test_a_graph_follows_the_routing_and_repeats_the_eager_bits(tokens):
    weights, batch = make_weights("cuda", experts=16), make_batch("cuda", tokens, 16, 4)
    fp8_experts(*batch, *weights)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):  # which fails on any wait for the GPU
        out = fp8_experts(*batch, *weights)
    for choices in 16, 4, 32, 16:  # even, all on a few experts, half of them absent, and even again
        for tensor, new in zip(batch, make_batch("cuda", tokens, choices, 4), strict=True):
            tensor.copy_(new)
        graph.replay()
        assert_right(out, *batch, *weights)
        assert torch.equal(out, fp8_experts(*batch, *weights))


@pytest.mark.gpu
def test_the_layer_obeys_a_cap():
    weights, batch = make_weights("cuda", experts=16), make_batch("cuda", 8, 16, 4)
    picker.set_cap(7)
    assert_right(fp8_experts(*batch, *weights), *batch, *weights)
    assert {problem.num_sms for problem in session.misses()} == {7}


def test_one_compiled_graph_serves_any_batch(device):
    weights = make_weights(device, experts=2, hidden=128)
    compiled = torch.compile(fp8_experts, fullgraph=True, dynamic=True, backend="aot_eager")
    for tokens, stance in (3, "default"), (5, "fail_on_recompile"):
        batch = make_batch(device, tokens, 2, hidden=128)
        with torch.compiler.set_stance(stance):
            assert torch.equal(compiled(*batch, *weights), fp8_experts(*batch, *weights))


def test_the_list_of_builds_holds_all_that_is_launched(monkeypatch):
    launched = set()
    monkeypatch.setattr(launch.triton_launch, "run", lambda build, *_: launched.add(build))
    x = torch.empty(1, 256, dtype=torch.bfloat16)
    for kind in Kind.MASKED, Kind.CONTIGUOUS:
        for id_type, weight_type in (torch.int32, torch.bfloat16), (torch.int64, torch.float32):
            placement = launch.place(kind, torch.zeros(1, 1, dtype=id_type), 1)
            launch.scatter(x, placement)
            launch.activate(x, placement)
            launch.combine(x, torch.ones(1, 1, dtype=weight_type), placement)
    assert launched == set(all_builds(H100))


@pytest.mark.parametrize(("tp", "ep"), [(1, 1), (2, 1), (8, 8)])
def test_every_batch_size_asks_for_a_key_of_the_default_plan(tp, ep):
    config = {"hidden_size": 2048, "num_attention_heads": 32, "num_hidden_layers": 1, "rms_norm_eps": 1e-6}
    config |= {"hidden_act": "silu", "num_experts": 128, "num_experts_per_tok": 8, "moe_intermediate_size": 768}
    planned = {(shape.op, shape.m) for shape in plan_model(config, tp, ep).shapes()}
    keys = {grouped_key(tokens, 8, 128 // ep, 128) for tokens in range(1, grids.TOKENS[-1] + 1)}
    assert {(kind.op, m) for kind, m in keys} <= planned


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
        ("down_scales", lambda scales: None, "must be a tensor"),
        ("total_experts", lambda _: 3, "at least this GPU's 4"),
    ],
)
def test_bad_input_is_named(device, field, change, reason):
    names = "x expert_ids expert_weights gate_up gate_up_scales down down_scales total_experts"
    arguments = dict(zip(names.split(), (*make_batch(device, 2), *make_weights(device), None), strict=True))
    with pytest.raises(InputError, match=f"^{field}: .*{reason}"):
        fp8_experts(**arguments | {field: change(arguments[field])})
