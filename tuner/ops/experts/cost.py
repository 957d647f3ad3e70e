"""The cost model of the layers whose rows are bf16. Its constants are fitted to sweeps of nine layers on an H200."""

import math
from itertools import product

from tilebook.kernels.experts.hopper.config import BLOCK_MS, SHORT, HopperExpertsConfig, Pipeline
from tilebook.kernels.sizes import SCALE_BLOCK, ceil_div
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.ops.experts.load import expected_load, format_in, is_gated

AHEAD_KB = 768  # for each of eight experts: what DRAM delivers in the 2 us that placing takes
_SPLITS = (1, 2, 3, 4, 5, 6, 8, 11, 16)
_DOWN_SPLITS = (1, 2, 4)
_LEAST_STEPS = 2  # of a part of k

# Times are in microseconds.
_BYTES_PER_US = 4.0e6
_STEP = 0.5  # of a stage: what an SM takes to dequantize 4-bit weights, or to load those in bf16
_ROW = 0.008  # what a row adds to 128 of k
_FEW_STAGES = 0.025  # what a stage of 4-bit weights takes longer in the tallest tile's short pipeline
_JOB = 0.15
_DRAW = 1.2  # the least time from one job's weights to the next's
_GAP = 0.015  # for which DRAM stands idle between an SM's jobs
_PART_ROW = 0.33  # to add up one row of a split first GEMM, for each eight parts
_SUM_ROUND = 0.65  # for each eight rows that the last kernel adds up for a token
_TAIL = 0.4  # of a job, by which the last one ends after the others
_SPREAD = 0.42  # of the experts' rows round their mean, as a share of it


def candidates(problem: Problem) -> list[HopperExpertsConfig]:
    """Those worth weighing. The depths are the model's blind spot, so each has those that suit its format."""
    format, (up_steps, down_steps) = format_in(problem), _steps(problem)
    load = expected_load(problem)
    few = load.rows <= SHORT  # a split takes scratch memory for every slot, also for those of other GPUs' experts
    splits = [split for split in _SPLITS if split == 1 or (few and split * _LEAST_STEPS <= up_steps)]
    down_splits = [split for split in _DOWN_SPLITS if split == 1 or (few and split * _LEAST_STEPS < down_steps)]
    spans = (1, 2, 4) if down_steps <= 4 else (1,)
    # Where each SM has about one job, the first GEMM gets DRAM's favour, so that its rows are there sooner.
    hurried = load.experts * _up_blocks(problem) < problem.num_sms / 2
    depths = (8 if format.bits == 4 else 4, 1) if hurried else (4, 4) if format.bits == 4 else (2, 2)
    ahead_kb = 2 * AHEAD_KB if problem.m > 16 else AHEAD_KB  # more tokens take longer to place
    return [
        *(
            HopperExpertsConfig(SHORT, split_k, span, ahead_kb, *depths, down_split)
            for split_k, down_split, span in product(splits, down_splits, spans)
        ),
        *(
            HopperExpertsConfig(rows, 1, span, ahead_kb, 4, 4)
            for rows, span in product(BLOCK_MS[format.bits][1:], spans)
        ),
    ]


def estimate_us(config: HopperExpertsConfig, problem: Problem) -> float:
    """Without what every config pays alike."""
    format, load, (up_steps, down_steps) = format_in(problem), expected_load(problem), _steps(problem)
    pipeline, experts = Pipeline(config.block_m, format), max(load.experts, 1)
    deviation = math.sqrt(max(load.rows - 1, 0) + (_SPREAD * load.rows) ** 2)
    counts = [max(load.rows + deviation * each, 1) for each in (-1.5, -0.7, -0.2, 0.2, 0.7, 1.5, 2.2)]
    tiles = experts * sum(math.ceil(count / config.block_m) for count in counts) / len(counts)
    rows = min(experts * sum(counts) / len(counts) / tiles, config.block_m)
    multiply = _ROW * max(rows, 8) * pipeline.stage_k / SCALE_BLOCK
    step = _STEP + multiply if format.bits == 4 else max(_STEP, multiply)
    step += _FEW_STAGES * (format.bits == 4 and config.block_m == BLOCK_MS[4][-1])
    stage_bytes = 2 * SCALE_BLOCK * pipeline.stage_k * (format.weight_bytes + format.group_scale_bytes)

    def phase(pieces: int, steps: float, extra: float) -> float:
        """Each tile has so many jobs, each of so many stages."""
        job, jobs = steps * step + _JOB + extra, tiles * pieces
        reading = experts * pieces * steps * stage_bytes / _BYTES_PER_US
        waves = jobs / problem.num_sms
        busy = job if waves <= 1 else waves * max(job, _DRAW) + _TAIL * job
        # Neither hides the other wholly.
        return float((reading**4 + busy**4) ** 0.25) + _GAP * waves

    parts = _PART_ROW * rows * ceil_div(config.split_k, 8) * (config.split_k > 1)
    up = phase(_up_blocks(problem) * config.split_k, up_steps / config.split_k, parts)
    pairs = ceil_div(problem.k, 2 * SCALE_BLOCK)
    jobs = ceil_div(pairs, config.span)
    down = phase(jobs * config.down_split, down_steps / config.down_split * pairs / jobs, 0)
    return up + down + _SUM_ROUND * ceil_div(problem.variant_values["top_k"] * config.down_split, 8)


def _steps(problem: Problem) -> tuple[int, int]:
    stage_k = Pipeline(SHORT, format_in(problem)).stage_k
    return ceil_div(problem.k, stage_k), ceil_div(problem.n, stage_k)


def _up_blocks(problem: Problem) -> int:
    return ceil_div(problem.n, SCALE_BLOCK if is_gated(problem) else 2 * SCALE_BLOCK)
