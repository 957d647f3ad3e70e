"""The norms and the gated quantiser as users call them."""

import pytest
import torch
import torch.nn.functional as F

from support.norms import assert_close, assert_quantized, random_rows
from tilebook.client.ops import norms
from tilebook.client.ops.gemm import fp8_gemm
from tilebook.client.ops.quantize import quantize
from tilebook.kernels.errors import InputError
from tilebook.kernels.rows.quantize_reference import dequantize_activations, dequantize_weights, quantize_weights

N = 256

VIEWS = {
    "vector": lambda x: x[0, 0, 0, :N],
    "dense": lambda x: x[..., :N].contiguous(),
    "strided": lambda x: x[..., :N],
    "misaligned": lambda x: x[..., 1 : N + 1],
    "some heads": lambda x: x[:, :, :3, :N],
    "heads first": lambda x: x[0, :, :, :N].transpose(0, 1),
    "three strides": lambda x: x[:, :2, :3, :N],
    "transposed": lambda x: x[0, 0, :, :N].T.contiguous().T,
    "one value": lambda x: x[0, 0, :, :1].expand(4, N),
    "broadcast": lambda x: x[0, 0, :1, :N].expand(3, N),
}


@pytest.mark.parametrize("view", VIEWS)
def test_any_leading_dimensions_and_strides(view, device):
    x, residual = (VIEWS[view](random_rows(2, 3, 4, N + 8, dtype=torch.float16, device=device)) for _ in range(2))
    for other in residual, residual.contiguous():
        out, summed = norms.add_layer_norm(x, other)
        assert torch.equal(summed, x + residual)
        assert_close(out, F.layer_norm(summed.double(), (N,)))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32], ids=str)
def test_weight_and_bias_are_optional_and_may_be_fp32(dtype, device):
    x = random_rows(5, N, dtype=torch.bfloat16, device=device)
    weight, bias = (torch.nn.Parameter(torch.randn(N, dtype=dtype, device=device)) for _ in range(2))
    for affine in (weight, bias), (weight, None), (None, bias), (None, None):
        wide = (None if each is None else each.detach().double() for each in affine)
        assert_close(norms.layer_norm(x, *affine, 0.1), F.layer_norm(x.double(), (N,), *wide, 0.1))
    assert_close(norms.rms_norm(x, weight), F.rms_norm(x.double(), (N,), weight.detach().double(), 1e-6))


def test_statistics_on_request(device):
    x = random_rows(2, 3, N, device=device)
    mean, rstd = torch.zeros(2, 2, 3, device=device)
    norms.layer_norm(x, mean_out=mean)
    torch.testing.assert_close(mean, x.mean(-1))
    assert not rstd.any()
    norms.rms_norm(x, rstd_out=rstd)
    torch.testing.assert_close(rstd, (x.square().mean(-1) + 1e-6).rsqrt())


@pytest.mark.parametrize("name", ["layer_norm", "rms_norm"])
def test_fused_forms_match_their_parts(name, device):
    x, residual = random_rows(2, 2, 3, N, dtype=torch.float16, device=device)
    weight = x[0, 0] + 2

    def expected(rows):
        return getattr(F, name)(rows.double(), (N,), weight.double(), eps=1e-3)

    assert_quantized(*getattr(norms, f"{name}_quantize")(x, weight, eps=1e-3), expected(x))
    out, summed = getattr(norms, f"add_{name}")(x, residual, weight, eps=1e-3)
    assert_close(out, expected(x + residual))
    values, scales, summed_too = getattr(norms, f"add_{name}_quantize")(x, residual, weight, eps=1e-3)
    assert_quantized(values, scales, expected(x + residual))
    assert torch.equal(summed, x + residual)
    assert torch.equal(summed_too, summed)
    assert scales.flatten(0, 1).stride() == quantize(x.flatten(0, 1))[1].stride()


@pytest.mark.parametrize("shape", [(5, 768), (2, 3, 256)], ids=str)
def test_silu_mul_quantize(shape, device):
    x = random_rows(*shape[:-1], shape[-1] + 8, dtype=torch.bfloat16, device=device)[..., 8:]
    x[..., 0] = -200  # its exponential overflows
    gate, up = x.double().chunk(2, -1)
    assert_quantized(*norms.silu_mul_quantize(x), F.silu(gate) * up)


