"""Expert layers whose weights have a scale for each tensor or channel."""

import pytest
import torch
from client.ops.expert_cases import assert_right, make_batch

import tilebook
from tilebook.client.runtime import session
from tilebook.kernels.experts.hopper.config import HopperExpertsConfig
from tilebook.kernels.experts.launch import launch
from tilebook.kernels.experts.operands import check_operands
from tilebook.kernels.experts.portable.config import TritonExpertsConfig
from tilebook.kernels.experts.scales import read_scales

EXPERTS, HIDDEN, WIDTH = 3, 384, 256  # the last pair of the down weights lacks its second block
HOPPER = [HopperExpertsConfig(16), HopperExpertsConfig(16, 3, span=2), HopperExpertsConfig(128)]
CONFIGS = [TritonExpertsConfig(16, 4, 4), TritonExpertsConfig(64, 3, 8)]
CONFIGS += [pytest.param(config, marks=pytest.mark.gpu) for config in HOPPER]
# How many scales an expert's two weights have, and the dimensions of size 1 that follow.
FORMATS = {"tensor": (1, 1, ()), "halves": (2, 1, ()), "channel": (2 * WIDTH, HIDDEN, (1,)), "mixed": (1, HIDDEN, ())}


def weights_of(rows, k, count, last, device):
    """Weights with `count` scales an expert, and the very same numbers with block scales, for the reference."""
    plain = (8 * torch.randn(EXPERTS, rows, k, device=device)).to(torch.float8_e4m3fn)
    factors = 2.0 ** torch.randint(4, (EXPERTS, count), device=device)  # which round nothing
    values = (plain.float() * factors.repeat_interleave(rows // count, 1)[..., None]).to(plain.dtype)
    sizes = (torch.rand(EXPERTS, 1, device=device) + 0.5) / 128
    spaced = torch.full((EXPERTS, count, 2), torch.nan, device=device)[..., 1].copy_(sizes / factors)
    scales = spaced.view(EXPERTS, count, *last).squeeze(1)
    return (values, scales), (plain, sizes[..., None].repeat(1, rows // 128, k // 128))


def layer_of(name, device):
    torch.manual_seed(0)
    first, second, last = FORMATS[name]
    gate_up, down = weights_of(2 * WIDTH, HIDDEN, first, last, device), weights_of(HIDDEN, WIDTH, second, last, device)
    return gate_up[0] + down[0], gate_up[1] + down[1]


@pytest.mark.parametrize("config", CONFIGS, ids=str)
@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_what_the_same_weights_give_in_blocks(name, config, device, exact_rounding):
    layer, in_blocks = layer_of(name, device)
    for tokens in (1, 20, 45, 70, 90, 300) if device == "cuda" else (5,):  # each size of tile has its own code
        batch = make_batch(device, tokens, EXPERTS, hidden=HIDDEN)
        operands = check_operands(*batch, *layer)
        assert operands.layer.format.rowwise
        launch(config, operands, 7)
        assert_right(operands.out, *batch, *in_blocks)


def test_the_public_call_takes_them_and_keeps_its_shortcut(device, exact_rounding):
    session.hold()
    layer, in_blocks = layer_of("channel", device)
    for _ in range(2):
        batch = make_batch(device, 2, EXPERTS, hidden=HIDDEN)
        assert_right(tilebook.fp8_experts(*batch, *layer), *batch, *in_blocks)
    assert len(session.active.shortcuts) == 1


@pytest.mark.parametrize(
    ("gate_up", "down", "message"),
    [
        ((3, 256), (3,), r"gate_up_scales.*\[3, 4, 3\] for blocks, \[3, 512, 1\] for channels or \[3\] for tensors"),
        ((3,), (3, 2), r"down_scales.*not \[3, 2\]"),
        ((3, 4, 3), (3, 384, 1), "do not go with"),
    ],
)
def test_other_shapes_are_refused(gate_up, down, message):
    with pytest.raises(tilebook.InputError, match=message):
        read_scales(torch.ones(gate_up), torch.ones(down), EXPERTS, HIDDEN, WIDTH)
