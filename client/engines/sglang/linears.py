"""Block-fp8 linears on SGLang's DeepGEMM back end."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_compiling

from tilebook.client.engines import activation_cache
from tilebook.client.engines.linear import fp8_linear
from tilebook.client.engines.sglang import api, gemms
from tilebook.client.engines.sglang.gemms import Original, Scaled, serving
from tilebook.client.ops.gemm import fp8_gemm
from tilebook.kernels.gemm.kinds import Kind
from tilebook.kernels.tensors import dtype_name
from tilebook.tuner.ops.eligibility import Linear, OpShape

WRAPPED_OPS = (Kind.DENSE.op,)
"""Any code of SGLang's may call their wrappers, on any shape."""


def install() -> None:
    api.wrap("block_linear", _linear)
    api.wrap("dense_gemm", _dense)


def take(layer: Any) -> list[OpShape] | str:
    """What a loaded layer can ask for, or why it is not ours."""
    function = getattr(gemms.method_of(layer), "w8a8_block_fp8_linear", None)
    if function is None:
        return "it has no block-fp8 kernel"
    if reason := gemms.unsupported_parameter_reason(layer, "weight"):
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
    if fits and not gemms.unsupported_weight_reason(weight, weight_scale, block_size):
        layer = None if is_compiling() else getattr(weight, "tilebook_layer", None)
        result = fp8_linear(input, weight, weight_scale, bias, layer and activation_cache.take(layer, input))
        return result if output is None else output.copy_(result)
    options = {} if output is None else {"output": output}  # 0.5.23 has none
    return original(input, weight, block_size, weight_scale, input_scale, bias, act_scale_ue8m0, weight_bf16, **options)


def _dense(original: Original, lhs: Scaled, rhs: Scaled, out: Tensor, recipe: object = None) -> None:
    if recipe or not ("linears" in serving and gemms.ran(fp8_gemm, out, *lhs, *rhs)):
        original(lhs, rhs, out, recipe)
