"""Our expert layer as the fused function of SGLang's Triton runner, which is its default without an all-to-all.

A runner under a name of our own would not do: SGLang's fp8 method builds only the runners that it knows.
"""

import functools
import os
import pkgutil
from collections.abc import Callable
from typing import Any

import torch

from tilebook.client.engines.names import moved_hook
from tilebook.client.ops.experts import mapped_experts
from tilebook.kernels.experts.activation import Activation
from tilebook.kernels.formats import FP8_BLOCK
from tilebook.kernels.tensors import DTYPE_NAMES, DTYPES
from tilebook.tuner.ops.eligibility import Experts, OpShape, unsupported_block_reason

_MOE = "sglang.srt.layers.moe"
_REGISTRY = f"{_MOE}.moe_runner.base:FusedOpPool._fused_funcs"
_RESULT = f"{_MOE}.token_dispatcher.standard:StandardCombineInput"
_HOOKS = {
    _REGISTRY: None,
    _RESULT: "hidden_states route_index",
    f"{_MOE}.moe_runner.triton:fused_experts_none_to_triton": "dispatch_output quant_info runner_config",
    # A new field may stand for a layout or a step that we lack.
    f"{_MOE}.moe_runner.triton:TritonMoeQuantInfo": (
        "w13_weight w2_weight b13 b2 use_mxfp8 use_fp8_w8a8 use_int8_w8a8 use_int8_w8a16 use_int4_w4a16 "
        "per_channel_quant w13_scale w2_scale w13_zp w2_zp a13_scale a2_scale block_shape w2_block_shape "
        "fuse_swiglu_interleaved"
    ),
}
_KEY = "none", "triton"


class _Layer:
    """Takes the calls of the layers that `take` has seen, whose kernels are loaded."""

    def __init__(self, theirs: Callable[..., Any]) -> None:
        self._theirs, self._result = theirs, pkgutil.resolve_name(_RESULT)

    def __call__(self, dispatch_output: Any, quant_info: Any, runner_config: Any) -> Any:
        x = dispatch_output.hidden_states
        taken = getattr(runner_config.layer, "tilebook_taken", False)
        fits = taken and x.dtype == torch.bfloat16 and x.is_contiguous()
        if not fits or _unsupported_call_reason(quant_info, runner_config):
            return self._theirs(dispatch_output, quant_info, runner_config)
        weights, ids, _ = dispatch_output.topk_output  # its dispatcher has mapped the ids to this GPU's, or to -1
        if runner_config.routed_scaling_factor not in (None, 1):
            weights = weights * runner_config.routed_scaling_factor
        layer = quant_info.w13_weight, quant_info.w13_scale, quant_info.w2_weight, quant_info.w2_scale
        total = max(runner_config.num_experts or 0, len(quant_info.w2_weight))
        out = mapped_experts(x, ids, weights, layer, None, total=total, out=x if runner_config.inplace else None)
        return self._result(out)


def wanted() -> bool:
    """It has to be asked for, since it has not been raced inside SGLang."""
    return os.environ.get("TILEBOOK_SGLANG_EXPERTS", "").lower() not in ("", "0", "false", "no", "off")


@functools.cache
def install() -> None:
    if wanted() and not moved_hook(_HOOKS):
        functions = pkgutil.resolve_name(_REGISTRY)  # `register_fused_func` refuses a name that is taken
        functions[_KEY] = _Layer(functions[_KEY])


def unsupported_reason(layer: Any) -> str | None:
    """Why a loaded layer on the Triton runner is not ours, or None."""
    if reason := moved_hook(_HOOKS):
        return reason
    runner, method = getattr(layer, "runner", None), layer.quant_method
    if runner is None or runner.lora_enabled or not isinstance(runner.fused_func, _Layer):
        return "it has LoRA or an all-to-all back end"
    if not hasattr(method, "get_triton_quant_info"):
        return f"its weights belong to a {type(method).__name__}"
    return _unsupported_call_reason(method.get_triton_quant_info(layer), runner.config)


def take(layer: Any) -> list[OpShape]:
    """Of a supported layer, which is ours from now on. Returns what it can ask for."""
    layer.tilebook_taken = True
    return _form(layer.quant_method.get_triton_quant_info(layer), layer.runner.config).op_shapes()


def _form(weights: Any, config: Any) -> Experts:
    groups, hidden, width = weights.w2_weight.shape
    changes = config.gemm1_alpha, config.gemm1_beta, config.gemm1_clamp_limit, config.swiglu_limit
    changed = any(each is not None for each in changes)
    return Experts(
        *(width, hidden, groups, config.top_k, config.num_experts or groups),
        dtype=DTYPE_NAMES.get(config.params_dtype, str(config.params_dtype)),
        activation=Activation(
            config.activation + " without a gate" * (not config.is_gated) + " with a clamp" * changed
        ),
        biased=weights.b13 is not None or weights.b2 is not None,
    )


def _unsupported_call_reason(weights: Any, config: Any) -> str | None:
    if config.no_combine or config.apply_router_weight_on_input:
        return "the model weights or sums its experts' outputs itself"
    if weights.fuse_swiglu_interleaved:
        return "its gate and up rows are interleaved"
    scales = weights.w13_scale, weights.w2_scale
    e4m3 = weights.use_fp8_w8a8 and not weights.use_mxfp8 and weights.w2_weight.dtype == torch.float8_e4m3fn
    in_blocks = e4m3 and all(each is not None and each.dtype == DTYPES[FP8_BLOCK.scale_dtype] for each in scales)
    block = weights.block_shape if in_blocks and weights.w2_block_shape in (None, weights.block_shape) else None
    form = _form(weights, config)
    if form.biased:
        return "its experts have biases"
    reason = unsupported_block_reason(block) or form.unsupported_reason()
    return reason or (None if form.is_plain else "in SGLang we take only a plain SiLU gate on multiples of 128")
