"""An expert layer that begins at its router."""

import pytest
import torch
from client.ops.expert_cases import assert_right, make_batch, make_layer

from tilebook import InputError, fp8_experts
from tilebook.client.ops.routed import load_router, routed_experts
from tilebook.kernels.experts.hopper.build import GATE_TOKENS
from tilebook.kernels.experts.reference import route_reference
from tilebook.kernels.experts.routing import Rule
from tilebook.kernels.runtime import loaded

SOFTMAX, DEEPSEEK = Rule(2), Rule(4, sigmoid=True, groups=4, top_groups=2, scale=2.5)


def distinct_logits(device, tokens, total):
    """No two of a token's are near, and bf16 holds them exactly."""
    return torch.rand(tokens, total, device=device).argsort(1) / 16 - 2


def assert_routed(results, x, rule, logits, layer, bias=None, expert_map=None):
    (out, ids, weights), (right_ids, right_weights) = results, route_reference(rule, logits, bias)
    assert torch.equal(ids, right_ids)
    torch.testing.assert_close(weights, right_weights, rtol=1e-3, atol=1e-6)
    assert_right(out, x, ids if expert_map is None else expert_map[ids], weights, *layer)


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


@pytest.mark.parametrize(("tokens", "bf16_logits"), [(1, True), (GATE_TOKENS, False), (GATE_TOKENS + 1, True)])
def test_a_layer_routes_from_the_routers_weights(device, space, tokens, bf16_logits):
    layer = make_layer(device)
    # Sums of these are exact in fp32, so every order of adding gives the same logits.
    x, gate = (torch.randint(-8, 9, (rows, 256), device=device).bfloat16() / 16 for rows in (tokens, 4))
    logits = x.float() @ gate.float().T
    results = routed_experts(x, SOFTMAX, gate, layer, is_gate=True, bf16_logits=bf16_logits)
    assert_routed(results, x, SOFTMAX, logits.bfloat16() if bf16_logits else logits, layer)


def test_tokens_of_padding_take_no_expert(device, space):
    layer, (x, _, _), logits = make_layer(device), make_batch(device, 3), distinct_logits(device, 3, 4)
    out, ids, weights = routed_experts(x, SOFTMAX, logits, layer, padding=torch.arange(3, device=device) == 2)
    assert_routed((out[:2], ids[:2], weights[:2]), x[:2], SOFTMAX, logits[:2], layer)
    assert (ids[2].tolist(), out[2].any()) == ([-1, -1], False)


def test_a_rule_past_the_kernels_limits_is_still_followed(device, space):
    layer, (x, _, _) = make_layer(device), make_batch(device, 2)
    rule, logits = Rule(33), distinct_logits(device, 2, 40)
    assert_routed(routed_experts(x, rule, logits, layer), x, rule, logits, layer)


def test_one_compiled_graph_routes_any_batch(device, space):
    def forward(x, logits):
        return routed_experts(x, SOFTMAX, logits, layer)

    layer = make_layer(device, hidden=128)
    compiled = torch.compile(forward, fullgraph=True, dynamic=True, backend="aot_eager")
    for tokens, stance in (3, "default"), (5, "fail_on_recompile"):
        x, logits = make_batch(device, tokens, hidden=128)[0], distinct_logits(device, tokens, 4)
        with torch.compiler.set_stance(stance):
            assert_routed(compiled(x, logits), x, SOFTMAX, logits, layer)


@pytest.mark.gpu
def test_with_its_router_loaded_a_layer_is_captured_and_follows_the_logits(space, monkeypatch):
    layer, (x, *routing) = make_layer("cuda"), make_batch("cuda", 4)
    logits = distinct_logits("cuda", 4, 4)
    fp8_experts(x, routing[0].int(), routing[1], *layer)
    load_router(SOFTMAX, 4, torch.device("cuda"))
    monkeypatch.setattr(loaded, "Kernel", None)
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
        ("rule", lambda rule: rule._replace(top_k=9), "only 8 experts are in the running"),
        ("rule", lambda rule: rule._replace(top_k=0), "ints of 1 or more"),
        ("rule", lambda rule: rule._replace(groups=3), "cannot choose 2 of 3 equal groups of 16"),
        ("rule", lambda rule: rule._replace(scale=None), "scale must be a finite number"),
    ],
)
def test_a_bad_router_is_named(device, field, change, reason):
    arguments = {"rule": DEEPSEEK, "logits": distinct_logits(device, 2, 16), "bias": torch.zeros(16, device=device)}
    arguments |= {"expert_map": arguments["bias"].int(), "layer": make_layer(device)}
    with pytest.raises(InputError, match=f"^{field}: .*{reason}"):
        routed_experts(make_batch(device, 2)[0], **arguments | {field: change(arguments[field])})
