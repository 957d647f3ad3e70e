"""Inputs and checks for the tests of expert layers."""

import torch

from tilebook.kernels.experts.reference import experts_reference
from tilebook.tuner.ops.experts.layers import random_layer


def make_layer(device, experts=4, hidden=256, width=128):
    torch.manual_seed(0)
    return random_layer(experts, hidden, width, device)


def make_batch(device, tokens, experts=4, top_k=2, hidden=256):
    x = torch.randn(tokens, hidden, device=device) * torch.rand(tokens, 1, device=device).add(0.1)
    weights, ids = torch.rand(tokens, experts, device=device).topk(top_k)
    return x.bfloat16(), ids, weights


def assert_right(out, *operands):
    """An inner value that rounds to the neighbouring fp8 number moves its whole row, so rows are judged as a whole."""
    expected = experts_reference(*operands)
    errors, norms = (out.float() - expected).norm(dim=1), expected.norm(dim=1)
    assert out.dtype == torch.bfloat16
    assert (errors <= 0.1 * norms).all(), f"off by {(errors / norms).nan_to_num().max():.3f} of a row"
    if len(out) >= 8:  # such a row can be 0.045 off, and only enough others average that out
        assert errors.norm() <= 0.04 * norms.norm()
