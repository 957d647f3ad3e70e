"""Expert layers in every format, with biases, every activation, and sizes that are no multiple of 128."""

import math

import pytest
import torch
from client.ops.expert_cases import make_batch

import tilebook
from tilebook.client.ops.routed import routed_experts
from tilebook.client.runtime import session
from tilebook.kernels.experts.activation import GPT_OSS, SILU, Activation
from tilebook.kernels.experts.hopper import arguments
from tilebook.kernels.experts.hopper.build import MainBuild
from tilebook.kernels.experts.hopper.config import BLOCK_MS, HopperExpertsConfig
from tilebook.kernels.experts.hopper.launch import launch
from tilebook.kernels.experts.operands import check_operands
from tilebook.kernels.experts.reference import activation_reference, dequantize_expert, experts_reference
from tilebook.kernels.experts.repack import repack, restored
from tilebook.kernels.experts.routing import Rule
from tilebook.kernels.experts.sizes import size_multiple
from tilebook.kernels.formats import BF16, FP8_BLOCK, FP8_PER_CHANNEL, FP8_PER_TENSOR, INT4_GROUPS, MXFP4
from tilebook.kernels.runtime import cubins
from tilebook.tuner.ops.experts.layers import random_weights

PACKED = [MXFP4, *INT4_GROUPS.values()]
FORMATS = [FP8_BLOCK, FP8_PER_CHANNEL, FP8_PER_TENSOR, BF16, *PACKED]
RELU2 = Activation("relu2")
# Limits and caps are low, so that they act on values of about 1.
ACTIVATIONS = [
    SILU,
    GPT_OSS._replace(limit=1.5),
    Activation("step", limit=0.7),
    Activation("gelu"),
    Activation("gelu_tanh"),
    Activation("situ", gate_cap=1.5),
    Activation("situ", gate_cap=4.0, up_cap=0.5),
    RELU2,
]


def name_of(value):
    return getattr(value, "name", None) or getattr(value, "function", None)


def assert_right(out, expected, format, context=None):
    errors, norms = (out - expected).norm(dim=1), expected.norm(dim=1)
    assert (errors <= (0.08 if format.bits == 8 else 0.01) * norms).all(), context


def test_packed_weights_dequantize_as_their_checkpoints_define_them():
    values = torch.tensor([[0x21, 0xF7, 0x08] + 13 * [0]], dtype=torch.uint8)
    mxfp4 = MXFP4.dequantize(values, torch.tensor([[129]], dtype=torch.uint8))
    assert mxfp4[0, :6].tolist() == [2, 4, 24, -24, 0, 0]
    int4 = INT4_GROUPS[32].dequantize(values, torch.tensor([[0.5]], dtype=torch.bfloat16))
    assert int4[0, :6].tolist() == [-3.5, -3, -0.5, 3.5, 0, -4]


@pytest.mark.parametrize("activation", [SILU, RELU2], ids=name_of)
@pytest.mark.parametrize("format", PACKED, ids=name_of)
def test_repacking_is_in_place_keeps_experts_apart_and_can_be_undone(format, activation):
    layer = random_weights(format, 3, 256, 128, activation=activation, device="cpu")
    original = [each.clone() for each in layer[:4]]
    last_alone = repack(layer._make([*(each[2:].clone() for each in original), *layer[4:]]))
    repacked = repack(layer)
    assert (repacked.format, repacked.sizes) == (format, (3, 256, 128))
    assert repack(repacked) is repacked
    for new, old, alone, back, first in zip(repacked, layer, last_alone, restored(repacked), original, strict=False):
        assert new.data_ptr() == old.data_ptr()
        assert not torch.equal(old, first)
        assert torch.equal(new[2:], alone)
        assert torch.equal(back, first)


@pytest.mark.parametrize(("format", "too_large"), [(MXFP4, 161), (INT4_GROUPS[32], math.nan)], ids=name_of)
def test_the_public_repack_refuses_a_scale_that_would_overflow_and_never_repacks_twice(format, too_large):
    layer = random_weights(format, 2, 64, 32, device="cpu")
    expected, scales = dequantize_expert(layer, 1), layer.down_scales.clone()
    scales[1, 63] = too_large
    with pytest.raises(tilebook.InputError, match="down_scales: must be finite, and at most 2"):
        tilebook.repack_experts(layer._replace(down_scales=scales))
    for _ in range(2):
        assert tilebook.repack_experts(layer).is_repacked
        assert all(map(torch.equal, dequantize_expert(layer, 1), expected))


