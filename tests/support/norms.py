"""Runs a norm with a config of the test's choosing, and judges it against torch in float64."""

import torch
import torch.nn.functional as F

from tilebook.kernels.rows.launch import launch
from tilebook.kernels.rows.operands import check_operands
from tilebook.kernels.rows.quantize_reference import dequantize_activations
from tilebook.kernels.rows.steps import NORMS
from tilebook.tuner.ops.expected import Expected, ExpectedFp8, poison

EPS = 1e-5


def random_rows(*shape, dtype=torch.float32, device="cpu"):
    """Each row has a mean and a spread of its own, so that another row's statistics give a wrong result."""
    per_row = *shape[:-1], 1
    spread, mean = torch.rand(per_row, device=device) + 0.5, torch.randn(per_row, device=device)
    return (torch.randn(shape, device=device) * spread + mean).to(dtype)


def run_norm(op, config, x, residual=None, weight=None, bias=None, pdl=True):
    mean, rstd = (torch.empty(x.shape[:-1], device=x.device) for _ in range(2))
    operands = check_operands(
        NORMS[op], x, residual, weight, None, EPS, bias, mean if NORMS[op].centered else None, rstd
    )
    poison(*operands.outputs, mean, rstd)
    launch(config, operands, pdl)
    return operands


def assert_right(operands):
    x, n = operands.x.tensor, operands.x.n
    if operands.step.add:
        assert_close(operands.summed, x.double() + operands.other.tensor.double())
        x = operands.summed
    x = x.double()
    weight, bias = (None if each is None else each.double() for each in (operands.weight, operands.bias))
    if operands.step.centered:
        expected, variance = F.layer_norm(x, (n,), weight, bias, EPS), x.var(-1, correction=0)
        torch.testing.assert_close(operands.mean.double(), x.mean(-1), rtol=1e-5, atol=1e-4 * float(x.abs().max()))
    else:
        expected, variance = F.rms_norm(x, (n,), weight, EPS), x.square().mean(-1)
    torch.testing.assert_close(operands.rstd.double(), (variance + EPS).rsqrt(), rtol=1e-4, atol=0)
    if operands.step.quantize:
        assert_quantized(operands.values, operands.scales, expected)
    else:
        # The interpreter adds up a row one element after another, which is less exact than a GPU's tree.
        assert_close(operands.out, expected, typical=10 if x.is_cuda else 100)


def assert_close(out, expected, typical=10):
    """To one step of the output's type, which also lets the interpreter truncate."""
    assert out.shape == expected.shape
    n = out.shape[-1]
    assert Expected(expected.reshape(-1, n), out.dtype, typical).fault(out.reshape(-1, n)) is None


def assert_quantized(values, scales, expected):
    assert values.shape == expected.shape
    values, scales, expected = (each.reshape(-1, each.shape[-1]) for each in (values, scales, expected.float()))
    if values.is_cuda:
        assert ExpectedFp8(expected).fault(values, scales) is None
        return
    # The interpreter misrounds some casts to fp8, so here only the scales are held to account in full.
    torch.testing.assert_close(scales, expected.unflatten(1, (-1, 128)).abs().amax(2) / 448, rtol=1e-4, atol=1e-6)
    error = (dequantize_activations(values, scales) - expected).abs()
    assert (error <= expected.abs() / 8 + 1e-3).float().mean() > 0.9
