"""Our expert layer as a back end of vLLM's modular MoE kernel, which keeps dispatch, combine and shared experts."""

import dataclasses
from collections.abc import Callable
from math import inf
from typing import Any

import torch
from torch import Tensor

from tilebook.client.engines.expert_form import form_of_weights
from tilebook.client.engines.vllm import status
from tilebook.client.engines.vllm.api import (
    DYNAMIC_128,
    MAX_TRITON_EXPERTS,
    SHARING_LOADERS,
    STATIC_CHANNEL,
    STATIC_TENSOR,
    STATIC_TOKEN,
    ActivationConfig,
    ActivationFormat,
    MoEActivation,
    MoEConfig,
    MoEQuantConfig,
    TritonExperts,
    WeightCacheKey,
    current_platform,
    current_workspace_manager,
    get_config,
    moe_envs,
)
from tilebook.client.engines.vllm.platform import unsupported_gpu_reason, unsupported_mode_reason
from tilebook.client.ops.experts import mapped_experts
from tilebook.client.runtime import picker
from tilebook.kernels.errors import InputError
from tilebook.kernels.experts.activation import GPT_OSS, Activation
from tilebook.kernels.experts.scales import read_scales
from tilebook.kernels.experts.weights import Weights
from tilebook.kernels.formats import FP8_BLOCK, FP8_PER_CHANNEL, WeightFormat
from tilebook.kernels.tensors import dtype_name
from tilebook.tuner.ops.eligibility import Experts, OpShape, unsupported_block_reason

_BACKEND = "tilebook"
_REASON = "tilebook_unsupported_reason"  # on a layer's `moe_config`, which is all that vLLM shows while it chooses


class TilebookExperts(TritonExperts):
    """It reads the layer's parameters at each call, so they may be reloaded or moved.

    vLLM's Triton experts take the same bf16 and fp8 weights. They run the sizes at which the book has them faster, and
    a layer whose model sets a hook on each expert's rows.
    """

    hand_back: Callable[[], Any] | None = None
    """For repacked weights. It puts the layer on vLLM's own experts, and returns those."""

    def __new__(cls, moe_config: Any, quant_config: Any, **options: Any) -> Any:
        if reason := _unsupported_loaded_reason(moe_config, quant_config):
            leave(moe_config, reason)
            return TritonExperts(moe_config, quant_config, **options)
        experts = super().__new__(cls)
        experts.function, experts.op_shapes, experts.most_tokens = activation_of(moe_config, quant_config), {}, 0
        return experts

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "post_gemm2_hook" and value is not None:
            leave(self.moe_config, "the model wants each expert's rows, which our kernel has summed")
            if self.hand_back:
                self.hand_back().post_gemm2_hook = value
        super().__setattr__(name, value)

    @staticmethod
    def is_supported_config(
        cls: Any, moe_config: Any, weight_key: Any, activation_key: Any, activation_format: Any
    ) -> tuple[bool, str | None]:
        """vLLM asks only for fp8."""
        leave(moe_config, reason := _unsupported_fp8_reason(moe_config, weight_key, activation_key))
        return reason is None, reason

    @staticmethod
    def activation_format() -> Any:
        return ActivationFormat.Standard

    @property
    def expects_unquantized_inputs(self) -> bool:
        """Triton's experts then quantize for themselves too."""
        return True

    def workspace_shapes(self, M: int, N: int, K: int, *_: object) -> tuple[tuple[int, ...], ...]:
        """Scratch comes from torch's allocator, where vLLM's run with its largest batch measures it."""
        return (0,), (0,), (M, K)

    def weights(self, gate_up: Tensor, down: Tensor) -> Weights:
        """Of the layer's `w13_weight` and `w2_weight`."""
        config = self.quant_config
        return Weights(gate_up, config.w1_scale, down, config.w2_scale, config.w1_bias, config.w2_bias, self.function)

    def form(self, layer: Weights, top_k: int) -> Experts:
        return form_of_weights(layer, top_k=top_k, total=self.moe_config.num_experts)

    def prefers_triton(self, layer: Weights, tokens: int, top_k: int) -> bool:
        if self.post_gemm2_hook is not None:
            return True
        if not self._suits_triton(layer):
            return False
        op_shapes: dict[int, OpShape] = self.op_shapes
        if top_k not in op_shapes:
            op_shapes[top_k] = self.form(layer, top_k).op_shapes()[0]
        return picker.prefers_alternative(op_shapes[top_k], tokens, layer.down.device)

    def reserve(self, x: Tensor, layer: Weights, top_k: int) -> None:
        """vLLM sizes its KV cache and its workspace by one run of its largest batch. A smaller one may go another way.

        The modular kernel would then want room for its output, and Triton's experts their scratch.
        """
        if len(x) > self.most_tokens:
            self.most_tokens: int = len(x)
            if not (manager := current_workspace_manager()).is_locked():
                manager.get_simultaneous((x.shape, x.dtype))
                if self._suits_triton(layer):
                    self._triton_scratch(x, layer.gate_up, top_k)

    def apply(self, **call: Any) -> None:
        """vLLM's `output` is the layer's own, or the buffer of its combine, so nothing is copied."""
        x, ids, weights = call["hidden_states"].contiguous(), call["topk_ids"], call["topk_weights"]
        layer = self.weights(call["w1"], call["w2"])
        self.reserve(x, layer, ids.shape[1])
        if self.prefers_triton(layer, len(x), ids.shape[1]):
            self._apply_triton(call | {"hidden_states": x})
            return
        if call["apply_router_weight_on_input"]:  # which its dispatch has done
            weights = torch.ones_like(weights)
        total = max(call["global_num_experts"], len(layer.down))
        mapped_experts(x, ids, weights, layer, call["expert_map"], total=total, out=call["output"])

    def _apply_triton(self, call: dict[str, Any]) -> None:
        if call["activation"] == MoEActivation.SWIGLUOAI:  # the gate's rows have been put first
            call["activation"] = MoEActivation.SWIGLUOAI_UNINTERLEAVE
        super().apply(**call | self._triton_scratch(call["hidden_states"], call["w1"], call["topk_ids"].shape[1]))

    def _suits_triton(self, layer: Weights) -> bool:
        return bool(layer.down.dtype != torch.uint8 and self.moe_config.num_experts <= MAX_TRITON_EXPERTS)

    def _triton_scratch(self, x: Tensor, gate_up: Tensor, top_k: int) -> dict[str, Tensor]:
        """Not from vLLM's workspace, which would hold it for good beside our own."""
        (experts, rows, hidden), config = gate_up.shape, self.moe_config
        first, second, _ = super().workspace_shapes(
            len(x), rows, hidden, top_k, config.num_experts, experts, None, config.activation
        )
        return {"workspace13": x.new_empty(first), "workspace2": x.new_empty(second)}


