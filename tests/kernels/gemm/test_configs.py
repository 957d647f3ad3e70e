"""Every kind of config of both back ends, element by element against the reference."""

import random

import pytest
import torch

from support.gemms import TRITON_CONFIGS, assert_right, case_id, hopper_cases, make_operands
from tilebook.kernels.gemm.hopper.config import HopperConfig
from tilebook.kernels.gemm.kinds import Kind
from tilebook.kernels.gemm.launch import launch
from tilebook.kernels.gemm.operands import Launch
from tilebook.kernels.sizes import round_up
from tilebook.kernels.tensors import gpu_of
from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.ops import space_of
from tilebook.tuner.ops.gemm.pool import wide_pool

# (m, n, k, rows of each group). 37 k blocks need a second fetch of weight scales and leave an unrolled loop a tail.
# One k block leaves most CTAs of a split with nothing, and under a cap gives each more than 32 tiles.
# 257 groups cross the scheduler's chunks of 32 and 256.
RAGGED = {
    Kind.DENSE: [(1, 576, 4736, None), (301, 2112, 1536, None), (2309, 1096, 128, None)],
    Kind.CONTIGUOUS: [
        (1200, 584, 4736, [130, 0, 1, 128, 300]),
        (9 * 256, 1096, 128, [129, 5, 0, 200, 64, 65, 0, 0, 17]),
        (40 * 128, 72, 256, [3 * (group % 37 == 34) for group in range(257)]),
    ],
    Kind.MASKED: [
        (300, 584, 4736, [130, 0, 1, 128, 300]),
        (6, 1096, 128, [6, 0, 3, 1, 0, 0, 5, 6, 2]),
        (40, 72, 256, [(group * 7) % 41 * (group % 3 == 1) for group in range(257)]),
    ],
}
SMALL = {  # the interpreter takes a millisecond for each step
    Kind.DENSE: [(70, 328, 384, None)],
    Kind.CONTIGUOUS: [(500, 136, 256, [130, 0, 1])],
    Kind.MASKED: [(70, 136, 256, [70, 0, 1])],
}


def all_sms(operands):
    return gpu_of(operands.a.device).num_sms


def run_and_check(config, operands, how):
    operands.out.fill_(torch.nan)
    launch(config, operands, how)
    assert_right(operands, f"{config} {how}")


@pytest.mark.gpu
@pytest.mark.parametrize(("kind", "config"), hopper_cases(), ids=case_id)
def test_hopper_on_ragged_shapes(kind, config):
    torch.manual_seed(0)
    for shape in RAGGED[kind]:
        operands = make_operands(kind, *shape, device="cuda")
        # 9 SMs leave a cluster of 8 all the tiles, one after another.
        for num_sms, constant in (all_sms(operands), True), (all_sms(operands) - 1, False), (9, True), (9, False):
            run_and_check(config, operands, Launch(num_sms, pdl=constant, constant_weights=constant))
        row_major = operands._replace(
            a_scales=operands.a_scales.contiguous(), b_scales=operands.b_scales.mT.contiguous().mT
        )
        run_and_check(config, row_major, Launch(9, constant_weights=True))


@pytest.mark.parametrize("config", TRITON_CONFIGS, ids=case_id)
@pytest.mark.parametrize("kind", Kind, ids=case_id)
def test_triton_on_ragged_shapes(kind, config, device):
    torch.manual_seed(0)
    for shape in (RAGGED if device == "cuda" else SMALL)[kind]:
        operands = make_operands(kind, *shape, device=device)
        run_and_check(config, operands, Launch(all_sms(operands)))
        run_and_check(config, operands._replace(a_scales=operands.a_scales.contiguous()), Launch(3))


def draw_operands(draw, kind, largest, device):
    n, k = 8 * draw.randint(1, largest // 4), 128 * draw.randint(1, largest // 40)
    m, counts = draw.randint(1, largest), None
    if kind is not Kind.DENSE:
        counts = [draw.choice([0, 1, draw.randint(0, m), m]) for _ in range(draw.randint(1, 2 + largest // 50))]
    if kind is Kind.CONTIGUOUS:
        m = sum(round_up(count, 128) for count in counts) + draw.choice([1, 128, 300])
    return make_operands(kind, m, n, k, counts, device=device, row_major=draw.random() < 0.3)


@pytest.mark.gpu
@pytest.mark.parametrize("seed", range(24))
@pytest.mark.parametrize("kind", Kind, ids=case_id)
def test_hopper_on_drawn_shapes_routings_and_configs(kind, seed):
    draw = random.Random(f"{kind.op} {seed}")
    torch.manual_seed(seed)
    config = draw.choice([config for config in wide_pool() if not config.fault(kind, 8)])
    config = HopperConfig(**config.fields() | {"stages": draw.randint(2, config.stages)})
    for _ in range(3):
        operands = draw_operands(draw, kind, 700, "cuda")
        num_sms = draw.choice([all_sms(operands), draw.randint(config.cluster, all_sms(operands))])
        run_and_check(config, operands, Launch(num_sms, draw.random() < 0.5, draw.random() < 0.5))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("kind", Kind, ids=case_id)
def test_triton_on_drawn_shapes_routings_and_configs(kind, seed, device):
    draw = random.Random(f"{kind.op} {seed}")
    torch.manual_seed(seed)
    operands = draw_operands(draw, kind, 700 if device == "cuda" else 90, device)
    problem = make_problem(operands.m, operands.n, operands.k, operands.groups, op=kind.op, space="triton")
    config = draw.choice(space_of(problem).ranked(problem, 1000))
    run_and_check(config, operands, Launch(draw.choice([all_sms(operands), draw.randint(1, 20)])))
