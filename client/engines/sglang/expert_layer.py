"""Our expert layer as the fused function of SGLang's Triton runner, which is its default without an all-to-all.

A runner under a name of our own would not do: SGLang's fp8 method builds only the runners that it knows.
"""

from typing import Any

import torch

from tilebook.client.engines.sglang.api import FUSED_FUNCTIONS, CombineInput
from tilebook.client.engines.sglang.gemms import serving, unsupported_weight_reason
from tilebook.client.ops.experts import mapped_experts
from tilebook.kernels.experts.weights import Weights
from tilebook.kernels.tensors import dtype_name
from tilebook.tuner.ops.eligibility import Experts, OpShape

_KEY = "none", "triton"
_theirs = FUSED_FUNCTIONS[_KEY]


def install() -> None:
    FUSED_FUNCTIONS[_KEY] = _run  # `register_fused_func` refuses a name that is taken


def take(layer: Any) -> list[OpShape] | str:
    """What a loaded layer on the Triton runner can ask for, or why it is not ours."""
    if getattr(layer.runner, "fused_func", None) is not _run:
        return "it has LoRA or an all-to-all back end"
    try:
        weights, config = layer.quant_method.get_triton_quant_info(layer), layer.runner.config
    except (NotImplementedError, AttributeError):  # only the methods and schemes that support LoRA have it
        return f"its weights belong to a {type(layer.quant_method).__name__}"
    groups, hidden, width = weights.w2_weight.shape
    form = Experts(
        width, hidden, groups, config.top_k, config.num_experts or groups, dtype=dtype_name(config.params_dtype)
    )
    reason = _unsupported_reason(weights, config) or form.unsupported_reason()
    layer.tilebook_taken = not reason
    return reason or form.op_shapes()


def _run(dispatch_output: Any, quant_info: Any, runner_config: Any) -> Any:
    x, config = dispatch_output.hidden_states, runner_config
    taken = "experts" in serving and getattr(config.layer, "tilebook_taken", False)
    if not (taken and x.dtype == torch.bfloat16 and x.is_contiguous()) or _unsupported_reason(quant_info, config):
        return _theirs(dispatch_output, quant_info, config)
    weights, ids, _ = dispatch_output.topk_output  # its dispatcher has mapped the ids to this GPU's, or to -1
    if config.routed_scaling_factor not in (None, 1):
        weights = weights * config.routed_scaling_factor
    layer = Weights(quant_info.w13_weight, quant_info.w13_scale, quant_info.w2_weight, quant_info.w2_scale)
    total = max(config.num_experts or 0, len(layer.down))
    return CombineInput(mapped_experts(x, ids, weights, layer, None, total=total, out=x if config.inplace else None))


def _unsupported_reason(weights: Any, config: Any) -> str | None:
    """Each call is checked too, since a method makes its record of the weights anew, and may pass another config."""
    if config.no_combine or config.apply_router_weight_on_input:
        return "the model weights or sums its experts' outputs itself"
    options = {config.gemm1_alpha, config.gemm1_beta, config.gemm1_clamp_limit, config.swiglu_limit}
    if config.activation != "silu" or not config.is_gated or options != {None} or weights.fuse_swiglu_interleaved:
        return "its activation is not a plain SwiGLU"
    if weights.b13 is not None or weights.b2 is not None:
        return "its experts have biases"
    block = weights.block_shape if weights.use_fp8_w8a8 and not weights.use_mxfp8 else None
    reason = unsupported_weight_reason(weights.w13_weight, weights.w13_scale, block)
    return reason or unsupported_weight_reason(weights.w2_weight, weights.w2_scale, weights.w2_block_shape or block)
