"""Routing with the placing of its slots, which shares a launch with it. vLLM's top-k has that launch behind it."""

import functools
from collections.abc import Callable

import torch
from torch import Tensor

from tilebook.kernels.experts.hopper import prepare
from tilebook.kernels.experts.hopper.config import SHORT, HopperExpertsConfig
from tilebook.kernels.experts.hopper.scratch import lay_out
from tilebook.kernels.experts.operands import Router, check_operands
from tilebook.kernels.experts.reference import route_reference
from tilebook.kernels.experts.routing import RouteConfig
from tilebook.kernels.sizes import SCALE_BLOCK
from tilebook.kernels.tensors import stream_getter
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.measure.workload import Workload, mismatch
from tilebook.tuner.ops import vllm_kernels
from tilebook.tuner.ops.experts.layers import random_layer
from tilebook.tuner.ops.experts.route import rule_of

_LAYER_CONFIG = HopperExpertsConfig(SHORT)
_TOLERANCE = 1e-3  # of a weight, whose exponential and division are the fast ones


class RouteWorkload(Workload):
    """The layer is the smallest there is, and only its first kernel runs. As in a server, the logits are in L2."""

    def __init__(self, problem: Problem, calls: int, device: str = "cuda") -> None:
        super().__init__(problem, calls)
        self._rule = rule = rule_of(problem)
        # A token's logits are distinct and exact in bf16, so that rounding cannot change its choice.
        steps = torch.rand(problem.m, problem.n, device=device).argsort(1)
        self._logits = torch.exp2(steps // 128 - (problem.n - 1) // 128).mul_(1 + steps % 128 / 128).bfloat16()
        self._bias = torch.zeros(problem.n, device=device) if rule.sigmoid else None
        x = torch.randn(problem.m, SCALE_BLOCK, dtype=torch.bfloat16, device=device)
        ids, weights = (x.new_zeros(problem.m, rule.top_k, dtype=each) for each in (torch.int32, torch.float32))
        self._operands = check_operands(x, ids, weights, *random_layer(problem.n, SCALE_BLOCK, SCALE_BLOCK, device))
        self._scratch = lay_out(_LAYER_CONFIG, self._operands.sizes)
        self._memory = torch.empty(self._scratch.bytes, dtype=torch.uint8, device=device)

    def run(self, config: RouteConfig, call: int) -> None:
        self.bind(config)(call)

    def bind(self, config: RouteConfig) -> Callable[[int], None]:
        first_kernel = self._first_kernel(Router(self._rule, self._logits, self._bias, config=config))
        return lambda _: first_kernel(self._operands.expert_ids)

    def fault(self, config: RouteConfig) -> str | None:
        ids, weights = self._operands.expert_ids.fill_(-1), self._operands.expert_weights.fill_(torch.nan)
        self.run(config, 0)
        right_ids, right_weights = route_reference(self._rule, self._logits, self._bias)
        # Groups may tie to within rounding, and then either choice is right.
        same = (ids == right_ids).all(1)
        if (wrong := int((~same).sum())) > len(ids) // 100 * (self._rule.groups > 1):
            return f"{wrong:,} of {len(ids):,} tokens got other experts than from the fp32 reference"
        return mismatch(weights[same], right_weights[same], _TOLERANCE * right_weights[same])

    def alternative(self) -> Callable[[int], object] | None:
        """None for softmax among groups too, which vLLM leaves to torch.compile."""
        ops, rule, ids = vllm_kernels.module(), self._rule, self._operands.expert_ids
        if ops is None or (rule.groups > 1 and not rule.sigmoid):
            return None
        place = self._first_kernel(None)
        if rule.groups > 1:
            options = rule.groups, rule.top_groups, rule.top_k, rule.normalize, rule.scale, self._bias
            return lambda _: place(ops.grouped_topk(self._logits, *options, scoring_func=1)[1])
        outputs = self._operands.expert_weights, ids, torch.empty_like(ids)
        top_k = functools.partial(ops.topk_sigmoid if rule.sigmoid else ops.topk_softmax, *outputs, self._logits)
        return lambda _: (top_k(rule.normalize, self._bias), place(ids))

    def _first_kernel(self, router: Router | None) -> Callable[[Tensor], None]:
        operands = self._operands
        sends, stream = prepare.bind(_LAYER_CONFIG, operands, self._scratch, router), stream_getter(operands.x.device)

        def launch(ids: Tensor) -> None:
            tensors = self._memory, operands.x, operands.gate_up, None, ids, operands.expert_weights, self._logits
            for send in sends:
                send(stream(), *(0 if each is None else each.data_ptr() for each in (*tensors, self._bias, None)))

        return launch
