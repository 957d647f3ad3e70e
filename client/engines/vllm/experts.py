"""Our expert layer as a back end of vLLM's modular MoE kernel, which keeps dispatch, combine and shared experts."""

import dataclasses
from typing import Any

import torch
from torch import Tensor

from tilebook.client.engines.vllm import status
from tilebook.client.engines.vllm.api import (
    DYNAMIC_128,
    SHARING_LOADERS,
    STATIC_CHANNEL,
    STATIC_TENSOR,
    STATIC_TOKEN,
    ActivationConfig,
    ActivationFormat,
    ModularExperts,
    MoEConfig,
    NoReduce,
    TritonExperts,
    WeightCacheKey,
    current_platform,
    get_config,
    moe_envs,
)
from tilebook.client.engines.vllm.platform import dtype_name, unsupported_gpu_reason, unsupported_mode_reason
from tilebook.client.ops.experts import mapped_experts
from tilebook.kernels.experts.activation import Activation
from tilebook.kernels.experts.scales import read_scales, scales_fault
from tilebook.kernels.formats import FP8_BLOCK, FP8_PER_CHANNEL
from tilebook.tuner.ops.eligibility import Experts, unsupported_block_reason

_BACKEND = "tilebook"
_REASON = "tilebook_unsupported_reason"  # on a layer's `moe_config`, which is all that vLLM shows while it chooses


class TilebookExperts(ModularExperts):
    """It takes the weights as they are loaded and keeps nothing of them, so they may be reloaded or moved.

    A model may change a layer after vLLM's choice. vLLM's Triton experts, which take the same weights, then stand in.
    """

    stand_in: Any = None

    def __new__(cls, moe_config: Any, quant_config: Any, **options: Any) -> Any:
        if reason := _unsupported_loaded_reason(moe_config, quant_config):
            setattr(moe_config, _REASON, reason)
            return TritonExperts(moe_config, quant_config, **options)
        return super().__new__(cls)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "post_gemm2_hook" and value is not None:  # the MoE kernel already holds this object
            setattr(self.moe_config, _REASON, "the model wants each expert's rows, which our kernel has summed")
            self.stand_in = TritonExperts(self.moe_config, self.quant_config)
            self.stand_in.post_gemm2_hook = value
            for method in "apply", "workspace_shapes", "finalize_weight_and_reduce_impl":
                setattr(self, method, getattr(self.stand_in, method))
        super().__setattr__(name, value)

    @staticmethod
    def is_supported_config(
        cls: Any, moe_config: Any, weight_key: Any, activation_key: Any, activation_format: Any
    ) -> tuple[bool, str | None]:
        reason = _unsupported_config_reason(moe_config, weight_key, activation_key)
        setattr(moe_config, _REASON, reason)
        return reason is None, reason

    @staticmethod
    def activation_format() -> Any:
        return ActivationFormat.Standard

    @property
    def expects_unquantized_inputs(self) -> bool:
        return self.stand_in is None or bool(self.stand_in.expects_unquantized_inputs)

    @staticmethod
    def _unasked(*_: object) -> bool:
        """`is_supported_config` decides for us, and so vLLM never asks these."""
        return False

    _supports_current_device = _supports_no_act_and_mul = _supports_quant_scheme = _unasked
    _supports_activation = _supports_parallel_config = _unasked

    def finalize_weight_and_reduce_impl(self) -> Any:
        return NoReduce()

    def workspace_shapes(self, M: int, N: int, K: int, *_: object) -> tuple[tuple[int, ...], ...]:
        """Our scratch comes from torch's allocator, where vLLM's run with its largest batch measures it."""
        return (0,), (0,), (M, K)

    def apply(
        self,
        *,
        output: Tensor,
        hidden_states: Tensor,
        w1: Tensor,
        w2: Tensor,
        topk_weights: Tensor,
        topk_ids: Tensor,
        global_num_experts: int,
        expert_map: Tensor | None,
        apply_router_weight_on_input: bool,
        **_: object,
    ) -> None:
        """vLLM passes the layer's own output, or the buffer of its combine, so nothing is copied."""
        if apply_router_weight_on_input:  # which its dispatch has done
            topk_weights = torch.ones_like(topk_weights)
        layer, total = (w1, self.w1_scale, w2, self.w2_scale), max(global_num_experts, len(w1))
        mapped_experts(hidden_states.contiguous(), topk_ids, topk_weights, layer, expert_map, total=total, out=output)


