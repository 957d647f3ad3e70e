"""The calls under `torch.compile`."""

import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend

import tilebook
from tilebook import deep_gemm
from tilebook.client.runtime import custom_ops

K = 256


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()


def assert_one_graph_matches_eager(function, inputs_for, rows, backend="aot_eager"):
    counter = CompileCounterWithBackend(backend)
    compiled = torch.compile(function, fullgraph=True, backend=counter)
    for m in rows:
        inputs = inputs_for(m)
        for tensor in inputs:
            torch._dynamo.mark_dynamic(tensor, tensor.shape.index(m))
        for got, expected in zip(compiled(*inputs), function(*inputs), strict=True):
            assert torch.equal(got.float(), expected.float()), m
            assert not got.requires_grad
    assert counter.frame_count == 1


def test_an_mlp_compiles_once_for_every_m(device):
    up, down = (tilebook.quantize_weights(torch.randn(n, K, device=device) / 16) for n in (2 * K, K))
    weight = torch.nn.Parameter(torch.randn(K, dtype=torch.bfloat16, device=device))

    def mlp(x, residual):
        values, scales, residual = tilebook.add_rms_norm_quantize(x, residual, weight)
        both = tilebook.fp8_gemm(values, scales, *up, constant_weights=True, timing="plain")
        out = torch.empty_like(x)
        tilebook.fp8_gemm(*tilebook.silu_mul_quantize(both), *down, out=out)
        return out, residual

    def inputs_for(m):
        return [torch.randn(m, K, dtype=torch.bfloat16, device=device) for _ in range(2)]

    assert_one_graph_matches_eager(mlp, inputs_for, (5, 8), "inductor")  # scales with padding and without


def test_grouped_gemms_and_deep_gemms_names(device):
    b, b_scales = (each[None] for each in tilebook.quantize_weights(torch.randn(16, K, device=device)))

    def gemms(x):
        m, a = len(x), tilebook.quantize(x)
        out = x.new_empty(m, 16)
        deep_gemm.fp8_gemm_nt(a, (b[0], b_scales[0]), out)
        contiguous = tilebook.fp8_gemm_contiguous(*a, b, b_scales, x.new_zeros(m, dtype=torch.int32))
        counts = x.new_full((1,), m, dtype=torch.int32)
        return out, contiguous, tilebook.fp8_gemm_masked(*tilebook.quantize(x[None]), b, b_scales, counts, m)

    assert_one_graph_matches_eager(gemms, lambda m: [torch.randn(m, K, dtype=torch.bfloat16, device=device)], (5, 8))


def test_statistics_and_attention(device):
    attention = tilebook.CausalAttention(*torch.randn(4, 16, 16, device=device).half() / 4)

    def layer(x):
        mean, rstd, rms = (x.new_zeros(len(x), dtype=torch.float32) for _ in range(3))
        tilebook.rms_norm(x, rstd_out=rms)
        return attention(tilebook.layer_norm(x, mean_out=mean, rstd_out=rstd)), mean, rstd, rms

    assert_one_graph_matches_eager(layer, lambda m: [torch.randn(m, 16, device=device).half()], (8, 24))


@pytest.mark.parametrize("shape", [(1, K), (5, K), (2, 3, K)], ids=str)
def test_the_traced_layout_of_scales_is_the_real_one(shape, device):
    x = torch.randn(shape, device=device)
    for arguments in (
        (x, "silu_mul_quantize"),
        (x, "add_layernorm_quantize", x, None, None, 1e-5, None, 2),
        (x.bfloat16(), "rmsnorm_quantize_rowwise_keep"),
        (x.bfloat16(), "gelu_mul_quantize_keep"),
    ):
        checked = torch.library.opcheck(custom_ops.step, arguments, test_utils="test_faketensor")
        assert checked == {"test_faketensor": "SUCCESS"}
