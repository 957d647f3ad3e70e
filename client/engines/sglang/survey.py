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
from tilebook.tuner.ops.eligibility import Family, Linear, block_fault, size_fault

_WRAPPED_OPS = frozenset(kind.op for kind in Kind)  # any code of SGLang's may call their wrappers


def survey(model: torch.nn.Module, model_name: str) -> Served:
    report, families = Report(), {}
    for name, module in model.named_modules():
        if isinstance(module, LinearBase):
            report.add(name, "linear", plugin.skip_reason("linears") or _linear_fault(module))
            if name in report.taken:
                families[name] = Linear(*module.weight.shape).families()
        elif hasattr(module, "w13_weight"):
            report.add(name, "experts", plugin.skip_reason("experts") or _experts_fault(module))
            if name in report.taken:
                families[name] = _grouped(module) if module.runner_backend.is_deep_gemm() else experts.take(module)
    scope = Scope(frozenset().union(*families.values()), timings=frozenset(TIMINGS), open_ops=_WRAPPED_OPS)
    return Served(model_name, "sglang", report, families, scope)


def weight_fault(weight: torch.Tensor, scales: torch.Tensor | None, block: Sequence[int] | None) -> str | None:
    """Why the GEMMs cannot take this weight, or None."""
    if weight.dtype != torch.float8_e4m3fn or scales is None or scales.dtype != DTYPES[FP8_BLOCK.scale_dtype]:
        return "its weights are not e4m3 with fp32 scales"
    return block_fault(block) or size_fault(weight.shape[-2], weight.shape[-1])


def _linear_fault(layer: Any) -> str | None:
    method = getattr(layer, "scheme", None) or layer.quant_method  # compressed-tensors keeps the function in a scheme
    function = getattr(method, "w8a8_block_fp8_linear", None)
    if function is None:
        return "it has no block-fp8 kernel"
    if fault := weight_fault(layer.weight, _scales(layer, "weight"), method.weight_block_size):
        return fault
    if getattr(function, "func", function) is not fp8_utils.deepgemm_w8a8_block_fp8_linear_with_fallback:
        return "its GEMM back end is not deep_gemm"
    dtype = getattr(layer, "params_dtype", torch.bfloat16)
    return None if dtype == torch.bfloat16 else f"its output is {dtype}, not bf16"


def _experts_fault(layer: Any) -> str | None:
    backend = getattr(layer, "runner_backend", None)
    if backend is not None and backend.is_triton() and experts.wanted():
        return experts.layer_fault(layer)
    if backend is None or not backend.is_deep_gemm():
        return "its MoE runner is not deep_gemm"
    method = getattr(layer, "scheme", None) or layer.quant_method
    return weight_fault(layer.w13_weight, _scales(layer, "w13_weight"), getattr(method, "weight_block_size", None))


def _grouped(layer: Any) -> list[Family]:
    stacks = [each for name, each in layer.named_parameters() if name in ("w13_weight", "w2_weight")]
    sizes = [(n, k, groups) for groups, n, k in (stack.shape for stack in stacks) if not size_fault(n, k)]
    return [Family(kind.op, *each) for kind in (Kind.CONTIGUOUS, Kind.MASKED) for each in sizes]


def _scales(layer: Any, weight: str) -> torch.Tensor | None:
    return getattr(layer, f"{weight}_scale_inv", getattr(layer, f"{weight}_scale", None))
