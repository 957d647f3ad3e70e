"""The shapes that are raced."""

from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.books.problem import Problem

SUITE_MODES = {"dense": ["layer", "ordinary", "plain"], "grouped": ["layer"], "triton": ["plain"]}

# Layers of DeepSeek-V3 and Qwen3.
DENSE_WEIGHTS = [(2112, 7168), (24576, 1536), (32768, 512), (7168, 16384), (4096, 7168), (7168, 2048)]
DENSE_WEIGHTS += [(3072, 1536), (2304, 7168), (7168, 2304), (4608, 4096)]
DENSE_ROWS = [1, 16, 64, 128, 256, 512, 1024, 4096]
EXPERT_WEIGHTS = [(4096, 7168), (7168, 2048)]
CONTIGUOUS = [(4, 8192), (8, 4096), (32, 256)]  # groups, and the mean of their rows
MASKED = [(1, 1024), (2, 512), (4, 256), (8, 64), (32, 16)]
MEAN_PADDING = 64  # rows that a contiguous group takes beyond its own


def problems_of(suite: str, num_sms: int | None) -> list[Problem]:
    if suite != "grouped":
        space = "triton" if suite == "triton" else "full"
        return [make_problem(m, n, k, space=space, num_sms=num_sms) for n, k in DENSE_WEIGHTS for m in DENSE_ROWS]
    cases = [("gemm_contiguous", groups, groups * (rows + MEAN_PADDING)) for groups, rows in CONTIGUOUS]
    cases += [("gemm_masked", groups, rows) for groups, rows in MASKED]
    return [make_problem(m, n, k, groups, op=op, num_sms=num_sms) for n, k in EXPERT_WEIGHTS for op, groups, m in cases]
