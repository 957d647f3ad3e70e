"""The record and space of RoPE with the cache write. A key's m counts tokens, and its n is the size of a head."""

from tilebook.kernels import revisions
from tilebook.kernels.attention.rope_config import MAX_HEAD, Rope, RopeConfig, rope_build
from tilebook.kernels.errors import InputError
from tilebook.kernels.gpus import Gpu, gpu_named
from tilebook.kernels.runtime.triton_build import TritonBuild
from tilebook.tuner.books import grids
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.books.variants import VariantField, variant_of
from tilebook.tuner.ops.invariance import INVARIANT, OneConfig
from tilebook.tuner.ops.record import Op, Space, Work
from tilebook.tuner.ops.rows.divisions import has_few_rows

ROPE = "rope"

_HEADS = VariantField(1, 4096)
_FLAGS = {name: VariantField(0, 1, int(default)) for name, default in Rope._field_defaults.items()}
# Few tokens finish soonest when they are spread thinly, and many when each thread has several loads in flight.
_FOR_FEW = RopeConfig(4, 1), RopeConfig(2, 1), RopeConfig(1, 1)
_FOR_MANY = RopeConfig(4, 1), RopeConfig(2, 1), RopeConfig(2, 2)


def rope_variant(rope: Rope) -> str:
    return variant_of(**{name: int(value) for name, value in rope._asdict().items() if name != "head"})


def rope_of(problem: Problem) -> Rope:
    given = problem.variant_values
    flags = {name: bool(given[name]) for name in _FLAGS}
    return Rope(problem.n, given["q_heads"], given["kv_heads"], given["rotary"], **flags)


class RopeSpace(Space[RopeConfig]):
    config_type = RopeConfig

    @property
    def revision(self) -> str:
        return revisions.ROPE

    def runs_on(self, gpu: Gpu) -> bool:
        return gpu.has_fp8

    def fault(self, config: RopeConfig, problem: Problem) -> str | None:
        return config.unsupported_reason()

    def baseline(self, problem: Problem) -> RopeConfig:
        return RopeConfig()

    def build(self, config: RopeConfig, problem: Problem) -> TritonBuild:
        return rope_build(rope_of(problem), config, gpu_named(problem.gpu))

    def ranked(self, problem: Problem, count: int) -> list[RopeConfig]:
        rope = rope_of(problem)
        few = has_few_rows(problem._replace(n=(rope.q_heads + rope.kv_heads) * rope.head))
        return list((_FOR_FEW if few else _FOR_MANY)[:count])


class InvariantRopeSpace(OneConfig[RopeConfig], RopeSpace):
    pass


def _check(problem: Problem) -> None:
    if reason := rope_of(problem).unsupported_reason():
        raise InputError("n", reason)


def _work(problem: Problem) -> Work:
    """It reads q, k and v, and writes q, k and their entries in the cache."""
    rope = rope_of(problem)
    per_element = rope.q_heads * (4 - rope.fp8_query) + rope.kv_heads * (10 - 2 * rope.fp8_cache)
    return Work(flops=0, bytes=problem.m * (rope.head * per_element + 2 * rope.rotary))


OP = Op(
    name=ROPE,
    dtypes=("bf16",),
    grid=grids.OCTAVES,
    spaces={"triton": RopeSpace(), INVARIANT: InvariantRopeSpace()},
    check=_check,
    work=_work,
    workload="tilebook.tuner.ops.attention.rope_workload:RopeWorkload",
    variant={"q_heads": _HEADS, "kv_heads": _HEADS, "rotary": VariantField(2, MAX_HEAD, 128), **_FLAGS},
    loaded_with=ROPE,
)
