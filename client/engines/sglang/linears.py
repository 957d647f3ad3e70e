"""Block-fp8 linears on SGLang's DeepGEMM back end."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_compiling

from tilebook.client.engines import activation_cache
from tilebook.client.engines.linear import fp8_linear
from tilebook.client.engines.sglang import api, log, serving
from tilebook.client.engines.sglang.api import Original
from tilebook.client.ops.gemm import fp8_gemm
from tilebook.kernels.errors import InputError
from tilebook.kernels.tensors import dtype_name
from tilebook.tuner.ops.eligibility import Linear, OpShape, unsupported_block_reason, unsupported_size_reason

_Scaled = tuple[Tensor, Tensor]  # fp8 values and their scales
_declined: set[str] = set()


def install() -> None:
    api.wrap("block_linear", _linear)
    api.wrap("dense_gemm", _dense)


def take(layer: Any) -> list[OpShape] | str:
    """What a loaded layer can ask for, or why it is not ours."""
    method = getattr(layer, "scheme", None) or layer.quant_method  # compressed-tensors keeps its kernel in a scheme
    if (function := getattr(method, "w8a8_block_fp8_linear", None)) is None:
        return "it has no block-fp8 kernel"
    scales = getattr(layer, "weight_scale_inv", getattr(layer, "weight_scale", None))
    if reason := _unsupported_reason(layer.weight, scales, getattr(method, "weight_block_size", None)):
        return reason
    if getattr(function, "func", function) is not api.block_linear:
        return "its GEMM back end is not deep_gemm"
    n, k = layer.weight.shape
    form = Linear(n, k, dtype=dtype_name(layer.params_dtype))
    layer.weight.tilebook_layer = layer  # the hook gets only the tensors
    return form.unsupported_reason() or form.op_shapes()


def _linear(
    original: Original,
    input: Tensor,
    weight: Tensor,
    block_size: Sequence[int],
    weight_scale: Tensor,
    input_scale: Tensor | None = None,
    bias: Tensor | None = None,
    act_scale_ue8m0: bool = False,
    weight_bf16: Tensor | None = None,
    output: Tensor | None = None,
) -> Any:
    # Activations that are quantised already, or must get scales that are powers of two, come back through `_dense`.
    fits = "linears" in serving and input.dtype == torch.bfloat16 and input_scale is None and not act_scale_ue8m0
    if fits and not _unsupported_reason(weight, weight_scale, block_size):
        layer = None if is_compiling() else getattr(weight, "tilebook_layer", None)
        result = fp8_linear(input, weight, weight_scale, bias, layer and activation_cache.take(layer, input))
        return result if output is None else output.copy_(result)
    options = {} if output is None else {"output": output}  # 0.5.23 has none
    return original(input, weight, block_size, weight_scale, input_scale, bias, act_scale_ue8m0, weight_bf16, **options)


def _dense(original: Original, lhs: _Scaled, rhs: _Scaled, out: Tensor, recipe: object = None) -> None:
    if "linears" in serving and not recipe:
        try:
            fp8_gemm(*lhs, *rhs, out=out, constant_weights=True, timing="plain")
            return
        except InputError as error:  # raised before anything is launched
            if error.field not in _declined:
                _declined.add(error.field)
                log.warning("Tilebook leaves GEMMs like this one to DeepGEMM: %s", error)
    original(lhs, rhs, out, recipe)


def _unsupported_reason(weight: Tensor, scales: Tensor | None, block: Sequence[int] | None) -> str | None:
    if weight.dtype != torch.float8_e4m3fn or scales is None or scales.dtype != torch.float32:
        return "its weights are not e4m3 with fp32 scales"
    return unsupported_block_reason(block) or unsupported_size_reason(weight.shape[-2], weight.shape[-1])
