"""Every kind of config of both back ends, element by element against the reference."""

import random

import pytest
import torch

from support.gemms import (
    HOPPER_CONFIGS,
    TRITON_CONFIGS,
    assert_compiles_cleanly,
    assert_right,
    deepest,
    make_rowwise,
)
from tilebook.kernels.formats import FP8_PER_CHANNEL
from tilebook.kernels.gemm.hopper.build import HopperBuild, RowwiseBuild
from tilebook.kernels.gemm.hopper.config import HopperConfig
from tilebook.kernels.gemm.kinds import Kind
from tilebook.kernels.gemm.launch import launch
from tilebook.kernels.gemm.operands import Launch, check_rowwise
from tilebook.kernels.gemm.portable.config import triton_build
from tilebook.kernels.gpus import gpu_named
from tilebook.kernels.tensors import gpu_of
from tilebook.tuner.measure.compiler import Compiler
from tilebook.tuner.ops.gemm.pool import wide_pool

# Whether A and B have a scale for each row, and the bias.
FORMS = [(True, True, None), (False, False, torch.bfloat16), (True, False, torch.float32), (False, True, None)]
# 38 k blocks leave an unrolled loop a tail, and the last holds 16. Less than one leaves most of a split with nothing.
RAGGED = [(1, 576, 4752), (301, 2120, 1344), (2309, 1096, 48)]
SMALL = [(70, 264, 272), (1, 8, 16)]  # the interpreter takes a millisecond for each step
# The tiles with the fewest registers to spare, a split, and both ways round.
TIGHT = [
    deepest(128, 256, unroll=4),
    deepest(192, 128),
    deepest(128, 64, split_k=2, resident=2),
    deepest(16, 128, swap=True, split_k=3, resident=3),
]


def run_and_check(config, operands, how):
    operands.out.fill_(torch.nan)
    launch(config, operands, how)
    assert_right(operands, f"{config} {how}")


@pytest.mark.gpu
@pytest.mark.parametrize("config", HOPPER_CONFIGS, ids=str)
def test_hopper_on_ragged_shapes(config):
    torch.manual_seed(0)
    for operands in (make_rowwise(*shape, *form, device="cuda") for shape in RAGGED for form in FORMS):
        sms = gpu_of(operands.a.device).num_sms
        for num_sms, constant in (sms, True), (sms - 1, False), (9, True):  # 9 leave a cluster of 8 all the tiles
            run_and_check(config, operands, Launch(num_sms, pdl=constant, constant_weights=constant))


@pytest.mark.parametrize("config", TRITON_CONFIGS, ids=str)
def test_triton_on_ragged_shapes(config, device):
    torch.manual_seed(0)
    for shape in RAGGED if device == "cuda" else SMALL:
        for form, num_sms in zip(FORMS, (1000, 3, 1000, 1), strict=True):
            run_and_check(config, make_rowwise(*shape, *form, device=device), Launch(num_sms))


@pytest.mark.gpu
@pytest.mark.parametrize("seed", range(24))
def test_hopper_on_drawn_shapes_and_configs(seed):
    draw = random.Random(seed)
    torch.manual_seed(seed)
    config = draw.choice(wide_pool())
    config = HopperConfig(**config.fields() | {"stages": draw.randint(2, config.stages)})
    for form in FORMS:
        sizes = draw.randint(1, 700), 8 * draw.randint(1, 175), 16 * draw.randint(1, 140)
        operands = make_rowwise(*sizes, *form, device="cuda")
        num_sms = draw.randint(config.cluster, gpu_of(operands.a.device).num_sms)
        run_and_check(config, operands, Launch(num_sms, draw.random() < 0.5, draw.random() < 0.5))


@pytest.mark.gpu
@pytest.mark.parametrize("config", [*TIGHT, *TRITON_CONFIGS[:4]], ids=str)
def test_a_long_sum_of_positive_products_loses_nothing(config):
    """The tensor cores truncate, so on their own they would end several percent short."""
    a, b = ((torch.rand(rows, 65_536, device="cuda") + 0.5).to(torch.float8_e4m3fn) for rows in (130, 264))
    one = torch.ones(1, device="cuda")
    operands = check_rowwise(a, one, b, one)
    launch(config, operands, Launch(gpu_of(a.device).num_sms))
    torch.testing.assert_close(operands.out.double(), a.double() @ b.double().T, rtol=0.006, atol=0)


@pytest.mark.parametrize("config", TIGHT, ids=str)
def test_it_compiles_without_spills_or_serialised_multiplies(config):
    assert_compiles_cleanly(RowwiseBuild(Kind.DENSE, config))
    assert RowwiseBuild(Kind.DENSE, config) != HopperBuild(Kind.DENSE, config)


def test_the_triton_kernels_compile_within_the_shared_memory_that_they_claim():
    config, (h100, l40s), compiler = TRITON_CONFIGS[3], map(gpu_named, ("h100", "l40s")), Compiler()
    builds = [triton_build(Kind.DENSE, config, gpu, FP8_PER_CHANNEL) for gpu in (h100, l40s)]
    sizes = [future.result().smem_bytes for future in list(map(compiler.submit, builds))]
    compiler.close()
    assert max(sizes) <= config.smem_bytes
