"""Our expert layer as a back end of vLLM's modular MoE kernel, which keeps dispatch, combine and shared experts."""

from typing import Any

import torch
from torch import Tensor
from vllm import envs
from vllm.model_executor.layers.fused_moe.activation import ApplyMoEActivationConfig
from vllm.model_executor.layers.fused_moe.config import FusedMoEConfig
from vllm.model_executor.layers.fused_moe.experts.triton_moe import TritonExperts
from vllm.model_executor.layers.fused_moe.modular_kernel import FusedMoEActivationFormat, FusedMoEExpertsModular
from vllm.model_executor.layers.fused_moe.oracle.fp8 import Fp8MoeBackend, Fp8MoEKernelOracle
from vllm.model_executor.layers.fused_moe.topk_weight_and_reduce import TopKWeightAndReduceNoOP
from vllm.model_executor.layers.quantization.utils.quant_utils import kFp8Dynamic128Sym

from tilebook.client.engines.vllm.layers.platform import dtype_name, gpu_fault
from tilebook.client.engines.vllm.layers.rowwise import WEIGHT_KEYS
from tilebook.client.ops.experts import mapped_experts
from tilebook.kernels.experts.hopper.build import PerChannelBuild
from tilebook.kernels.experts.hopper.config import BLOCK_MS
from tilebook.kernels.experts.scales import read_scales, scales_fault
from tilebook.kernels.runtime.cubins import Build
from tilebook.tuner.ops.eligibility import Experts

_NOTE = "tilebook_fault"  # on a layer's `moe_config`, which is all that vLLM shows while it chooses


class TilebookExperts(FusedMoEExpertsModular):
    """It takes the weights as they are loaded and keeps nothing of them, so they may be reloaded or moved."""

    def __new__(cls, moe_config: Any, quant_config: Any, **options: Any) -> Any:
        """A model may change a layer after the choice. vLLM's Triton experts take the same weights."""
        if fault := _loaded_fault(moe_config, quant_config):
            setattr(moe_config, _NOTE, fault)
            return TritonExperts(moe_config, quant_config, **options)
        return super().__new__(cls)

    @staticmethod
    def activation_format() -> Any:
        return FusedMoEActivationFormat.Standard

    @property
    def expects_unquantized_inputs(self) -> bool:
        return True

    @staticmethod
    def _unasked(*_: object) -> bool:
        """`_choice_fault` decides for us, and so vLLM never asks these."""
        return False

    _supports_current_device = _supports_no_act_and_mul = _supports_quant_scheme = _unasked
    _supports_activation = _supports_parallel_config = _unasked

    def finalize_weight_and_reduce_impl(self) -> Any:
        return TopKWeightAndReduceNoOP()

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
    """vLLM takes outside back ends only from a platform's class, and would offer those to its other formats too."""
    theirs = Fp8MoEKernelOracle.select_oot_backend

    def select(oracle: Any) -> Any:
        chosen = theirs(oracle)
        fault = "its platform has a back end" if chosen else _choice_fault(oracle)
        setattr(oracle.moe_config, _NOTE, fault)
        return chosen if fault else (Fp8MoeBackend.OOT, TilebookExperts)

    Fp8MoEKernelOracle.select_oot_backend = select


def layer_fault(layer: Any) -> str | None:
    kernel = getattr(getattr(layer, "quant_method", None), "moe_kernel", None)
    if kernel is not None and isinstance(kernel.fused_experts, TilebookExperts):
        return None
    return getattr(getattr(layer, "moe_config", None), _NOTE, None) or "its experts have no fp8 kernel"


def loaded_form(layer: Any) -> Experts:
    groups, hidden, width = layer.w2_weight.shape
    top_k = layer.top_k + layer.expert_map_manager.num_fused_shared_experts
    return Experts(width, hidden, groups, top_k, layer.global_num_experts)


def extra_builds(layer: Any) -> list[Build]:
    experts = layer.quant_method.moe_kernel.fused_experts
    scales = read_scales(experts.w1_scale, experts.w2_scale, *layer.w2_weight.shape)
    return [PerChannelBuild(block_m) for block_m in BLOCK_MS if scales.per_channel]


def _choice_fault(oracle: Any) -> str | None:
    config, weights = oracle.moe_config, oracle.weight_key
    if type(config) is not FusedMoEConfig:
        return f"the model runs its experts in a way of its own ({type(config).__name__})"
    if config.moe_backend != "auto":
        return f"--moe-backend is {config.moe_backend}"
    if envs.is_set("VLLM_MOE_USE_DEEP_GEMM") and envs.VLLM_MOE_USE_DEEP_GEMM:
        return "VLLM_MOE_USE_DEEP_GEMM is set"
    if config.is_lora_enabled:
        return "LoRA is on"
    in_blocks = oracle.activation_key == kFp8Dynamic128Sym and weights and weights.dtype == torch.float8_e4m3fn
    changed = any(each is not None for each in (config.swiglu_limit, config.swiglu_alpha, config.swiglu_beta))
    form = Experts(
        *(config.intermediate_size_per_partition, config.hidden_dim, config.num_local_experts),
        *(config.experts_per_token, config.num_experts),
        block=weights.scale.group_shape if in_blocks else None,
        dtype=dtype_name(config.in_dtype),
        activation=config.activation.value + " with a clamp or an offset" * changed,
        biased=config.has_bias,
        rowwise=weights in WEIGHT_KEYS and oracle.activation_key is not None,
    )
    return gpu_fault() or form.fault() or _exchange_fault(config.moe_parallel_config)


def _exchange_fault(parallel: Any) -> str | None:
    """We take bf16 tokens in their own order. Under expert parallelism, so does vLLM's default on Hopper."""
    if parallel.use_passthrough_all2all or (parallel.use_all2all_kernels and not parallel.use_ag_rs_all2all_kernels):
        return f"its all-to-all back end is {parallel.all2all_backend}"
    if parallel.dp_size > 1 and not parallel.use_ep:
        return "without expert parallelism, vLLM gathers its data-parallel tokens in fp8"
    return None


def _loaded_fault(moe_config: Any, quant_config: Any) -> str | None:
    if ApplyMoEActivationConfig.from_configs(moe_config, quant_config) != ApplyMoEActivationConfig():
        return "its activation has a clamp or an offset"
    if quant_config.w1_bias is not None or quant_config.w2_bias is not None:
        return "its experts have biases"
    if any(scales.dtype != torch.float32 for scales in (quant_config.w1_scale, quant_config.w2_scale)):
        return "its experts' scales are not fp32"
    sizes = len(quant_config.w2_scale), moe_config.hidden_dim, moe_config.intermediate_size_per_partition
    return scales_fault(quant_config.w1_scale, quant_config.w2_scale, *sizes)
