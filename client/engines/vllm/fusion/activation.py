"""Where an MLP asks vLLM for SiLU and a row-wise linear's quantiser as one kernel, it gets ours."""

import functools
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
from tilebook.client.ops.quantize import dense
from tilebook.kernels.formats import FP8_PER_CHANNEL
from tilebook.kernels.rows.config import MAX_WIDTH


def install() -> None:
    for key, name in (STATIC_TENSOR, "silu_mul_quantize_static"), (DYNAMIC_TOKEN, "silu_mul_quantize_rowwise"):
        ACTIVATION_QUANTIZERS[SiluAndMul, key] = functools.partial(_quantized, name, key)
        ACTIVATION_QUANTIZER_CHECKS[SiluAndMul, key] = _fits


def _fits(activation: Any, x: Tensor, linear: Any) -> bool:
    return x.shape[-1] % (2 * FP8_PER_CHANNEL.k_multiple) == 0 and x.shape[-1] <= MAX_WIDTH


def _quantized(name: str, key: Any, x: Tensor, linear: Any) -> Any:
    """As a matrix, so that no reshape lies between this and the GEMMs around it."""
    scale = linear.input_scale if name.endswith("static") else None
    outputs = step(name, dense(x.reshape(-1, x.shape[-1])), scale=scale)
    values, scales = outputs[0], outputs[1] if scale is None else scale
    return QuantizedActivation(values, scales, x.dtype, (*x.shape[:-1], values.shape[1]), key)
