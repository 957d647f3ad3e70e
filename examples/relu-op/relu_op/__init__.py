"""A ReLU of contiguous matrices, whose variant `cap=6` makes it a ReLU6.

This is its record. Every command loads it, so it imports neither torch nor Triton, and only names what does.
"""

from dataclasses import dataclass

from tilebook import InputError
from tilebook.ops import Config, Op, Space, TritonBuild, VariantField, Work, gpu_named, revision_of

BLOCKS = 1024, 2048, 4096
WARPS = 4, 8


@dataclass(frozen=True)
class ReluConfig(Config):
    block: int = BLOCKS[0]
    warps: int = WARPS[0]


def relu_build(config, dtype, arch):
    """`:16` promises a multiple of 16, which lets the compiler load whole vectors."""
    types = f"*{dtype}:16", f"*{dtype}:16", "i64:16", "i32"
    return TritonBuild("relu_op.kernel:relu", types, (("BLOCK", config.block),), arch, config.warps)


class ReluSpace(Space[ReluConfig]):
    config_type = ReluConfig
    revision = revision_of([relu_build(ReluConfig(), "bf16", 90)])

    def runs_on(self, gpu):
        return gpu.arch >= 80

    def fault(self, config, problem):
        """Configs also arrive in book files, so this refuses every value that the kernel cannot take."""
        if config.block not in BLOCKS or config.warps not in WARPS:
            return f"block must be one of {BLOCKS}, and warps one of {WARPS}"
        return None

    def ranked(self, problem, count):
        return [ReluConfig(block, warps) for block in BLOCKS for warps in WARPS][:count]

    def baseline(self, problem):
        return ReluConfig()

    def build(self, config, problem):
        return relu_build(config, problem.dtype, gpu_named(problem.gpu).arch)


def check(problem):
    if problem.n % 16:
        raise InputError("n", f"must be a multiple of 16, not {problem.n}")


RELU = Op(
    name="relu",
    dtypes=("bf16", "fp16"),
    grid=tuple(1 << shift for shift in range(14)),
    spaces={"triton": ReluSpace()},
    check=check,
    work=lambda problem: Work(flops=0, bytes=4 * problem.m * problem.n),
    workload="relu_op.workload:ReluWorkload",
    variant={"cap": VariantField(0, 1024, default=0)},  # 0 is no cap
)