@pytest.mark.parametrize("format", [MXFP4, INT4_GROUPS[32]], ids=name_of)
def test_the_kernels_bit_operations_give_each_lane_its_fragments(format):
    """It follows cuda/dequantize.cuh through one unit of 16 gate rows and their up rows."""
    layer = random_weights(format, 1, 32, 32, device="cpu")
    expected = dequantize_expert(layer, 0)[0].view(2, 2, 2, 8, 2, 2, 4, 2)[:, 0]  # block, far, row, step, half, lane, k
    layer = repack(layer)
    word = layer.gate_up[0, 0].view(torch.int32).long().view(8, 4, 2, 2) & 0xFFFFFFFF  # row, lane, block, step
    scales = layer.gate_up_scales[0, 0].view(8, 1, 2, 1, 1, 2, 1)
    if format == MXFP4:
        pairs = [each & 0x81C081C0 for each in (word, word << 6, word >> 6 | word << 26)]
        rest = word[..., 0] & 0x0C180C18 | word[..., 1] << 2 & 0xF3E7F3E7
        pairs.append(torch.stack([rest << 2, rest >> 4 | rest << 28], -1) & 0x81C081C0)
        factors, terms = (scales.short() << 7).view(torch.bfloat16).double(), 0
    else:
        pairs = [word >> at // 2 * 8 & 0x000F000F << at % 2 * 4 for at in range(4)]
        factors, terms = scales.double() * torch.tensor([[2.0**101], [2.0**97]]), scales.double() * -(2.0**-29)
    tiny = torch.stack(pairs, -1).int().view(torch.bfloat16).double().view(8, 4, 2, 2, 2, 2, 2)
    found = (tiny * factors + terms) * 2**32
    assert torch.equal(found.permute(2, 5, 0, 3, 4, 1, 6).float(), expected)


@pytest.mark.parametrize("activation", ACTIVATIONS[:5], ids=name_of)
def test_the_kernels_one_formula_gives_each_sigmoid_gate(activation):
    _, linear, cubic, quintic, gate_limit, result_limit, up_limit, offset, _, _ = arguments._numbers_of(activation)
    sums = torch.cartesian_prod(torch.linspace(-30, 30, 2001), torch.tensor([-2.0, 0.3])).double()
    gate, up = sums[:, :1].clamp(max=gate_limit), sums[:, 1:].clamp(-up_limit, up_limit) + offset
    square = gate.square().clamp(max=49)
    found = (gate / 2 * (1 + (gate * (linear + square * (cubic + square * quintic))).tanh())).clamp(max=result_limit)
    torch.testing.assert_close(found * up, activation_reference(activation, sums), atol=6e-5, rtol=0)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (restored, "down: 4-bit weights must go through repack_experts"),
        (lambda layer: layer._replace(activation=RELU2), "gate_up: must have the shape"),
        (lambda layer: layer._replace(activation=Activation(limit=math.nan)), "activation: .*nan as its limit"),
        (lambda layer: layer._replace(down_bias=torch.zeros(2, 64)), "down_bias: must be torch.bfloat16"),
        (lambda layer: layer._replace(gate_up_scales=layer.down_scales), "gate_up_scales: must have the shape"),
        (lambda layer: layer._replace(down_scales=torch.ones(2, 64, 2).bfloat16()), "groups of 32, 64 or 128"),
        (lambda layer: layer[:4], "layer: must be ExpertWeights"),
        (lambda layer: layer, "only a Hopper GPU with NVRTC"),
    ],
)
def test_what_cannot_run_is_named(change, message, monkeypatch):
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    layer = repack(random_weights(MXFP4, 2, 64, 32, device="cpu"))
    with pytest.raises(tilebook.TilebookError, match=message):
        tilebook.fused_experts(*make_batch("cpu", 3, 2, hidden=64), change(layer))


@pytest.mark.parametrize("format", [FP8_PER_CHANNEL, BF16, MXFP4], ids=name_of)
def test_it_compiles_without_spills_or_serialised_multiplies(format):
    report = cubins.fetch(MainBuild(16, format)).report
    assert " 0 bytes spill stores" in report
    assert "serialized" not in report


@pytest.mark.gpu
@pytest.mark.parametrize("activation", ACTIVATIONS, ids=name_of)
@pytest.mark.parametrize("format", FORMATS, ids=name_of)
def test_every_size_of_tile_is_right_and_gives_the_same_bits(format, activation):
    torch.manual_seed(0)
    counts = torch.tensor([2, 8, 0, 9, 17, 33, 49, 65, 81, 100, 128, 150, 300, 1])
    ids = torch.arange(-1, len(counts) - 1).repeat_interleave(counts)[torch.randperm(counts.sum()), None].cuda()
    hidden, width = 640 + size_multiple(format), 256 + size_multiple(format)
    biased = activation.function in ("silu", "relu2")
    layer = random_weights(format, len(counts) - 1, hidden, width, activation=activation, biased=biased)
    batch = torch.randn(len(ids), hidden + 8).cuda().bfloat16()[:, :hidden], ids, torch.rand(ids.shape).cuda() + 0.5
    expected, operands = experts_reference(*batch, *layer), check_operands(*batch, **repack(layer)._asdict())

    def run(config, num_sms=132):
        operands.out.fill_(torch.nan)
        launch(config, operands, num_sms)
        return operands.out.clone()

    assert_right(run(HopperExpertsConfig(16, split_k=3, down_split=2)), expected, format, "split")
    assert_right(first := run(HopperExpertsConfig(16)), expected, format)
    for block_m in BLOCK_MS[format.bits]:
        assert torch.equal(run(HopperExpertsConfig(block_m, 1, 2, 64, 12, 1), 5), first), block_m