def test_no_rows(device):
    x = torch.empty(0, N, device=device)
    assert [each.shape for each in norms.add_rms_norm_quantize(x, x)] == [(0, N), (0, 2), (0, N)]
    assert [each.shape for each in norms.silu_mul_quantize(x)] == [(0, 128), (0, 1)]


@pytest.mark.gpu
def test_a_chain_of_early_launches_matches_one_that_waits():
    b, b_scales = quantize_weights(torch.randn(2 * N, N, device="cuda") / 16)
    start = random_rows(33, N, dtype=torch.bfloat16, device="cuda")

    def chain(between):
        x, residual = start, start
        for _ in range(8):
            # Each kernel reads what the one just before it wrote, the second norm's weight included.
            x = between(norms.layer_norm(x))
            values, scales, residual = between(norms.add_rms_norm_quantize(x, residual, x[0]))
            product = between(fp8_gemm(values, scales, b, b_scales, constant_weights=True))
            x = between(fp8_gemm(*between(norms.silu_mul_quantize(product)), b[:N], b_scales[:2]))
        return x, values, scales, product

    expected, values, scales, product = chain(lambda result: (torch.cuda.synchronize(), result)[1])
    reference = dequantize_activations(values, scales) @ dequantize_weights(b, b_scales).T
    assert (product - reference).norm() < 0.01 * reference.norm()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out, *_ = chain(lambda result: result)
    for _ in range(20):
        graph.replay()
        assert torch.equal(out, expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: norms.layer_norm([1.0]), "x: must be a tensor"),
        (lambda x: norms.layer_norm(x.double()), "x: must be torch.bfloat16 or"),
        (lambda x: norms.layer_norm(x.to("meta")), "x: must be on a CUDA device"),
        (lambda x: norms.layer_norm(x[0, 0]), "x: must have at least one dimension"),
        (lambda x: norms.layer_norm(x[:, :0]), "x: a row must have from 1 to 131,072"),
        (lambda x: norms.layer_norm(x.new_empty(1, 131_073)), "x: a row must have from 1 to 131,072"),
        (lambda x: norms.layer_norm(x[:1].expand(2**31, N)), "x: must have at most"),
        (lambda x: norms.layer_norm(x, x[0, :8]), r"weight: must have the shape \[256\]"),
        (lambda x: norms.layer_norm(x, x[0].bfloat16()), "weight: must be torch.float16 or torch.float32"),
        (lambda x: norms.layer_norm(x, x[0].to("meta")), "weight: is on meta"),
        (lambda x: norms.layer_norm(x, x[0], x[0].float()), "bias: must be torch.float16,"),
        (lambda x: norms.rms_norm(x, eps=-1.0), "eps: must be a finite number"),
        (lambda x: norms.rms_norm(x, eps=None), "eps: must be a finite number"),
        (lambda x: norms.rms_norm(x, rstd_out=x.new_empty(3).float()), r"rstd_out: must have the shape \[4\]"),
        (lambda x: norms.add_rms_norm(x, x[:2]), "residual: must have the shape"),
        (lambda x: norms.add_rms_norm(x, x.float()), "residual: must be torch.float16"),
        (lambda x: norms.add_rms_norm(x, None), "residual: add_rmsnorm needs it"),
        (lambda x: norms.rms_norm_quantize(x[:, :200]), "x: its width must be a multiple of 128"),
        (lambda x: norms.silu_mul_quantize(x[:, :128]), "x: must be .* a multiple of 256"),
    ],
)
def test_wrong_input_is_refused(call, message, device):
    with pytest.raises(InputError, match=message):
        call(torch.ones(4, N, dtype=torch.float16, device=device))


def test_weights_may_have_any_strides_and_change_between_calls(device):
    x, both = random_rows(3, N, dtype=torch.float16, device=device), torch.empty(N, 2, device=device).half()
    for _ in range(2):
        weight, bias = both.normal_().T
        expected = norms.layer_norm(x, weight.contiguous(), bias.contiguous())
        assert torch.equal(norms.layer_norm(x, weight, bias), expected)
