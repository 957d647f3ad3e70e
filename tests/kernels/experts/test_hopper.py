"""The Hopper expert layer under configs of the test's choosing."""

from itertools import product

import pytest
import torch

from tilebook.kernels.experts.hopper.build import PER_LANE, CombineBuild, MainBuild, PrepareBuild
from tilebook.kernels.experts.hopper.config import BLOCK_MS, HopperExpertsConfig
from tilebook.kernels.experts.hopper.launch import launch
from tilebook.kernels.experts.hopper.scratch import lay_out
from tilebook.kernels.experts.operands import Router, check_operands
from tilebook.kernels.experts.reference import experts_reference, route_reference
from tilebook.kernels.experts.routing import RouteConfig, Rule
from tilebook.kernels.experts.sizes import Sizes
from tilebook.kernels.runtime import cubins
from tilebook.tuner.ops.experts.layers import random_layer
from tilebook.tuner.ops.gemm.workload import random_activations

SMS = 132
WHOLE_K = [
    *(HopperExpertsConfig(block_m) for block_m in BLOCK_MS[8]),
    HopperExpertsConfig(16, span=2, ahead_kb=64, up_depth=1, down_depth=1),
    HopperExpertsConfig(128, span=3, ahead_kb=4096, up_depth=6, down_depth=6),
]
SPLIT = [HopperExpertsConfig(16, 2), HopperExpertsConfig(16, 16, ahead_kb=768), HopperExpertsConfig(16, 5, span=2)]


def operands_of(ids, experts, hidden, width, expert_map=None):
    x, weights = random_activations(len(ids), hidden), torch.rand(ids.shape, device="cuda") + 0.5
    return check_operands(x, ids, weights, *random_layer(experts, hidden, width), None, expert_map)


def run(config, operands, num_sms=SMS, router=None):
    operands.out.fill_(torch.nan)
    launch(config, operands, num_sms, router)
    return operands.out.clone()


def assert_right(out, operands, context):
    """An inner value that rounds to the neighbouring fp8 number moves its whole row, so blocks are judged whole."""
    x, ids, *rest = operands[:7]
    if operands.expert_map is not None:
        ids = operands.expert_map[ids].where(ids >= 0, -1)
    expected = experts_reference(x, ids, *rest).view(-1, 128)
    error = (out.view(-1, 128) - expected).norm(dim=1)
    assert (error <= 0.07 * expected.norm(dim=1)).all(), context


@pytest.mark.parametrize("build", [*map(MainBuild, BLOCK_MS[8]), PrepareBuild(), CombineBuild()], ids=str)
def test_it_compiles_without_spills_or_serialised_multiplies(build):
    report = cubins.fetch(build).report
    assert " 0 bytes spill stores" in report
    assert "serialized" not in report


@pytest.mark.parametrize("per_lane", [PER_LANE[0], PER_LANE[-1]])
def test_the_routing_kernel_compiles(per_lane):
    assert cubins.fetch(PrepareBuild(per_lane)).image


def test_scratch_grows_with_slots_and_not_with_experts():
    def size(tokens, experts):
        return lay_out(HopperExpertsConfig(128), Sizes(tokens, 8, experts, 2048, 768)).bytes

    assert size(16_384, 512) - size(16_384, 8) < 16 << 10
    assert size(16_384, 512) == pytest.approx(16_384 * (2048 + 8 * (2 * 2048 + 768)), rel=0.02)


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("counts", "hidden", "width"),
    [
        ([1], 128, 128),
        (
            [8, 0, 9, 16, 17, 32, 33, 48, 49, 64, 65, 128, 129, 300],
            1152,
            640,
        ),  # each size of tile; odd counts of blocks
        ([2] * 600, 256, 128),  # more experts than a placing CTA has threads
    ],
    ids=["least", "tiles", "experts"],
)
def test_ragged_layers_are_right_under_every_config_and_cap(counts, hidden, width):
    torch.manual_seed(0)
    ids = torch.arange(len(counts)).repeat_interleave(torch.tensor(counts))
    operands = operands_of(ids[torch.randperm(len(ids)), None].cuda(), len(counts), hidden, width)
    first = run(WHOLE_K[0], operands)
    assert_right(first, operands, WHOLE_K[0])
    for config in WHOLE_K:
        for num_sms in SMS, 3:
            assert torch.equal(run(config, operands, num_sms), first), f"{config} on {num_sms} SMs"
    for config in SPLIT:
        assert_right(out := run(config, operands), operands, config)
        assert torch.equal(run(config, operands, 1), out), config


