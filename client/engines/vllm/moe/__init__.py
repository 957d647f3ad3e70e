"""Puts vLLM's layers of experts on our kernels, and for small batches their routing too.

`experts` is a back end of vLLM's modular MoE kernel. `routing` stands in for the whole of a runner's step. They import
vLLM, and each is loaded only once its hooks have been checked, so a hook that has changed costs only that part.
"""

import functools
from typing import TYPE_CHECKING, Any

from tilebook.client.engines import plugin
from tilebook.kernels.runtime.cubins import Build
from tilebook.tuner.ops import invariance
from tilebook.tuner.ops.eligibility import Family

if TYPE_CHECKING:
    from tilebook.client.engines.vllm.moe.routing import FusedRouter

_MOE = "vllm.model_executor.layers.fused_moe"
_MODULAR = f"{_MOE}.modular_kernel:FusedMoEExpertsModular"
_EXPERTS_HOOKS = {
    "vllm.envs:is_set": "name",
    f"{_MOE}.activation:ApplyMoEActivationConfig.from_configs": "moe_config quant_config",
    f"{_MOE}.config:FusedMoEParallelConfig.use_ag_rs_all2all_kernels": None,
    f"{_MOE}.config:FusedMoEParallelConfig.use_passthrough_all2all": None,
    f"{_MOE}.experts.triton_moe:TritonExperts": None,
    f"{_MOE}.modular_kernel:FusedMoEActivationFormat.Standard": None,
    f"{_MOE}.oracle.fp8:Fp8MoEKernelOracle.select_oot_backend": "self",
    f"{_MOE}.oracle.fp8:Fp8MoeBackend.OOT": None,
    f"{_MOE}.topk_weight_and_reduce:TopKWeightAndReduceNoOP": None,
    f"{_MODULAR}.expects_unquantized_inputs": None,
    f"{_MODULAR}.workspace_shapes": (
        "self M N K topk global_num_experts local_num_experts expert_tokens_meta activation"
    ),
    f"{_MODULAR}.apply": (
        "self output hidden_states w1 w2 topk_weights topk_ids activation global_num_experts expert_map a1q_scale "
        "a2_scale workspace13 workspace2 expert_tokens_meta apply_router_weight_on_input"
    ),
    "vllm.model_executor.layers.quantization.utils.quant_utils:kFp8Dynamic128Sym": None,
}
_RUNNER, _SHARED = f"{_MOE}.runner.moe_runner:MoERunner", f"{_MOE}.runner.shared_experts:SharedExperts"
# A router with a new parameter may follow a new rule.
_ROUTING_HOOKS = {
    f"{_MOE}.prepare_finalize.no_dp_ep:MoEPrepareAndFinalizeNoDPEPModular": None,
    f"{_MOE}.routed_experts:RoutedExperts.forward_modular": (
        "self x topk_weights topk_ids shared_experts shared_experts_input"
    ),
    f"{_MOE}.router.base_router:get_moe_padding_mask": "num_tokens",
    f"{_MOE}.router.gate_linear:GateLinear": None,
    f"{_MOE}.router.fused_topk_router:FusedTopKRouter.__init__": (
        "self top_k global_num_experts scoring_func renormalize eplb_state"
    ),
    f"{_MOE}.router.fused_topk_bias_router:FusedTopKBiasRouter.__init__": (
        "self top_k global_num_experts e_score_correction_bias renormalize routed_scaling_factor eplb_state "
        "scoring_func hash_indices_table num_fused_shared_experts shared_expert_weight bias_vl image_sentinel_lo"
    ),
    f"{_MOE}.router.grouped_topk_router:GroupedTopKRouter.__init__": (
        "self top_k global_num_experts num_expert_group topk_group renormalize scoring_func routed_scaling_factor "
        "e_score_correction_bias num_fused_shared_experts eplb_state skip_padding"
    ),
    f"{_RUNNER}._forward_impl": "self hidden_states router_logits shared_experts_input input_ids",
    f"{_RUNNER}._apply_quant_method": (
        "self hidden_states router_logits shared_experts_input input_ids shared_experts_overlapping hidden_states_scale"
    ),
    f"{_SHARED}.forward": "self shared_experts_input order",
    f"{_SHARED}.maybe_forward_async": "self shared_experts_input",
    f"{_SHARED}.wait": "self",
    f"{_SHARED}Order.NO_OVERLAP": None,
}


@functools.cache
def _fault() -> str | None:
    return plugin.skip_fault("experts") or plugin.moved_hook(_EXPERTS_HOOKS)


def install() -> None:
    if not _fault():
        from tilebook.client.engines.vllm.moe import experts

        experts.install()


def experts_fault(layer: Any) -> str | None:
    """Why a loaded layer that holds experts' weights is not on our kernels, or None."""
    if fault := _fault():
        return fault
    from tilebook.client.engines.vllm.moe import experts

    return experts.layer_fault(layer)


def families(layer: Any) -> list[Family]:
    """Of a layer without a fault."""
    from tilebook.client.engines.vllm.moe import experts

    return experts.loaded_form(layer).families()


def builds(layer: Any) -> list[Build]:
    """Those of a layer without a fault that its keys do not bring along."""
    from tilebook.client.engines.vllm.moe import experts

    return experts.extra_builds(layer)


def router_of(runner: Any) -> "FusedRouter | str":
    """For a runner whose experts are ours: its router on our kernels, or why there is none."""
    if fault := plugin.skip_fault("routing") or plugin.moved_hook(_ROUTING_HOOKS):
        return fault
    if invariance.is_on():
        return "vLLM routes, since ours takes only small batches, and bits must not depend on the batch"
    from tilebook.client.engines.vllm.moe import routing

    return routing.router_of(runner)