@pytest.mark.gpu
@pytest.mark.parametrize("format", FORMATS, ids=name_of)
def test_the_calls_take_every_format_eager_compiled_and_routed(format):
    torch.manual_seed(0)
    session.hold()
    hidden, width = (2944, 128) if format.k_multiple == 128 and format.bits == 4 else (2880, 192)
    layer = repack(random_weights(format, 6, hidden, width, activation=GPT_OSS, biased=True))
    compiled = torch.compile(tilebook.fused_experts, fullgraph=True, dynamic=True, backend="aot_eager")
    expert_map = torch.tensor([-1, 3, 0, 5, -1, 1, 2, 4], dtype=torch.int32, device="cuda")
    for tokens in 1, 40, 900:
        x, _, _ = batch = make_batch("cuda", tokens, 8, 3, hidden)
        out = tilebook.fused_experts(*batch, layer, total_experts=8)
        assert_right(out, experts_reference(*batch, *layer), format)
        assert torch.equal(compiled(*batch, layer, total_experts=8), out)
        out, ids, weights = routed_experts(x, Rule(3), torch.randn(tokens, 8).cuda(), layer, expert_map=expert_map)
        assert_right(out, experts_reference(x, expert_map[ids], weights, *layer), format)
    torch.compiler.reset()


@pytest.mark.gpu
@pytest.mark.parametrize(("tokens", "top_k", "experts"), [(1, 1, 2), (1, 32, 40), (8, 4, 5), (16, 2, 1), (11, 3, 5)])
def test_few_slots_are_placed_whether_their_experts_repeat_or_are_absent(tokens, top_k, experts):
    torch.manual_seed(0)
    layer = repack(random_weights(MXFP4, experts, 256, 64))
    x, weights = torch.randn(tokens, 256).cuda().bfloat16(), torch.rand(tokens, top_k).cuda()
    for least, end in (0, experts), (-1, experts + 1), (-1, 0):
        batch = x, torch.randint(least, end, weights.shape).cuda(), weights
        launch(HopperExpertsConfig(16), operands := check_operands(*batch, **layer._asdict()), 132)
        assert_right(operands.out, experts_reference(*batch, *layer), MXFP4)


@pytest.mark.gpu
@pytest.mark.parametrize("format", [MXFP4, INT4_GROUPS[32]], ids=name_of)
def test_scales_far_from_one_lose_nothing(format):
    """Powers of two that are moved from the weights to their input must leave every bit."""
    torch.manual_seed(0)
    layer, outputs = random_weights(format, 2, 256, 64, device="cuda"), []
    x, ids = torch.randn(20, 256).cuda().bfloat16(), torch.randint(2, (20, 1)).cuda()
    for shift in 0, 30, -60:
        scales = layer.gate_up_scales
        scales = (scales.int() + shift).byte() if format == MXFP4 else scales * 2.0**shift
        shifted = repack(layer._make([layer.gate_up.clone(), scales, *map(torch.clone, layer[2:4]), *layer[4:]]))
        operands = check_operands(x * 2.0**-shift, ids, torch.ones(20, 1).cuda(), **shifted._asdict())
        launch(HopperExpertsConfig(16), operands, 132)
        outputs.append(operands.out)
    assert outputs[0].any()
    assert all(torch.equal(each, outputs[0]) for each in outputs)


@pytest.mark.gpu
@pytest.mark.parametrize("tokens", [1, 9, 500])
@pytest.mark.parametrize("format", [BF16, MXFP4], ids=name_of)
def test_layers_that_overwrite_their_tokens_repeat_their_bits_in_a_graph(format, tokens):
    """Tokens are read in place while the kernels around overlap, and at the ragged edges a warpgroup has no work."""
    torch.manual_seed(0)
    layer = repack(random_weights(format, 24, 1056, 416, activation=GPT_OSS._replace(limit=1.0), biased=True))
    configs = 4 * [HopperExpertsConfig(16, 4, down_split=2), HopperExpertsConfig(16, span=2), HopperExpertsConfig(128)]
    first, weights = torch.randn(tokens, 1056).cuda().bfloat16(), torch.rand(tokens, 3).cuda()
    x, routings = first.clone(), torch.randint(-1, 24, (len(configs), tokens, 3)).cuda()
    chain = [check_operands(x, ids, weights, **layer._asdict(), out=x) for ids in routings]
    for config, operands in zip(configs, chain, strict=True):
        launch(config, operands, 132)
        torch.cuda.synchronize()
    expected, graph = x.clone(), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for config, operands in zip(configs, chain, strict=True):
            launch(config, operands, 132)
    for _ in range(50):
        x.copy_(first)
        graph.replay()
        assert torch.equal(x, expected)