def install() -> None:
    """vLLM asks its platform for outside back ends. Only one platform plug-in can be active, so we extend that one."""
    from tilebook.client.engines.vllm import experts_loading

    theirs, key_of = current_platform.get_moe_backends, WeightCacheKey.from_model_config
    type(current_platform).get_moe_backends = staticmethod(lambda: theirs() | {_BACKEND: TilebookExperts})

    def key_of_our_layout(*arguments: Any, **options: Any) -> Any:
        """A weight cache's daemon does not know that it shares. If it has loaded us, no other layout may match."""
        key = key_of(*arguments, **options)
        may_be_ours = status.reports["experts"].taken if status.models else not _shares_weights()
        return dataclasses.replace(key, moe_backend=_BACKEND) if may_be_ours else key

    WeightCacheKey.from_model_config = staticmethod(key_of_our_layout)
    experts_loading.install()


def is_ours(experts: Any) -> bool:
    return isinstance(experts, TilebookExperts) and experts.post_gemm2_hook is None


def leave(moe_config: Any, reason: str | None) -> None:
    setattr(moe_config, _REASON, reason)


def form_of(layer: Any) -> Experts | str:
    """For a loaded layer that holds experts' weights: what our kernels run, or why they do not."""
    method, config = getattr(layer, "quant_method", None), getattr(layer, "moe_config", None)
    kernel = getattr(method, "moe_kernel", None)
    if kernel is not None and is_ours(kernel.fused_experts):
        experts: TilebookExperts = kernel.fused_experts
        top_k = layer.top_k + layer.expert_map_manager.num_fused_shared_experts
        return experts.form(experts.weights(layer.w13_weight, layer.w2_weight), top_k)
    unknown = f"we have no kernel for its experts ({type(method or layer).__name__})"
    return _unsupported_backend_reason(config) or getattr(config, _REASON, None) or unknown


def activation_of(moe_config: Any, quant_config: Any) -> Activation:
    """Where vLLM's back ends disagree on an option, the function gets a name that no kernel has."""
    options, name = ActivationConfig.from_configs(moe_config, quant_config), moe_config.activation.value
    limit = inf if options.clamp_limit is None else options.clamp_limit
    given = Activation(name, limit=limit, alpha=options.alpha, offset=options.beta)
    match name:
        case "silu" if (given.alpha, given.offset) != (1, 0):
            return Activation("silu with an alpha or a beta")
        case "swigluoai" if given._replace(function="silu") in (Activation(), Activation(limit=7.0), GPT_OSS):
            return GPT_OSS
        case "swigluoai_uninterleave":
            return given._replace(function="silu")
        case "swiglustep":
            return given._replace(function="step", limit=7.0 if limit == inf else limit)
        case "situ" if options.activation_situ_beta:
            up_cap = max(options.activation_situ_linear_beta or 0, 0) or inf
            return given._replace(gate_cap=options.activation_situ_beta, up_cap=up_cap)
        case "situ" | "relu2":
            return Activation(f"an unknown form of {name}")
        case "relu2_no_mul":
            return given._replace(function="relu2")
    return given


