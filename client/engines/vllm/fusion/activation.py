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
from tilebook.client.ops.gemm import dense
from tilebook.client.ops.rowwise import silu_mul_quantize_rowwise
from tilebook.kernels.rows.config import MAX_WIDTH
from tilebook.kernels.sizes import K_MULTIPLE


def install() -> None:
    for key, producer in (STATIC_TENSOR, _static), (DYNAMIC_TOKEN, _per_token):
        ACTIVATION_QUANTIZERS[SiluAndMul, key] = producer
        ACTIVATION_QUANTIZER_CHECKS[SiluAndMul, key] = _fits


def _fits(activation: Any, x: Tensor, linear: Any) -> bool:
    return x.shape[-1] % (2 * K_MULTIPLE) == 0 and x.shape[-1] <= MAX_WIDTH


def _static(x: Tensor, linear: Any) -> Any:
    return _quantized(x, linear.input_scale, STATIC_TENSOR)


def _per_token(x: Tensor, linear: Any) -> Any:
    return _quantized(x, None, DYNAMIC_TOKEN)


def _quantized(x: Tensor, scale: Tensor | None, key: Any) -> Any:
    values, scales = silu_mul_quantize_rowwise(dense(x), scale)
    return QuantizedActivation(values, scales, x.dtype, values.shape, key)
