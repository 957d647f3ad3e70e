"""The attention ops and the layer as users call them."""

import pytest
import torch
import torch.nn.functional as F

from tilebook.client.ops.attention import CausalAttention, matmul_fp16, softmax, transpose
from tilebook.kernels.errors import InputError


@pytest.mark.parametrize(
    ("seq", "dim"), [(1, 8), (72, 64), (37, 20), pytest.param(1288, 256, marks=pytest.mark.gpu)], ids=str
)
def test_the_layer_matches_scaled_dot_product_attention(seq, dim, device):
    x = torch.randn(seq, dim, device=device).half()
    *w_qkv, w_out = weights = (torch.randn(4, dim, dim, device=device) * dim**-0.5).half()
    q, k, v = ((x.double() @ w.double())[None] for w in w_qkv)
    expected = F.scaled_dot_product_attention(q, k, v, is_causal=True)[0] @ w_out.double()
    # Outputs are of size 1 at most, and five stages each round to fp16.
    torch.testing.assert_close(CausalAttention(*weights)(x).double(), expected, rtol=0, atol=1e-2)


def test_empty_inputs(device):
    x = torch.ones(8, 8, dtype=torch.float16, device=device)
    assert torch.equal(matmul_fp16(x[:, :0], x[:0]), torch.zeros_like(x))
    assert matmul_fp16(x[:0], x).shape == softmax(x[:0], causal=True).shape == (0, 8)
    assert transpose(x[:0]).shape == (8, 0)
    assert CausalAttention(x, x, x, x)(x[:0]).shape == (0, 8)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: matmul_fp16(x, x.bfloat16()), "b: must be torch.float16"),
        (lambda x: matmul_fp16(x, x[:4]), "b: has 4 rows, but a has 8 columns"),
        (lambda x: matmul_fp16(x, x.T), "b: its last dimension must have stride 1"),
        (lambda x: matmul_fp16(x[None], x), "a: must be a matrix"),
        (lambda x: transpose(x.int()), "x: must be torch.bfloat16 or"),
        (lambda x: softmax(x[:, :4], causal=True), "x: a causal mask needs"),
        (lambda x: softmax(x, float("nan")), "scale: must be a finite number"),
        (lambda x: CausalAttention(x, x, x[:4], x), r"w_v: must have the shape \[8, 8\]"),
        (lambda x: CausalAttention(x, x, x, x)(x[:, :4]), r"x: must be \[seq, 8\]"),
    ],
)
def test_wrong_input_is_refused(call, message, device):
    with pytest.raises(InputError, match=message):
        call(torch.ones(8, 8, dtype=torch.float16, device=device))