def form_of_config(config: Any, format: WeightFormat, quant_config: Any) -> Experts:
    return Experts(
        width=config.intermediate_size_per_partition,
        hidden=config.hidden_dim,
        groups=config.num_local_experts,
        top_k=config.experts_per_token,
        total=config.num_experts,
        format=format,
        dtype=dtype_name(config.in_dtype),
        activation=activation_of(config, quant_config),
        biased=config.has_bias,
    )


def unsupported_setting_reason(config: Any) -> str | None:
    """What leaves a layer to vLLM in any format."""
    if type(config) is not MoEConfig:
        return f"the model runs its experts in a way of its own ({type(config).__name__})"
    if config.is_lora_enabled:
        return "LoRA is on"
    if _shares_weights():
        return "its weights are shared with another process, in the layout of vLLM's own kernels"
    if (vllm_config := get_config()) and vllm_config.kernel_config.monokernel:
        return "--monokernel reads its weights in the layout of vLLM's own kernels"
    reason = _unsupported_backend_reason(config) or unsupported_gpu_reason() or unsupported_mode_reason()
    return reason or _unsupported_exchange_reason(config.moe_parallel_config)


def _unsupported_backend_reason(config: Any) -> str | None:
    backend = getattr(config, "moe_backend", "auto")
    return None if backend in ("auto", _BACKEND) else f"--moe-backend is {backend}"


def _unsupported_fp8_reason(config: Any, weight_key: Any, activation_key: Any) -> str | None:
    if reason := unsupported_setting_reason(config):
        return reason
    if moe_envs.is_set("VLLM_MOE_USE_DEEP_GEMM") and moe_envs.VLLM_MOE_USE_DEEP_GEMM:
        return "VLLM_MOE_USE_DEEP_GEMM is set"
    if config.activation == MoEActivation.SWIGLUOAI:
        return "its fp8 gate and up rows are interleaved"
    in_blocks = activation_key == DYNAMIC_128 and weight_key and weight_key.dtype == torch.float8_e4m3fn
    rowwise = weight_key in (STATIC_TENSOR, STATIC_CHANNEL, STATIC_TOKEN) and activation_key is not None
    scales_reason = None if rowwise else unsupported_block_reason(weight_key.scale.group_shape if in_blocks else None)
    form = form_of_config(config, FP8_PER_CHANNEL if rowwise else FP8_BLOCK, MoEQuantConfig.make())
    return scales_reason or form.unsupported_reason()


def _shares_weights() -> bool:
    """Whether processed weights come from another process, or go to one. Stock vLLM may swap or repack them."""
    config = get_config()
    if config is None:
        return False
    return config.load_config.load_format in SHARING_LOADERS or getattr(config, "model_share_config", None) is not None


def _unsupported_exchange_reason(parallel: Any) -> str | None:
    """We take bf16 tokens in their own order. Under expert parallelism, so does vLLM's default on Hopper."""
    if parallel.use_passthrough_all2all or (parallel.use_all2all_kernels and not parallel.use_ag_rs_all2all_kernels):
        return f"its all-to-all back end is {parallel.all2all_backend}"
    if parallel.dp_size > 1 and not parallel.use_ep:
        return "it is data parallel without expert parallelism"
    return None


def _unsupported_loaded_reason(moe_config: Any, quant_config: Any) -> str | None:
    """vLLM chooses an fp8 layer's back end before it has the scales, and a model may change the layer meanwhile."""
    if not quant_config.use_fp8_w8a8:
        return None
    activation = activation_of(moe_config, quant_config)
    if reason := activation.unsupported_reason():
        return reason
    if any(scales.dtype != torch.float32 for scales in (quant_config.w1_scale, quant_config.w2_scale)):
        return "its experts' scales are not fp32"
    if any(bias is not None and bias.dtype != torch.bfloat16 for bias in (quant_config.w1_bias, quant_config.w2_bias)):
        return "its experts' biases are not bf16"
    try:
        read_scales(
            quant_config.w1_scale,
            quant_config.w2_scale,
            experts=len(quant_config.w2_scale),
            hidden=moe_config.hidden_dim,
            width=moe_config.intermediate_size_per_partition,
            gated=activation.gated,
        )
    except InputError as error:
        return str(error)
    return None
