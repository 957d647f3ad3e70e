"""Tells which layers of a model in SGLang will reach Tilebook's hooks, and be taken there."""

from collections.abc import Sequence
from typing import Any

import torch
from sglang.srt.layers.linear import LinearBase
from sglang.srt.layers.quantization import fp8_utils

from tilebook.client.engines import plugin
from tilebook.client.engines.record import Served
from tilebook.client.engines.report import Report
from tilebook.client.engines.sglang import experts
from tilebook.client.runtime.kernel_set import Scope
from tilebook.kernels.formats import FP8_BLOCK
from tilebook.kernels.gemm.kinds import Kind
from tilebook.kernels.tensors import DTYPES
from tilebook.tuner.books.keys import TIMINGS
from tilebook.tuner.ops.eligibility import Linear, OpShape, unsupported_block_reason, unsupported_size_reason

_WRAPPED_OPS = frozenset(kind.op for kind in Kind)  # any code of SGLang's may call their wrappers


def survey(model: torch.nn.Module, model_name: str) -> Served:
    report, op_shapes = Report(), {}
    for name, module in model.named_modules():
        if isinstance(module, LinearBase):
            report.add(name, "linear", plugin.skip_reason("linears") or _unsupported_linear_reason(module))
            if name in report.taken:
                op_shapes[name] = Linear(*module.weight.shape).op_shapes()
        elif hasattr(module, "w13_weight"):
            report.add(name, "experts", plugin.skip_reason("experts") or _unsupported_experts_reason(module))
            if name in report.taken:
                op_shapes[name] = _grouped(module) if module.runner_backend.is_deep_gemm() else experts.take(module)
    scope = Scope(frozenset().union(*op_shapes.values()), timings=frozenset(TIMINGS), open_ops=_WRAPPED_OPS)
    return Served(model_name, "sglang", report, op_shapes, scope)


def unsupported_weight_reason(
    weight: torch.Tensor, scales: torch.Tensor | None, block: Sequence[int] | None
) -> str | None:
    """Why the GEMMs cannot take this weight, or None."""
    if weight.dtype != torch.float8_e4m3fn or scales is None or scales.dtype != DTYPES[FP8_BLOCK.scale_dtype]:
        return "its weights are not e4m3 with fp32 scales"
    return unsupported_block_reason(block) or unsupported_size_reason(weight.shape[-2], weight.shape[-1])


def _unsupported_linear_reason(layer: Any) -> str | None:
    method = getattr(layer, "scheme", None) or layer.quant_method  # compressed-tensors keeps the function in a scheme
    function = getattr(method, "w8a8_block_fp8_linear", None)
    if function is None:
        return "it has no block-fp8 kernel"
    if reason := unsupported_weight_reason(layer.weight, _scales(layer, "weight"), method.weight_block_size):
        return reason
    if getattr(function, "func", function) is not fp8_utils.deepgemm_w8a8_block_fp8_linear_with_fallback:
        return "its GEMM back end is not deep_gemm"
    dtype = getattr(layer, "params_dtype", torch.bfloat16)
    return None if dtype == torch.bfloat16 else f"its output is {dtype}, not bf16"


def _unsupported_experts_reason(layer: Any) -> str | None:
    backend = getattr(layer, "runner_backend", None)
    if backend is not None and backend.is_triton() and experts.wanted():
        return experts.unsupported_reason(layer)
    if backend is None or not backend.is_deep_gemm():
        return "its MoE runner is not deep_gemm"
    method = getattr(layer, "scheme", None) or layer.quant_method
    return unsupported_weight_reason(
        layer.w13_weight, _scales(layer, "w13_weight"), getattr(method, "weight_block_size", None)
    )


def _grouped(layer: Any) -> list[OpShape]:
    stacks = [each for name, each in layer.named_parameters() if name in ("w13_weight", "w2_weight")]
    sizes = [(n, k, groups) for groups, n, k in (stack.shape for stack in stacks) if not unsupported_size_reason(n, k)]
    return [OpShape(kind.op, *each) for kind in (Kind.CONTIGUOUS, Kind.MASKED) for each in sizes]


def _scales(layer: Any, weight: str) -> torch.Tensor | None:
    return getattr(layer, f"{weight}_scale_inv", getattr(layer, f"{weight}_scale", None))
