"""Each producer's config for scales of tensors and channels, and plain torch in the place of CUTLASS."""

import pytest
import torch
import vllm_models  # noqa: F401  # the platform, and what its library says of CUTLASS

# isort: split
from vllm import _custom_ops
from vllm.model_executor.layers.quantization import fp8, get_quantization_config

from tilebook.client.engines.vllm import api

FP8 = torch.float8_e4m3fn


def compressed_tensors(weights, inputs):
    fp8 = {"num_bits": 8, "type": "float", "symmetric": True}
    schemes = {"weights": fp8 | {"strategy": weights}, "input_activations": fp8 | inputs}
    groups = {"config_groups": {"group_0": {"targets": ["Linear"]} | schemes}}
    return {"quant_method": "compressed-tensors", "format": "float-quantized", "ignore": ["lm_head"]} | groups


FORMATS = {
    "fp8": {"quant_method": "fp8", "activation_scheme": "static"},
    "fp8 dynamic": {"quant_method": "fp8", "activation_scheme": "dynamic"},
    "static": compressed_tensors("tensor", {"strategy": "tensor", "dynamic": False}),
    "channel": compressed_tensors("channel", {"strategy": "token", "dynamic": True}),
    "modelopt": {"quant_method": "modelopt", "quant_algo": "FP8"},
    "modelopt channel": {"quant_method": "modelopt", "quant_algo": "FP8_PER_CHANNEL_PER_TOKEN"},
}


@pytest.fixture(autouse=True)
def cutlass(monkeypatch):
    """The rows of each of its calls."""
    calls = []

    def scaled_mm(a, b, scale_a, scale_b, out_dtype, bias=None):
        calls.append(len(a))
        out = (a.float() * scale_a) @ (b.float() * scale_b.view(1, -1))
        return (out if bias is None else out + bias).to(out_dtype)

    def quantize(x, scale, **_):
        return (x.float() / scale).clamp(-448, 448).to(FP8), scale

    monkeypatch.setattr(_custom_ops, "cutlass_scaled_mm", scaled_mm)
    monkeypatch.setattr(_custom_ops, "scaled_fp8_quant", quantize)
    monkeypatch.setattr("vllm.model_executor.layers.fusion.fused_act_quant._FUSED_ACT_QUANT", {})  # they need a GPU
    for module in fp8.__name__, api.CutlassKernel.__module__:
        monkeypatch.setattr(f"{module}.cutlass_fp8_supported", lambda: True)
    return calls


def quantization(fields):
    return get_quantization_config(fields["quant_method"]).from_config(dict(fields))
