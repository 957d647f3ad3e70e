"""Runs the router and our expert layer without vLLM's modular kernel between them, which costs the host more than both.

Where the book finds it faster than vLLM's top-k, the layer's first kernel also routes.
"""

import operator
from typing import Any

import torch
from torch import Tensor

from tilebook.client.engines.vllm import status
from tilebook.client.engines.vllm.api import (
    EXPERT_LAYERS,
    GroupedTopKRouter,
    LocalDispatch,
    MoERunner,
    SharedExpertsOrder,
    TopKBiasRouter,
    TopKRouter,
    class_of,
    get_moe_padding_mask,
)
from tilebook.client.engines.vllm.experts import TilebookExperts, is_ours
from tilebook.client.ops.experts import mapped_experts
from tilebook.client.ops.routed import routed_experts
from tilebook.client.runtime import picker
from tilebook.kernels.experts.routing import Rule
from tilebook.kernels.experts.weights import Weights
from tilebook.tuner.ops import invariance
from tilebook.tuner.ops.eligibility import routing_op_shape

_LOGITS = torch.bfloat16, torch.float32
# What our choice of kernels and of the rule rests on.
_decided_on = operator.attrgetter(
    *("router", "routed_experts", "shared_expert_gate"),
    *("router.top_k", "router.scoring_func", "router.renormalize", "router.eplb_state"),
)


class FusedRouter:
    """Stands in for one runner's `_forward_impl`, which vLLM calls inside an op of its own, compiled or not."""

    def __init__(self, name: str, runner: Any, rule: Rule) -> None:
        self._name, self._runner, self._theirs, self._rule = name, runner, runner._forward_impl, rule
        self._seen = _decided_on(runner)
        _is_observed(runner.router)  # so that a missing attribute shows at the start
        self._total = runner.router.global_num_experts
        self.op_shape = routing_op_shape(rule, self._total)

    def attach(self) -> None:
        self._runner._forward_impl = self._forward

    def _forward(
        self,
        hidden_states: Tensor,
        router_logits: Tensor,
        shared_experts_input: Tensor | None,
        input_ids: Tensor | None = None,
    ) -> Any:
        if not self._takes(hidden_states):
            return self._theirs(hidden_states, router_logits, shared_experts_input, input_ids)
        shared = self._runner.shared_experts
        if shared is None:
            return self._experts(hidden_states, router_logits)
        on_its_stream = shared.maybe_forward_async(shared_experts_input)
        shared(shared_experts_input, SharedExpertsOrder.NO_OVERLAP)  # which does nothing in any other order
        out = self._experts(hidden_states, router_logits)
        if on_its_stream:
            shared.wait()
        return shared.output, out

    def _takes(self, x: Tensor) -> bool:
        """What is asked here can change after loading: vLLM binds the capture of routed experts later, for one."""
        runner, router = self._runner, self._runner.router
        if _decided_on(runner) != self._seen:
            runner._forward_impl = self._theirs
            status.leave("routing", self._name, "vLLM routes, since the layer was changed after loading")
            return False
        layer = runner.routed_experts
        kernel = layer.quant_method.moe_kernel
        return (
            len(x) > 0
            and not _is_observed(router)
            and is_ours(kernel.fused_experts)
            and type(kernel.prepare_finalize) is LocalDispatch
            and not kernel.fused_experts.prefers_triton(_weights_of(layer), len(x), router.top_k)
        )

    def _experts(self, x: Tensor, logits: Tensor) -> Tensor:
        gate, router, layer = self._runner.gate, self._runner.router, self._runner.routed_experts
        if gate is not None:
            logits = gate(x)[0]
        x, weights = x.contiguous(), _weights_of(layer)
        layer.quant_method.moe_kernel.fused_experts.reserve(x, weights, router.top_k)
        fits = logits.dtype in _LOGITS and logits.shape[1] == self._total
        if not fits or picker.prefers_alternative(self.op_shape, len(x), x.device):
            shares, ids = router.select_experts(hidden_states=x, router_logits=logits)
            total = max(layer.global_num_experts, len(weights.down))
            return mapped_experts(x, ids, shares, weights, layer.expert_map, total=total)
        return routed_experts(
            x,
            self._rule,
            logits.contiguous(),
            weights,
            bias=getattr(router, "e_score_correction_bias", None),
            expert_map=layer.expert_map,
            padding=get_moe_padding_mask(len(x)),
        )[0]


def router_of(name: str, runner: Any) -> FusedRouter | str:
    """For a runner whose experts are ours: its router on our kernels, or why there is none."""
    rule = _unsupported_runner_reason(runner) or _rule_of(runner.router)
    return f"vLLM routes, since {rule}" if isinstance(rule, str) else FusedRouter(name, runner, rule)


def _weights_of(layer: Any) -> Weights:
    experts: TilebookExperts = layer.quant_method.moe_kernel.fused_experts
    return experts.weights(layer.w13_weight, layer.w2_weight)


def _is_observed(router: Any) -> bool:
    return router.capture_fn is not None or router._routing_replay_out is not None


def _unsupported_runner_reason(runner: Any) -> str | None:
    if invariance.is_on():
        return "batch invariance is on, and our choice of router depends on the batch"
    layer = runner.routed_experts
    for part, is_known in (runner, type(runner) is MoERunner), (layer, class_of(layer) in EXPERT_LAYERS):
        if not is_known:
            return f"the model has a {type(part).__name__}"
    config = runner.moe_config
    if config.dp_size > 1 or config.pcp_size > 1 or config.is_sequence_parallel:
        return "tokens move between GPUs"
    if runner.router.eplb_state is not None:
        return "it balances the experts' load"
    if runner.shared_expert_gate is not None or layer.expert_map_manager.num_fused_shared_experts:
        return "the shared experts are among the routed ones"
    if layer.apply_router_weight_on_input:
        return "the router's weights scale the experts' input"
    return None


def _rule_of(router: Any) -> Rule | str:
    """A subclass may choose in any way, so it has none."""
    if type(router) not in (TopKRouter, TopKBiasRouter, GroupedTopKRouter):
        return f"its router is a {type(router).__name__}"
    if router.scoring_func not in ("softmax", "sigmoid"):
        return f"its scores are by {router.scoring_func}"
    if router.bias_vl is not None or getattr(router, "_hash_indices_table", None) is not None:
        return "its choice depends on the tokens' ids"
    total, bias = router.global_num_experts, getattr(router, "e_score_correction_bias", None)
    if bias is not None and not ((bias.dtype, bias.shape) == (torch.float32, (total,)) and bias.is_contiguous()):
        return "its bias is not one fp32 value for each expert"
    rule = Rule(
        router.top_k,
        sigmoid=router.scoring_func == "sigmoid",
        groups=getattr(router, "num_expert_group", 1),
        top_groups=getattr(router, "topk_group", 1),
        normalize=bool(router.renormalize),
        scale=float(getattr(router, "routed_scaling_factor", 1)),
    )
    if total <= rule.groups:  # vLLM then drops the groups, and without a bias the scoring function too
        return "its groups have one expert each"
    return rule.unsupported_reason(total) or rule
