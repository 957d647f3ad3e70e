"""Where an MLP asks vLLM for SiLU and a row-wise linear's quantiser as one kernel, it gets ours."""

from typing import Any

from torch import Tensor

from tilebook.client.engines.vllm.api import (
    ACTIVATION_QUANTIZER_CHECKS,
    ACTIVATION_QUANTIZERS,
    DYNAMIC_TOKEN,
    STATIC_TENSOR,
    QuantizedActivation,
    SiluAndMul,
)
from tilebook.client.ops.fused import step
from tilebook.client.ops.gemm import dense
from tilebook.kernels.formats import FP8_PER_CHANNEL
from tilebook.kernels.rows.config import MAX_WIDTH


def install() -> None:
    for key, producer in (STATIC_TENSOR, _static), (DYNAMIC_TOKEN, _per_token):
        ACTIVATION_QUANTIZERS[SiluAndMul, key] = producer
        ACTIVATION_QUANTIZER_CHECKS[SiluAndMul, key] = _fits


def _fits(activation: Any, x: Tensor, linear: Any) -> bool:
    return x.shape[-1] % (2 * FP8_PER_CHANNEL.k_multiple) == 0 and x.shape[-1] <= MAX_WIDTH


def _static(x: Tensor, linear: Any) -> Any:
    (values,) = step("silu_mul_quantize_static", dense(x), scale=linear.input_scale)
    return QuantizedActivation(values, linear.input_scale, x.dtype, values.shape, STATIC_TENSOR)


def _per_token(x: Tensor, linear: Any) -> Any:
    values, scales = step("silu_mul_quantize_rowwise", dense(x))
    return QuantizedActivation(values, scales, x.dtype, values.shape, DYNAMIC_TOKEN)
