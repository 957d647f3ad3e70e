"""The norm and the gate that an engine's plug-in puts before a GEMM."""

import pytest
import torch

from support.norms import assert_quantized
from tilebook.client.ops import fused
from tilebook.kernels.errors import InputError
from tilebook.kernels.rows.fused_builds import ACTIVATIONS
from tilebook.kernels.rows.fused_reference import gate_reference, norm_reference


def rows(m, n, device):
    """With a gap after each, as in a slice of a GEMM's output."""
    return (torch.randn(m, n + 64, device=device) * 2 + 0.5).bfloat16()[:, 64:]


def check_wide(found, expected):
    torch.testing.assert_close(found.float(), expected, rtol=2**-7, atol=1e-4)  # the interpreter truncates to bf16


@pytest.mark.parametrize(("wide", "quantize"), [(True, False), (False, True), (True, True)])
@pytest.mark.parametrize(("n", "add", "offset"), [(128, False, 0.0), (640, True, 1.0), (5376, True, 0.0)])
def test_the_norm_writes_what_is_asked_for(n, add, offset, wide, quantize, device):
    for _ in range(2):  # the second call takes the shortcut
        x, residual, weight = rows(3, n, device), rows(3, n, device) if add else None, rows(1, n, device)[0]
        outputs = list(fused.norm(x, residual, weight, 0.5, offset, wide, quantize))
        if add:
            check_wide(outputs[-1], x.float() + residual)
            x = outputs.pop()
        expected = norm_reference(x, weight, 0.5, offset)
        assert len(outputs) == wide + 2 * quantize
        if wide:
            check_wide(outputs[0], expected)
        if quantize:
            assert_quantized(*outputs[-2:], expected)


@pytest.mark.parametrize("normed", [False, True])
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_the_gate(activation, normed, device):
    x, gate = rows(5, 384, device).contiguous(), rows(5, 384, device)
    weight = rows(1, 128, device)[0] if normed else None
    expected = gate_reference(x, gate, activation, weight, 0.5)
    wide, *quantized = fused.gate(x, gate, weight, activation, 0.5, True)
    check_wide(wide, expected)
    assert_quantized(*quantized, expected)
    assert_quantized(*fused.gate(x, gate, weight, activation, 0.5, False), expected)


def test_wrong_operands_are_refused(device):
    x = rows(2, 256, device)
    with pytest.raises(InputError, match=r"x: must be .* a multiple of 128"):
        fused.norm(x[:, :200], None, x[0, :200], 1e-6, 0.0, True, False)
    with pytest.raises(InputError, match="weight: must have the shape"):
        fused.norm(x, None, x[0, :128], 1e-6, 0.0, True, False)
    with pytest.raises(InputError, match="gate: must have the shape"):
        fused.gate(x, x[:1], None, "silu", 0.0, False)
    with pytest.raises(InputError, match="activation: must be one of"):
        fused.gate(x, x, None, "relu", 0.0, False)
