"""An expert layer that begins at its router."""

import pytest
import torch
from client.ops.expert_cases import assert_right, make_batch
from client.ops.expert_cases import make_layer as make_tensors

from tilebook import ExpertWeights, InputError
from tilebook.client.ops.routed import routed_experts
from tilebook.kernels.experts.reference import route_reference
from tilebook.kernels.experts.routing import RouteConfig, Rule
from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.ops.eligibility import routing_op_shape
from tilebook.tuner.ops.experts.route_workload import RouteWorkload

SOFTMAX, DEEPSEEK = Rule(2), Rule(4, sigmoid=True, groups=4, top_groups=2, scale=2.5)


def make_layer(*arguments, **options):
    return ExpertWeights(*make_tensors(*arguments, **options))


def distinct_logits(device, tokens, total):
    """No two of a token's are near, and bf16 holds them exactly."""
    return torch.rand(tokens, total, device=device).argsort(1) / 16 - 2


def assert_routed(results, x, rule, logits, layer, bias=None, expert_map=None):
    (out, ids, weights), (right_ids, right_weights) = results, route_reference(rule, logits, bias)
    assert torch.equal(ids, right_ids)
    torch.testing.assert_close(weights, right_weights, rtol=1e-3, atol=1e-6)
    assert_right(out, x, ids if expert_map is None else expert_map[ids], weights, *layer[:4])


def test_the_reference_chooses_by_bias_and_group_but_weighs_by_score():
    scores = torch.tensor([[0.9, 0.1, 0.5, 0.6, 0.2, 0.3]])
    rule = Rule(2, sigmoid=True, groups=3, top_groups=1, scale=2.0)
    for bias, ids, weights in [
        (None, [0, 1], [1.8, 0.2]),  # a group counts by its best
        (torch.zeros(6), [3, 2], [1.2 / 1.1, 1 / 1.1]),  # or by its best two
        (torch.tensor([0, 0, 0, 0, 0.7, 0]), [4, 5], [0.8, 1.2]),
    ]:
        chosen = route_reference(rule, scores.logit(), bias)
        assert (chosen[0][0].tolist(), chosen[1][0].tolist()) == (ids, pytest.approx(weights))
    ids, weights = route_reference(Rule(2, normalize=False), torch.tensor([[0.0] * 4, [torch.nan] * 4]))
    assert (ids.tolist(), weights[0].tolist()) == ([[0, 1], [0, 1]], [0.25, 0.25])


@pytest.mark.parametrize("tokens", [0, 3, 40])  # past 16, routing is a launch of its own
@pytest.mark.parametrize(("rule", "dtype"), [(SOFTMAX, torch.bfloat16), (DEEPSEEK, torch.float32)])
def test_a_layer_routes_from_logits_under_a_map(device, space, rule, dtype, tokens):
    layer, (x, _, _) = make_layer(device, hidden=128), make_batch(device, tokens, hidden=128)
    bias = torch.rand(16, device=device) / 4 if rule.sigmoid else None
    expert_map = torch.arange(16, dtype=torch.int32, device=device).flip(0) - 4
    for _ in range(2):  # the second call takes the shortcut
        logits = distinct_logits(device, tokens, 32).to(dtype)[:, 16:]
        results = routed_experts(x, rule, logits, layer, bias=bias, expert_map=expert_map)
        assert_routed(results, x, rule, logits, layer, bias, expert_map)


def test_tokens_of_padding_take_no_expert(device, space):
    layer, (x, _, _), logits = make_layer(device), make_batch(device, 3), distinct_logits(device, 3, 4)
    out, ids, weights = routed_experts(x, SOFTMAX, logits, layer, padding=torch.arange(3, device=device) == 2)
    assert_routed((out[:2], ids[:2], weights[:2]), x[:2], SOFTMAX, logits[:2], layer)
    assert (ids[2].tolist(), out[2].any()) == ([-1, -1], False)


@pytest.mark.gpu
def test_a_captured_layer_follows_the_logits(space):
    layer, (x, _, _), logits = make_layer("cuda"), make_batch("cuda", 4), distinct_logits("cuda", 4, 4)
    routed_experts(x, SOFTMAX, logits, layer)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = routed_experts(x, SOFTMAX, logits, layer)
    for _ in range(2):
        logits.copy_(distinct_logits("cuda", 4, 4))
        graph.replay()
        assert_routed(results, x, SOFTMAX, logits, layer)


@pytest.mark.parametrize(
    ("field", "change", "reason"),
    [
        ("logits", lambda logits: logits.half(), "must be torch.bfloat16 or torch.float32"),
        ("logits", lambda logits: logits[:1], r"must be \[2, total\]"),
        ("logits", lambda logits: logits.T.contiguous().T, "must be dense"),
        ("bias", lambda bias: bias[:8], r"must have the shape \[16\]"),
        ("bias", lambda bias: bias.bfloat16(), "must be torch.float32"),
        ("expert_map", lambda numbers: numbers[:8], r"must have the shape \[16\]"),
        ("rule", lambda rule: rule._replace(top_k=9), "no more than the experts in the chosen groups"),
        ("rule", lambda rule: rule._replace(top_k=0), "top_k must be from 1"),
        ("rule", lambda rule: rule._replace(groups=3), "16 experts must fall into at most 32 equal groups"),
    ],
)
def test_a_bad_router_is_named(device, field, change, reason):
    arguments = {"rule": DEEPSEEK, "logits": distinct_logits(device, 2, 16), "bias": torch.zeros(16, device=device)}
    arguments |= {"expert_map": arguments["bias"].int(), "layer": make_layer(device)}
    with pytest.raises(InputError, match=f"^{field}: .*{reason}"):
        routed_experts(make_batch(device, 2)[0], **arguments | {field: change(arguments[field])})


@pytest.mark.gpu
@pytest.mark.parametrize("tokens", [1, 24, 700])
@pytest.mark.parametrize(("rule", "total"), [(Rule(8), 128), (Rule(8, True, 8, 4), 256), (Rule(10, True), 896)])
def test_the_tuners_check_passes_each_config_and_catches_wrong_weights(rule, total, tokens):
    problem = make_problem(tokens, **routing_op_shape(rule, total)._asdict())
    workload = RouteWorkload(problem, 2)
    weights = workload._operands.expert_weights
    assert [workload.fault(RouteConfig(own_launch)) for own_launch in (False, True)] == [None, None]
    workload.bind = lambda _, bind=workload.bind: lambda call: (bind(RouteConfig())(call), weights.mul_(1.01))
    assert "differ from the fp32 reference" in workload.fault(RouteConfig())
