"""The attention kernels under configs of the test's choosing."""

import pytest
import torch

from support.norms import assert_close, random_rows
from tilebook.kernels.attention import baseline_launch as baseline
from tilebook.kernels.attention import matmul_launch as matmul
from tilebook.kernels.attention import softmax_launch as softmax
from tilebook.kernels.attention import transpose_launch as transpose
from tilebook.kernels.attention.layer import attend, attend_reference
from tilebook.kernels.attention.matmul_config import MatmulConfig
from tilebook.kernels.attention.transpose_config import TransposeConfig
from tilebook.kernels.rows.config import RowConfig
from tilebook.tuner.ops.attention.matmul import POOL, UNTUNED

SOFTMAXES = [RowConfig(512, 2), RowConfig(256, 4, rows=4), RowConfig(512, 2, loop=True)]


def check_product(config, m, n, k, device):
    # Each operand is a view into NaN, which a read past its rows or columns would bring into the product.
    a, b = (
        torch.full((rows + 1, columns + 8), float("nan"), dtype=torch.float16, device=device)[:-1, :-8].normal_()
        for rows, columns in ((m, k), (k, n))
    )
    out = matmul.empty_product(a, b).fill_(float("nan"))
    matmul.launch(config, a, b, out, pdl=True)
    assert_close(out, a.double() @ b.double(), typical=4 * k**0.5)


@pytest.mark.parametrize("config", POOL, ids=str)
def test_matmul_with_every_side_ending_inside_a_tile(config, device):
    check_product(config, config.block_m + 3, config.block_n + 8, config.block_k * config.stages + 24, device)


@pytest.mark.parametrize("shape", [(1, 1, 1), (67, 35, 77), (5, 8, 8)], ids=str)
def test_matmul_of_any_sizes(shape, device):
    check_product(UNTUNED, *shape, device)


def test_matmul_with_a_short_last_band(device):
    check_product(MatmulConfig(128, 16, 16, 2, 4), 1024 + 300, 40, 16, device)


@pytest.mark.parametrize("config", [TransposeConfig(), TransposeConfig(128, 64, 8)], ids=str)
@pytest.mark.parametrize("dtype", [torch.float16, torch.float32], ids=str)
@pytest.mark.parametrize("shape", [(136, 72), (131, 72), (136, 67), (1, 1)], ids=str)  # each side aligned or not
def test_transpose(shape, dtype, config, device):
    x = torch.randn(shape[0], shape[1] + 8, dtype=dtype, device=device)[:, 8:]
    out = transpose.empty_transposed(x).fill_(float("nan"))
    transpose.launch(config, x, out, pdl=True)
    assert torch.equal(out, x.T)


def run_softmax(config, x, scale, causal):
    operands = softmax.check_operands(x, scale, causal)
    operands.out.fill_(float("nan"))
    softmax.launch(config, operands, pdl=True)
    return operands.out


@pytest.mark.parametrize("config", SOFTMAXES, ids=str)
@pytest.mark.parametrize(("n", "dtype"), [(1032, torch.float16), (1027, torch.float32)], ids=str)
def test_softmax_of_rows_longer_than_1024(n, dtype, config, device):
    x = random_rows(2, 11, n, dtype=dtype, device=device)
    assert_close(run_softmax(config, x, -1.5, False), (x.double() * -1.5).softmax(-1), typical=0)

    hidden = torch.ones(11, n, dtype=torch.bool, device=device).triu(n - 10)
    out = run_softmax(config, x.masked_fill(hidden, float("nan")), 0.5, True)
    assert_close(out, (x.double() * 0.5).masked_fill(hidden, float("-inf")).softmax(-1), typical=0)
    assert not out[:, hidden].any()


@pytest.mark.parametrize("config", SOFTMAXES, ids=str)
def test_softmax_of_extreme_scores(config, device):
    x = random_rows(3, 1027, device=device)
    x[0, :600] = float("-inf")  # more than a whole piece
    x[1] = torch.finfo(torch.float32).min
    x[2, 700] = 1e30
    assert_close(run_softmax(config, x, 0.3, False), (x.double() * 0.3).softmax(-1), typical=0)


@pytest.mark.parametrize("seq", [40, 37])
def test_the_baseline_layer_matches_scaled_dot_product_attention(seq, device):
    x, w_qkv, w_out = (torch.randn(shape, device=device).half() for shape in ((seq, 64), (64, 192), (64, 64)))
    inputs = x, w_qkv / 8, w_out / 8
    torch.testing.assert_close(attend(baseline.STEPS, *inputs).float(), attend_reference(*inputs), rtol=0, atol=1e-2)