def install() -> None:
    """vLLM asks its platform for outside back ends. Only one platform plug-in can be active, so we extend that one."""
    theirs, key_of = current_platform.get_moe_backends, WeightCacheKey.from_model_config
    type(current_platform).get_moe_backends = staticmethod(lambda: theirs() | {_BACKEND: TilebookExperts})

    def key_of_our_layout(*arguments: Any, **options: Any) -> Any:
        """A weight cache's daemon does not know that it shares. If it has loaded us, no other layout may match."""
        key = key_of(*arguments, **options)
        may_be_ours = status.reports["experts"].taken if status.models else not _shares_weights()
        return dataclasses.replace(key, moe_backend=_BACKEND) if may_be_ours else key

    WeightCacheKey.from_model_config = staticmethod(key_of_our_layout)


def is_ours(experts: Any) -> bool:
    return isinstance(experts, TilebookExperts) and experts.stand_in is None


def unsupported_reason(layer: Any) -> str | None:
    """Why a loaded layer that holds experts' weights is not on our kernels, or None."""
    kernel = getattr(getattr(layer, "quant_method", None), "moe_kernel", None)
    if kernel is not None and is_ours(kernel.fused_experts):
        return None
    config = getattr(layer, "moe_config", None)
    if (backend := getattr(config, "moe_backend", "auto")) not in ("auto", _BACKEND):
        return f"--moe-backend is {backend}"
    return getattr(config, _REASON, None) or "its experts have no fp8 kernel"


def loaded_form(layer: Any) -> Experts:
    groups, hidden, width = layer.w2_weight.shape
    top_k = layer.top_k + layer.expert_map_manager.num_fused_shared_experts
    experts = layer.quant_method.moe_kernel.fused_experts
    per_channel = read_scales(experts.w1_scale, experts.w2_scale, groups, hidden, width).per_channel
    return Experts(
        width, hidden, groups, top_k, layer.global_num_experts, FP8_PER_CHANNEL if per_channel else FP8_BLOCK
    )


def _unsupported_config_reason(config: Any, weight_key: Any, activation_key: Any) -> str | None:
    if type(config) is not MoEConfig:
        return f"the model runs its experts in a way of its own ({type(config).__name__})"
    if moe_envs.is_set("VLLM_MOE_USE_DEEP_GEMM") and moe_envs.VLLM_MOE_USE_DEEP_GEMM:
        return "VLLM_MOE_USE_DEEP_GEMM is set"
    if config.is_lora_enabled:
        return "LoRA is on"
    if _shares_weights():
        return "its weights are shared with another process, in the layout of vLLM's own kernels"
    in_blocks = activation_key == DYNAMIC_128 and weight_key and weight_key.dtype == torch.float8_e4m3fn
    rowwise = weight_key in (STATIC_TENSOR, STATIC_CHANNEL, STATIC_TOKEN) and activation_key is not None
    scales_reason = None if rowwise else unsupported_block_reason(weight_key.scale.group_shape if in_blocks else None)
    changed = any(each is not None for each in (config.swiglu_limit, config.swiglu_alpha, config.swiglu_beta))
    form = Experts(
        *(config.intermediate_size_per_partition, config.hidden_dim, config.num_local_experts),
        *(config.experts_per_token, config.num_experts),
        format=FP8_PER_CHANNEL if rowwise else FP8_BLOCK,
        dtype=dtype_name(config.in_dtype),
        activation=Activation(config.activation.value + " with a clamp or an offset" * changed),
        biased=config.has_bias,
    )
    reason = unsupported_gpu_reason() or unsupported_mode_reason() or scales_reason or form.unsupported_reason()
    if form.needs_hopper and not reason:
        return "its experts have biases" if form.biased else f"it is not a plain SiLU gate on multiples of 128: {form}"
    return reason or _unsupported_exchange_reason(config.moe_parallel_config)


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
        return "without expert parallelism, vLLM gathers its data-parallel tokens in fp8"
    return None


def _unsupported_loaded_reason(moe_config: Any, quant_config: Any) -> str | None:
    if ActivationConfig.from_configs(moe_config, quant_config) != ActivationConfig():
        return "its activation has a clamp or an offset"
    if quant_config.w1_bias is not None or quant_config.w2_bias is not None:
        return "its experts have biases"
    if any(scales.dtype != torch.float32 for scales in (quant_config.w1_scale, quant_config.w2_scale)):
        return "its experts' scales are not fp32"
    sizes = len(quant_config.w2_scale), moe_config.hidden_dim, moe_config.intermediate_size_per_partition
    return scales_fault(quant_config.w1_scale, quant_config.w2_scale, *sizes)
