"""Small inputs that have broken other GEMMs."""

import pytest
import torch

from support.gemms import assert_right, deepest, make_operands
from tilebook.kernels.errors import InputError
from tilebook.kernels.gemm.kinds import Kind
from tilebook.kernels.gemm.launch import launch
from tilebook.kernels.gemm.operands import Launch, check_operands
from tilebook.kernels.gemm.portable.config import TritonConfig
from tilebook.kernels.tensors import gpu_of


def hopper(*tile, **fields):
    config = deepest(*tile, **fields)
    return pytest.param(config, marks=pytest.mark.gpu, id=str(config))


each_config = pytest.mark.parametrize(
    "config",
    [
        hopper(128, 112),
        hopper(128, 128, multicast_operand="a"),
        hopper(128, 128, multicast_operand="b"),
        hopper(16, 128, swap=True, split_k=2),
        pytest.param(TritonConfig(64, 128, 2, 4), id="triton"),
    ],
)


def run(config, operands, num_sms=None):
    launch(config, operands, Launch(num_sms or gpu_of(operands.a.device).num_sms, constant_weights=True))
    return operands


@each_config
@pytest.mark.parametrize("n", [576, 2112])
def test_the_last_columns_take_the_last_partial_block_of_scales(config, n, device):
    operands = make_operands(Kind.DENSE, 5, n, 256, device=device)
    operands.b_scales[-1] *= 8
    assert_right(run(config, operands))
    with pytest.raises(InputError, match=rf"b_scales: must have the shape \[{n // 128 + 1}, 2\]"):
        check_operands(Kind.DENSE, *operands[1:4], operands.b_scales[:-1])


@each_config
@pytest.mark.parametrize("kind", Kind, ids=lambda kind: kind.op)
def test_no_rows_give_an_empty_result(config, kind, device):
    operands = run(config, make_operands(kind, 0, 128, 128, [0, 0], device=device))
    assert operands.out.shape[-2:] == (0, 128)
    assert operands.out._base.isnan().all()


@each_config
def test_empty_groups_are_left_alone(config, device):
    assert run(config, make_operands(Kind.MASKED, 64, 136, 256, [0, 0, 0, 0], device=device)).out.isnan().all()
    operands = run(config, make_operands(Kind.MASKED, 64, 136, 256, [0, 5, 0, 64], device=device))
    assert_right(operands)
    assert operands.out[::2].isnan().all()


@each_config
def test_a_group_shorter_than_a_tile_neither_reads_its_nan_nor_spills_into_the_next(config, device):
    operands = make_operands(Kind.MASKED, 16, 136, 256, [16, 3], device=device)
    operands.a.view(torch.uint8)[1, 3:] = 0x7F  # NaN in e4m3
    operands.a_scales[1, 3:] = torch.nan
    assert_right(run(config, operands._replace(out=torch.empty(2, 16, 136, dtype=torch.bfloat16, device=device))))


@each_config
def test_counts_outside_the_buffer_are_clamped(config, device):
    assert_right(run(config, make_operands(Kind.MASKED, 16, 136, 256, [1 << 30, -5, 17], device=device)))


@each_config
@pytest.mark.parametrize("no_group", [-1, 2, 1 << 30])
def test_a_block_of_padding_indexes_no_weights(config, no_group, device):
    operands = make_operands(Kind.CONTIGUOUS, 384, 136, 256, [256, 100], device=device)
    operands.routing[128:256] = no_group
    assert_right(run(config, operands))
    assert operands.out[128:256].isnan().all()


@pytest.mark.gpu
@pytest.mark.parametrize("operand", "ab")
@pytest.mark.parametrize("spare_sms", [0, 1])
@pytest.mark.parametrize(("m", "n"), [(384, 128), (128, 384)])
def test_pairs_cope_with_an_odd_count_of_tiles_and_of_sms(operand, spare_sms, m, n):
    operands = make_operands(Kind.MASKED, m, n, 1024, [m, m], device="cuda")
    num_sms = gpu_of(operands.a.device).num_sms - spare_sms
    assert_right(run(deepest(128, 128, multicast_operand=operand), operands, num_sms))
