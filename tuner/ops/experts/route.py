"""The record and the space of routing: m tokens each choose among n experts, in the expert layer's first kernel."""

from tilebook.kernels import revisions
from tilebook.kernels.errors import InputError
from tilebook.kernels.experts.hopper.build import PrepareBuild, routing_build
from tilebook.kernels.experts.routing import RouteConfig, Rule
from tilebook.kernels.gpus import Gpu
from tilebook.tuner.books import grids
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.books.variants import VariantField, variant_of
from tilebook.tuner.ops.record import Op, Space, Work

ROUTE = "route"

_LOAD_OF_ONE_SM = 64  # tokens times the experts in a lane: up to here, one SM is done sooner than a second launch


def route_variant(rule: Rule) -> str:
    """Normalising and scaling take no time that could be measured."""
    return variant_of(top_k=rule.top_k, sigmoid=int(rule.sigmoid), groups=rule.groups, top_groups=rule.top_groups)


def rule_of(problem: Problem) -> Rule:
    values = problem.variant_values
    return Rule(values["top_k"], bool(values["sigmoid"]), values["groups"], values["top_groups"])


class RouteSpace(Space[RouteConfig]):
    config_type = RouteConfig

    @property
    def revision(self) -> str:
        return revisions.ROUTING

    def runs_on(self, gpu: Gpu) -> bool:
        return gpu.is_hopper

    def fault(self, config: RouteConfig, problem: Problem) -> str | None:
        return None

    def ranked(self, problem: Problem, count: int) -> list[RouteConfig]:
        load = problem.m * rule_of(problem).per_lane(problem.n)
        apart = load > _LOAD_OF_ONE_SM
        return [RouteConfig(apart), RouteConfig(not apart)][: count if load <= 4 * _LOAD_OF_ONE_SM else 1]

    def baseline(self, problem: Problem) -> RouteConfig:
        return self.predict(problem)

    def build(self, config: RouteConfig, problem: Problem) -> PrepareBuild:
        return routing_build(rule_of(problem), problem.n)

    def companions(self, config: RouteConfig, problem: Problem) -> list[PrepareBuild]:
        return [PrepareBuild()]

    def fallbacks(self, problem: Problem) -> list[RouteConfig]:
        return [RouteConfig(own_launch=True), RouteConfig(own_launch=False)]

    def expects_loss(self, problem: Problem) -> bool:
        """Ours saves a launch, but has one warp for a token, which takes longer for more experts and for groups."""
        plain = problem.n <= 128 and problem.variant_values["groups"] == 1
        return problem.m > (32 if plain else 8)


def _check(problem: Problem) -> None:
    if reason := rule_of(problem).unsupported_reason(problem.n):
        raise InputError("variant", reason)


OP = Op(
    name=ROUTE,
    dtypes=("bf16",),
    grid=grids.EXPERT_TOKENS,
    spaces={"full": RouteSpace()},
    check=_check,
    work=lambda problem: Work(flops=0, bytes=problem.m * (2 * problem.n + 8 * problem.variant_values["top_k"])),
    workload="tilebook.tuner.ops.experts.route_workload:RouteWorkload",
    variant={
        "top_k": VariantField(1, 32),
        "sigmoid": VariantField(0, 1, default=0),
        "groups": VariantField(1, 32, default=1),
        "top_groups": VariantField(1, 32, default=1),
    },
    loaded_with=ROUTE,
    alternative="vllm",
)
