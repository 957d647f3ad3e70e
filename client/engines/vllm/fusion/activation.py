"""Where an MLP asks vLLM for SiLU and a row-wise linear's quantiser as one kernel, it gets ours."""

from typing import Any

from torch import Tensor
from vllm.model_executor.layers.activation import SiluAndMul
from vllm.model_executor.layers.fusion import fused_act_quant
from vllm.model_executor.layers.fusion.quant_activation import QuantizedActivation

from tilebook.client.engines.vllm.layers.rowwise import INPUT_KEYS
from tilebook.client.ops.gemm import dense
from tilebook.client.ops.rowwise import silu_mul_quantize_rowwise
from tilebook.kernels.rows.config import MAX_WIDTH
from tilebook.kernels.rowwise.builds import K_MULTIPLE

_STATIC, _PER_TOKEN = INPUT_KEYS


def install() -> None:
    for key, producer in (_STATIC, _static), (_PER_TOKEN, _per_token):
        fused_act_quant._FUSED_ACT_QUANT[SiluAndMul, key] = producer
        fused_act_quant._FUSED_ACT_QUANT_SUPPORT[SiluAndMul, key] = _fits


def _fits(activation: Any, x: Tensor, linear: Any) -> bool:
    return x.shape[-1] % (2 * K_MULTIPLE) == 0 and x.shape[-1] <= MAX_WIDTH


def _static(x: Tensor, linear: Any) -> Any:
    return _quantized(x, linear.input_scale, _STATIC)


def _per_token(x: Tensor, linear: Any) -> Any:
    return _quantized(x, None, _PER_TOKEN)


def _quantized(x: Tensor, scale: Tensor | None, key: Any) -> Any:
    values, scales = silu_mul_quantize_rowwise(dense(x), scale)
    return QuantizedActivation(values, scales, x.dtype, values.shape, key)
