"""Our expert layer as the fused function of SGLang's Triton runner, which is its default without an all-to-all.

A runner under a name of our own would not do: SGLang's fp8 method builds only the runners that it knows. We read the
weights as SGLang has laid them out, so any call can go back to it.

The DeepGEMM runner's grouped GEMMs stay with DeepGEMM. Ours are level with them, and slower under some routings.
"""

from math import inf
from typing import Any

import torch

from tilebook.client.engines.expert_form import form_of_weights
from tilebook.client.engines.sglang import serving
from tilebook.client.engines.sglang.api import FUSED_FUNCTIONS, CombineInput
from tilebook.client.ops.experts import mapped_experts
from tilebook.client.runtime import picker
from tilebook.kernels.errors import InputError
from tilebook.kernels.experts.activation import Activation
from tilebook.kernels.experts.weights import Weights, check_weights
from tilebook.kernels.tensors import dtype_name
from tilebook.tuner.ops.eligibility import OpShape, unsupported_block_reason

_KEY = "none", "triton"
_SITU_CAP = 4.0  # SGLang's default
_theirs = FUSED_FUNCTIONS[_KEY]


def install() -> None:
    FUSED_FUNCTIONS[_KEY] = _run  # `register_fused_func` refuses a name that is taken


def take(layer: Any) -> list[OpShape] | str:
    """What a loaded layer can ask for, or why it is not ours."""
    if (backend := getattr(layer, "runner_backend", None)) is None or not backend.is_triton():
        return "its MoE runner is not Triton's"
    if getattr(layer.runner, "fused_func", None) is not _run:
        return "it has LoRA or an all-to-all back end"
    try:
        given, config = layer.quant_method.get_triton_quant_info(layer), layer.runner.config
    except (NotImplementedError, AttributeError):  # only the methods and schemes that support LoRA have it
        return f"its weights belong to a {type(layer.quant_method).__name__}"
    if isinstance(weights := _weights_of(given, config), str):
        return weights
    try:
        check_weights(weights, weights.down.device)
    except InputError as error:
        return f"its {error}"
    total, dtype = config.num_experts or len(weights.down), dtype_name(config.params_dtype)
    form = form_of_weights(weights, top_k=config.top_k, total=total, dtype=dtype)
    if reason := form.unsupported_reason():
        return reason
    layer.tilebook_shape = form.op_shapes()[0]
    return form.op_shapes()


def _run(dispatch_output: Any, quant_info: Any, runner_config: Any) -> Any:
    x, config = dispatch_output.hidden_states, runner_config
    if not _takes(config.layer, x) or isinstance(layer := _weights_of(quant_info, config), str):
        return _theirs(dispatch_output, quant_info, config)
    weights, ids, _ = dispatch_output.topk_output  # its dispatcher has mapped the ids to this GPU's, or to -1
    if config.routed_scaling_factor not in (None, 1):
        weights = weights * config.routed_scaling_factor
    total = max(config.num_experts or 0, len(layer.down))
    return CombineInput(mapped_experts(x, ids, weights, layer, None, total=total, out=x if config.inplace else None))


def _takes(layer: Any, x: torch.Tensor) -> bool:
    """A book compares us with vLLM's Triton experts, which SGLang's are derived from."""
    shape = getattr(layer, "tilebook_shape", None)
    if not (shape and "experts" in serving and x.dtype == torch.bfloat16 and x.is_contiguous()):
        return False
    return torch.compiler.is_compiling() or not picker.prefers_alternative(shape, len(x), x.device)


def _weights_of(given: Any, config: Any) -> Weights | str:
    """Each call is checked too, since a method makes its record of the weights anew, and may pass another config."""
    if config.no_combine or config.apply_router_weight_on_input:
        return "the model weights or sums its experts' outputs itself"
    if given.use_mxfp8 or given.use_int8_w8a8 or given.use_int8_w8a16 or given.use_int4_w4a16:
        return "its experts are neither fp8 nor bf16"
    is_swiglu_oai = config.activation == "silu" and config.gemm1_alpha is not None
    if given.fuse_swiglu_interleaved or (is_swiglu_oai and config.gate_up_interleaved):
        return "its gate and up rows are interleaved"
    for block in given.block_shape, getattr(given, "w2_block_shape", None):
        if block and (reason := unsupported_block_reason(block)):
            return reason
    activation = _activation_of(config)
    weights = Weights(
        given.w13_weight, given.w13_scale, given.w2_weight, given.w2_scale, given.b13, given.b2, activation
    )
    return activation.unsupported_reason() or weights


def _activation_of(config: Any) -> Activation:
    """In the order in which the Triton runner reads the options. What we lack gets a name that no kernel has."""
    alpha, limit = config.gemm1_alpha, config.gemm1_clamp_limit
    match config.activation if config.gemm1_beta in (None, 1) else None, config.is_gated:
        case "silu", True if alpha is not None:
            return Activation(limit=limit, alpha=alpha, offset=1.0)
        case "silu", True if limit is not None:
            return Activation("step", limit=limit)
        case "silu", True:
            return Activation(limit=config.swiglu_limit or inf)
        case "situ", True:
            return Activation("situ", gate_cap=_SITU_CAP if alpha is None else alpha, up_cap=limit or inf)
        case ("gelu" | "gelu_tanh", True) | ("relu2", False) if limit is None:
            return Activation(config.activation)
    return Activation(f"an unknown form of {config.activation}")
