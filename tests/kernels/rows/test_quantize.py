"""What the GEMMs are fed with: quantised activations and weights."""

import pytest
import torch

from tilebook.client.ops.quantize import quantize
from tilebook.kernels.errors import InputError
from tilebook.kernels.rows.quantize_reference import dequantize_activations, dequantize_weights, quantize_weights
from tilebook.tuner.ops.gemm.workload import random_activations


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32], ids=str)
@pytest.mark.parametrize("shape", [(1, 128), (5, 384), (3, 6, 256), (3, 1, 256)], ids=str)
def test_scales_are_column_major_and_padded_to_16_bytes(shape, dtype, device):
    x = random_activations(*shape[:-1], shape[-1] + 128, device=device).to(dtype)[..., :-128]  # strided rows
    _, scales = quantize(x)
    torch.testing.assert_close(scales, x.float().unflatten(-1, (-1, 128)).abs().amax(-1) / 448)
    assert scales.stride()[-2:] == (1, -(-shape[-2] // 4) * 4)


@pytest.mark.gpu  # the interpreter misrounds casts to fp8
def test_values_are_rounded_to_the_nearest_and_zeros_stay_zeros():
    x = random_activations(301, 1536)
    x[7] = 0
    values, scales = quantize(x)
    # e4m3 has 3 bits of mantissa, and its smallest step is 1/512.
    half_step = torch.maximum(x.float().abs() / 16, scales.repeat_interleave(128, 1) / 1024)
    assert ((dequantize_activations(values, scales) - x).abs() <= half_step * 1.001).all()


@pytest.mark.parametrize("shape", [(200, 256), (3, 64, 128)], ids=str)
def test_weights_get_a_scale_for_each_block_the_partial_one_too(shape):
    weights = torch.randn(shape)
    weights[..., -1, :] *= 100
    values, scales = quantize_weights(weights)
    assert scales.shape == (*shape[:-2], -(-shape[-2] // 128), shape[-1] // 128)
    torch.testing.assert_close(
        scales[..., -1, 0], weights[..., shape[-2] // 128 * 128 :, :128].abs().amax((-1, -2)) / 448
    )
    torch.testing.assert_close(
        dequantize_weights(values, scales), weights, rtol=1 / 16, atol=float(scales.max()) / 1024
    )


def test_what_cannot_be_quantised_is_refused(device):
    with pytest.raises(InputError, match=r"x: must be .* a multiple of 128"):
        quantize(torch.zeros(4, 100, device=device))
    with pytest.raises(InputError, match="x: its last dimension must have stride 1"):
        quantize(torch.zeros(128, 4, device=device).T)
    with pytest.raises(InputError, match=r"weights: must be .* a multiple of 128"):
        quantize_weights(torch.zeros(128, 100))