@pytest.mark.gpu
@pytest.mark.parametrize("tokens", [1, 9, 700])
def test_layers_that_feed_each_other_repeat_their_bits(tokens):
    """Each kernel starts while those before it run, and all calls of the graph share their scratch memory."""
    torch.manual_seed(0)
    configs = 3 * [*WHOLE_K, *SPLIT]
    first = operands_of(torch.zeros(tokens, 4, dtype=torch.int32, device="cuda"), 24, 1024, 384)
    first.expert_weights.div_(2)
    chain = [first]
    for _ in configs[1:]:
        ids = torch.randint_like(first.expert_ids, -1, 24)
        chain.append(first._replace(expert_ids=ids, out=torch.empty_like(first.out), x=torch.empty_like(first.x)))

    def step(config, operands, before):
        if before is not None:
            torch.add(first.x, before.out.tanh(), out=operands.x)
        launch(config, operands, SMS)
        launch(config, operands._replace(x=operands.out), SMS)

    steps = list(zip(configs, chain, [None, *chain[:-1]], strict=True))
    for each in steps:
        step(*each)
        torch.cuda.synchronize()
    expected = torch.stack([operands.out for operands in chain])
    assert expected.isfinite().all()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for each in steps:
            step(*each)
    for _ in range(30):
        graph.replay()
        assert torch.equal(torch.stack([operands.out for operands in chain]), expected)


@pytest.mark.gpu
def test_two_streams_share_the_gpu():
    """Neither kernel gets all of its CTAs on the GPU at once, so none may wait for one that has not started."""
    torch.manual_seed(0)
    both = [operands_of(torch.randint(16, (64, 4), device="cuda"), 16, 2048, 1024) for _ in range(2)]
    expected = [run(SPLIT[0], operands) for operands in both]
    torch.cuda.synchronize()
    streams = torch.cuda.Stream(), torch.cuda.Stream()
    for _ in range(50):
        for stream, operands in zip(streams, both, strict=True):
            with torch.cuda.stream(stream):
                launch(SPLIT[0], operands, 4 * SMS)
    torch.cuda.synchronize()
    assert all(torch.equal(operands.out, out) for operands, out in zip(both, expected, strict=True))


RULES = {
    "softmax": (Rule(8), 128, False),
    "few": (Rule(2, normalize=False), 6, False),
    "many": (Rule(10), 512, False),
    "most": (Rule(16, sigmoid=True), 896, True),
    "grouped sigmoid": (Rule(8, True, 8, 4, True, 2.5), 256, True),
    "uneven groups": (Rule(6, False, 5, 2, False, 16.0), 165, False),
}


@pytest.mark.gpu
@pytest.mark.parametrize("tokens", [1, 16, 27, 600])
@pytest.mark.parametrize(("rule", "total", "biased"), RULES.values(), ids=RULES)
def test_a_ragged_layer_routes_for_itself(rule, total, biased, tokens):
    torch.manual_seed(0)
    experts = total // 2
    expert_map = (torch.randperm(total, device="cuda") - (total - experts)).clamp(min=-1).int()
    ids = torch.empty(tokens, rule.top_k, dtype=torch.int32, device="cuda")
    operands = operands_of(ids, experts, 384, 128, expert_map)
    logits = torch.randint(-256, 257, (tokens, total), device="cuda") / 128  # with ties
    bias = torch.randn(total, device="cuda") / 20 if biased else None
    padding = torch.arange(tokens, device="cuda") % 5 == 4
    for seen, own_launch in product((logits, logits.bfloat16()), (False, True)):
        router = Router(rule, seen, bias, padding, RouteConfig(own_launch))
        ids.fill_(-7)
        out = run(HopperExpertsConfig(16, ahead_kb=64), operands, router=router)
        right_ids, right_weights = route_reference(rule, seen, bias)
        assert (ids[padding] == -1).all()
        # Among thousands of choices, two merits may lie within the rounding of an exponential.
        same = (ids == right_ids).all(1)
        assert (~same & ~padding).sum() <= tokens // 200
        torch.testing.assert_close(operands.expert_weights[same], right_weights[same], rtol=1e-4, atol=1e-7)
        assert_right(out, operands, router.logits.dtype)


@pytest.mark.gpu
def test_logits_that_are_not_numbers_still_choose_experts_that_exist():
    ids = torch.empty(3, 8, dtype=torch.int32, device="cuda")
    logits = torch.tensor([torch.nan, -torch.inf, 0], device="cuda")[:, None].repeat(1, 40)
    out = run(WHOLE_K[0], operands_of(ids, 40, 128, 128), router=Router(Rule(8), logits))
    assert ids.tolist() == 3 * [list(range(8))]
    assert out[2].isfinite().all()
