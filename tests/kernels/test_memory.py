"""A few launches of every kind of GEMM and of the expert kernels: small enough for compute-sanitizer to finish.

`docs/internals/kernels.md` has the command.
"""

import pytest
import torch

from support.gemms import assert_right, case_id, deepest, make_operands
from tilebook.kernels.experts import launch as experts
from tilebook.kernels.experts.hopper import launch as hopper_experts
from tilebook.kernels.experts.hopper.config import HopperExpertsConfig
from tilebook.kernels.experts.operands import Router, check_operands
from tilebook.kernels.experts.portable.config import TritonExpertsConfig
from tilebook.kernels.experts.reference import experts_reference
from tilebook.kernels.experts.routing import RouteConfig, Rule
from tilebook.kernels.gemm.kinds import Kind
from tilebook.kernels.gemm.launch import launch
from tilebook.kernels.gemm.operands import Launch
from tilebook.kernels.gemm.portable.config import TritonConfig
from tilebook.tuner.ops.experts.layers import random_layer
from tilebook.tuner.ops.gemm.workload import random_activations

pytestmark = pytest.mark.gpu

GEMMS = [
    deepest(128, 80, multicast_operand="b"),
    deepest(16, 128, swap=True, split_k=3, resident=3),
    TritonConfig(64, 128, 2, 4),
]
SHAPES = {
    Kind.DENSE: (70, 328, 640, None),
    Kind.CONTIGUOUS: (500, 136, 640, [130, 0, 1]),
    Kind.MASKED: (70, 136, 640, [70, 0, 1]),
}


@pytest.mark.parametrize("config", GEMMS, ids=str)
@pytest.mark.parametrize("kind", Kind, ids=case_id)
def test_a_gemm(kind, config):
    operands = make_operands(kind, *SHAPES[kind], device="cuda")
    launch(config, operands, Launch(8, constant_weights=True))
    assert_right(operands, str(config))


def expert_operands(tokens):
    """Odd counts of blocks, and ids on both sides of the range."""
    ids = torch.randint(-1, 6, (tokens, 3), dtype=torch.int32, device="cuda")
    weights = torch.rand(tokens, 3, device="cuda")
    return check_operands(random_activations(tokens, 640), ids, weights, *random_layer(5, 640, 384))


def assert_layer_is_right(operands):
    expected = experts_reference(*operands[:7])
    assert (operands.out - expected).norm() <= 0.05 * expected.norm()


@pytest.mark.parametrize("tokens", [2, 350])
@pytest.mark.parametrize(
    "config",
    [HopperExpertsConfig(16, 3, ahead_kb=768), HopperExpertsConfig(128, span=2), TritonExpertsConfig(64, 3, 8)],
    ids=str,
)
def test_an_expert_layer(config, tokens):
    experts.launch(config, operands := expert_operands(tokens), 8)
    assert_layer_is_right(operands)


@pytest.mark.parametrize("tokens", [3, 27])
def test_an_expert_layer_with_its_router(tokens):
    logits, bias = torch.randn(tokens, 7, device="cuda").bfloat16(), torch.rand(7, device="cuda") / 8
    operands = expert_operands(tokens)
    router = Router(Rule(3, True), logits, bias, config=RouteConfig(own_launch=tokens > 16))
    hopper_experts.launch(HopperExpertsConfig(16, ahead_kb=64), operands, 8, router)
    assert_layer_is_right(operands)
