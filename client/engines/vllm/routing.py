"""Routes a small batch inside our expert layer's first kernel, in place of vLLM's top-k and its router's GEMM."""

import operator
from typing import Any

import torch
from torch import Tensor

from tilebook.client.engines.vllm import status
from tilebook.client.engines.vllm.api import (
    GateLinear,
    GroupedTopKRouter,
    LocalDispatch,
    MoERunner,
    ReplicatedLinear,
    RoutedExperts,
    SharedExpertsOrder,
    TopKBiasRouter,
    TopKRouter,
    UnquantizedLinearMethod,
    get_moe_padding_mask,
)
from tilebook.client.engines.vllm.experts import is_ours
from tilebook.client.ops.routed import MAX_GATE_BYTES, routed_experts, router_builds
from tilebook.kernels.experts.hopper.build import GATE_TOKENS
from tilebook.kernels.experts.routing import Rule
from tilebook.kernels.runtime.cubins import Build
from tilebook.tuner.ops import invariance

# Measured on an H100. From logits, a plain choice among 128 experts beats vLLM's kernel up to 32 tokens, and a choice
# by groups among 256 matches it up to 8. Saving the router's GEMM as well wins wherever our kernel for that runs.
_PLAIN_EXPERTS, _PLAIN_TOKENS = 128, 32
_MOST_EXPERTS, _FEW_TOKENS = 256, 8
_LOGITS = torch.bfloat16, torch.float32
# What our choice of kernels and of the rule rests on. vLLM wraps a gate for LoRA only after the model is loaded.
_decided_on = operator.attrgetter(
    *("gate", "router", "routed_experts", "shared_expert_gate"),
    *("router.top_k", "router.scoring_func", "router.renormalize", "router.eplb_state"),
)


class FusedRouter:
    """Stands in for one runner's `_forward_impl`, which vLLM calls inside an op of its own, compiled or not."""

    def __init__(self, name: str, runner: Any, rule: Rule) -> None:
        self._name, self._runner, self._theirs, self._rule = name, runner, runner._forward_impl, rule
        self._seen = _decided_on(runner)
        _is_observed(runner.router)  # so that a missing attribute shows at the start
        self._total = runner.router.global_num_experts
        self._with_gate = _is_plain_gate(runner.gate)
        plain = rule.groups == 1 and self._total <= _PLAIN_EXPERTS
        self._most_tokens = GATE_TOKENS if self._with_gate else _PLAIN_TOKENS if plain else _FEW_TOKENS

    def builds(self) -> list[Build]:
        return router_builds(self._rule, self._total, gate=self._with_gate)

    def attach(self) -> None:
        self._runner._forward_impl = self._forward

    def _forward(
        self,
        hidden_states: Tensor,
        router_logits: Tensor,
        shared_experts_input: Tensor | None,
        input_ids: Tensor | None = None,
    ) -> Any:
        if not self._takes(hidden_states, router_logits):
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

    def _takes(self, x: Tensor, logits: Tensor) -> bool:
        """What is asked here can change after loading: vLLM binds the capture of routed experts later, for one."""
        runner, router = self._runner, self._runner.router
        if _decided_on(runner) != self._seen:
            runner._forward_impl = self._theirs
            status.leave("routing", self._name, "vLLM routes, since the layer was changed after loading, as by LoRA")
            return False
        if not 0 < len(x) <= self._most_tokens:
            return False
        kernel = runner.routed_experts.quant_method.moe_kernel
        return (
            not _is_observed(router)
            and is_ours(kernel.fused_experts)
            and type(kernel.prepare_finalize) is LocalDispatch
            and (runner.gate is not None or (logits.dtype in _LOGITS and logits.shape == (len(x), self._total)))
        )

    def _experts(self, x: Tensor, logits: Tensor) -> Tensor:
        gate, layer = self._runner.gate, self._runner.routed_experts
        is_gate = self._with_gate and _is_plain_gate(gate)
        if gate is not None:
            logits = gate.weight if is_gate else gate(x)[0]
        experts = layer.quant_method.moe_kernel.fused_experts
        return routed_experts(
            x.contiguous(),
            self._rule,
            logits.contiguous(),
            (layer.w13_weight, experts.w1_scale, layer.w2_weight, experts.w2_scale),
            bias=getattr(self._runner.router, "e_score_correction_bias", None),
            expert_map=layer.expert_map,
            padding=get_moe_padding_mask(len(x)),
            is_gate=is_gate,
            bf16_logits=getattr(gate, "out_dtype", None) != torch.float32,
        )[0]


def router_of(name: str, runner: Any) -> FusedRouter | str:
    """For a runner whose experts are ours: its router on our kernels, or why there is none."""
    rule = _unsupported_runner_reason(runner) or _rule_of(runner.router)
    return f"vLLM routes, since {rule}" if isinstance(rule, str) else FusedRouter(name, runner, rule)


def _is_observed(router: Any) -> bool:
    return router.capture_fn is not None or router._routing_replay_out is not None


def _unsupported_runner_reason(runner: Any) -> str | None:
    if invariance.is_on():
        return "ours takes only small batches, and bits must not depend on the batch"
    layer = runner.routed_experts
    for part, plain in (runner, MoERunner), (layer, RoutedExperts):
        if type(part) is not plain:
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
    if runner.gate is not None and getattr(runner.gate, "output_size", None) != layer.global_num_experts:
        return "the gate is not a linear layer with an output for each expert"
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
    if total > _MOST_EXPERTS:
        return f"ours has been timed with at most {_MOST_EXPERTS} experts"
    return rule.fault(total) or rule


def _is_plain_gate(gate: Any) -> bool:
    """Whether it is only a product with a bf16 weight that is small enough for our kernel."""
    if type(gate) not in (GateLinear, ReplicatedLinear) or type(gate.quant_method) is not UnquantizedLinearMethod:
        return False
    if gate._forward_hooks or gate._forward_pre_hooks or "forward" in vars(gate):
        return False
    fits = gate.weight.dtype == torch.bfloat16 and gate.weight.nbytes <= MAX_GATE_BYTES
    return fits and gate.bias is None and getattr(gate, "out_dtype", None) in (None, *_LOGITS)
