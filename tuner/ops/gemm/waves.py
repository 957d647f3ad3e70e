"""The wave rule: the classic heuristic of early DeepGEMM and rtp-llm. It seeds every search, and gains are over it."""

from typing import Any

from tilebook.kernels.errors import InputError
from tilebook.kernels.gemm.hopper.config import HopperConfig
from tilebook.kernels.gemm.kinds import Kind
from tilebook.kernels.gpus import gpu_named
from tilebook.kernels.sizes import SCALE_BLOCK, ceil_div, round_up
from tilebook.tuner.books.problem import Problem

BLOCK_NS = range(16, 129, 8)


def stage_counts(block_n: int) -> range:
    """Deepest first."""
    return range(6 if SCALE_BLOCK % block_n else 8, 3, -1)


def classic_smem_bytes(config: HopperConfig, k: int) -> int:
    """What a kernel of that family needs. It keeps all of a tile's weight scales in shared memory."""
    block_m, block_n = config.block_m, config.block_n
    weight_scales = 4 * ceil_div(k, SCALE_BLOCK) * (2 if SCALE_BLOCK % block_n else 1)
    stage = SCALE_BLOCK * (block_m + block_n) + 4 * block_m + 16
    return 2 * block_m * block_n + config.stages * stage + round_up(weight_scales, 8)


def can_multicast(kind: Kind, problem: Problem, block_n: int) -> bool:
    return _groups(kind, problem) == 1 and problem.n % (2 * block_n) == 0 and problem.num_sms % 2 == 0


def wave_config(kind: Kind, problem: Problem) -> HopperConfig:
    block_m = 64 if problem.m <= 64 and kind is not Kind.CONTIGUOUS else 128
    tiles_m = ceil_div(problem.m, block_m) * _groups(kind, problem)

    def fewest_and_fullest_waves(block_n: int) -> tuple[int, int]:
        tiles = tiles_m * ceil_div(problem.n, block_n)
        return ceil_div(tiles, problem.num_sms), -tiles % problem.num_sms

    block_n = min(BLOCK_NS, key=fewest_and_fullest_waves)
    operand = "a" if problem.m >= 1024 and can_multicast(kind, problem, block_n) else "none"
    gpu = gpu_named(problem.gpu)
    for stages in stage_counts(block_n):
        config = HopperConfig(block_m, block_n, stages, operand)
        if classic_smem_bytes(config, problem.k) <= gpu.smem_bytes:
            return config
    raise InputError("policy", f"the wave rule's {block_m}x{block_n} tile does not fit the shared memory of {gpu.name}")


def classic_fields(config: HopperConfig, k: int) -> dict[str, Any]:
    return {
        "block_m": config.block_m,
        "block_n": config.block_n,
        "stages": config.stages,
        "multicast": config.multicast,
        "multicast_operand": config.multicast_operand,
        "smem_bytes": classic_smem_bytes(config, k),
    }


def _groups(kind: Kind, problem: Problem) -> int:
    return problem.groups if kind is Kind.MASKED else 1
