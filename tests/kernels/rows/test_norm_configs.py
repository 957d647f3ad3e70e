"""Every op and every kind of config gives the same norm."""

import pytest
import torch

from support.norms import assert_right, random_rows, run_norm
from tilebook.kernels.errors import InputError
from tilebook.kernels.rows.config import NormConfig
from tilebook.kernels.rows.steps import NORMS
from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.ops import space_of

ONE_ROW = NormConfig(256, 1)
SEVERAL_ROWS = NormConfig(256, 4, rows=4, early=True)
LOOP = NormConfig(512, 2, loop=True, evict=True)
KINDS = [ONE_ROW, SEVERAL_ROWS, LOOP]


def run_random(op, config, m, n, dtype, device):
    x, residual = (random_rows(m, n, dtype=dtype, device=device) for _ in range(2))
    weight, bias = (torch.randn(n, dtype=dtype, device=device) for _ in range(2))
    return run_norm(op, config, x, residual, weight, bias if NORMS[op].centered else None)


def every_config(n):
    problem = make_problem(2, n, op="layernorm", dtype="fp32", gpu="h100")
    space = space_of(problem)
    return [space.baseline(problem), *space.pool(problem)]


@pytest.mark.parametrize("config", KINDS, ids=str)
@pytest.mark.parametrize("op", NORMS)
def test_each_op(op, config, device):
    # 640 ends inside a piece, and 7 inside a program's rows.
    assert_right(run_random(op, config, 7, 640, torch.bfloat16, device))


@pytest.mark.parametrize("config", KINDS, ids=str)
@pytest.mark.parametrize("dtype", [torch.float16, torch.float32], ids=str)
@pytest.mark.parametrize("n", [1, 523, 520])  # one element; no whole vectors; whole vectors
def test_other_types_and_widths(n, dtype, config, device):
    assert_right(run_random("add_layernorm", config, 5, n, dtype, device))


@pytest.mark.parametrize("op", ["rmsnorm", "add_layernorm_quantize"])
def test_narrow_rows_share_a_warp(op, device):
    assert_right(run_random(op, NormConfig(128, 4, rows=16), 37, 128, torch.bfloat16, device))


@pytest.mark.parametrize(
    ("n", "config"), [(n, config) for n in (100, 1792, 131_072) for config in every_config(n)], ids=str
)
def test_a_row_far_from_zero_and_a_constant_row(n, config, device):
    x = torch.tensor([[4095.75, 4096.25], [4096.3, 4096.3]], device=device).repeat(1, n // 2)
    out = run_norm("layernorm", config, x).out
    expected = torch.tensor([-0.99992, 0.99992], device=device).repeat(n // 2)
    torch.testing.assert_close(out[0], expected, rtol=0, atol=1e-3)
    assert not out[1].any()


@pytest.mark.parametrize("config", [NormConfig(4096, 16), NormConfig(4096, 8, loop=True)], ids=str)
def test_an_outlier_in_the_first_column_costs_no_precision(config, device):
    x = random_rows(3, 16_000, device=device)
    x[:, 0] = torch.tensor([3e4, -200.0, 0.0])
    operands = run_norm("layernorm", config, x)
    expected = (x.double().var(1, correction=0) + 1e-5).rsqrt()
    torch.testing.assert_close(operands.rstd.double(), expected, rtol=2e-5, atol=0)


@pytest.mark.parametrize("config", KINDS, ids=str)
def test_nan_stays_in_its_row(config, device):
    x = random_rows(3, 520, device=device)
    x[1, 300] = float("nan")
    assert run_norm("layernorm", config, x).out.isnan().sum(1).tolist() == [0, 520, 0]


@pytest.mark.gpu  # the interpreter truncates to bf16
def test_results_are_rounded_to_the_nearest():
    operands = run_random("add_layernorm", ONE_ROW, 64, 640, torch.bfloat16, "cuda")
    assert torch.equal(operands.summed, operands.x.tensor + operands.other.tensor)
    wide = (each.double() for each in (operands.weight, operands.bias))
    expected = torch.nn.functional.layer_norm(operands.summed.double(), (640,), *wide)
    assert (operands.out == expected.bfloat16()).float().mean() > 0.995


@pytest.mark.gpu
def test_rows_past_two_to_the_31_elements():
    x = torch.zeros(262_145, 8192, dtype=torch.bfloat16, device="cuda")
    x[-3:] = random_rows(3, 8192, device="cuda")
    for config in NormConfig(2048, 8), NormConfig(4096, 16, rows=2), NormConfig(4096, 8, loop=True):
        operands = run_norm("layernorm", config, x)
        last = operands.x._replace(tensor=x[-3:])
        assert_right(operands._replace(x=last, out=operands.out[-3:], mean=operands.mean[-3:], rstd=operands.rstd[-3:]))
        assert not operands.out[:3].any()
        del operands
    del x, last
    torch.cuda.empty_cache()  # 8 GiB that other tests' processes may need


@pytest.mark.parametrize(
    ("op", "config", "reason"),
    [
        ("layernorm", NormConfig(768, 4), "powers of two"),
        ("layernorm", NormConfig(128, 4), "more than 16 blocks"),
        ("layernorm", NormConfig(8192, 1), "do not fit in registers"),
        ("layernorm", NormConfig(256, 4, rows=2, loop=True), "one row"),
        ("layernorm", NormConfig(256, 4, loop=True, early=True), "early"),
        ("rmsnorm_quantize", NormConfig(64, 1, loop=True), "share a scale"),
    ],
    ids=str,
)
def test_an_illegal_config_is_refused(op, config, reason, device):
    with pytest.raises(InputError, match=f"config: .*{reason}"):
        run_norm(op, config, torch.ones(2, 8192, device=device))
