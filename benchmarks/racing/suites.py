"""The shapes that are raced."""

from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.ops.gemm.routing import ROUTINGS

SUITE_MODES = {
    "dense": ["layer", "ordinary", "plain"],
    "grouped": ["layer"],
    "routings": ["layer"],
    "triton": ["plain"],
    "bf16": ["layer"],
    "swiglu": ["layer"],
}

# The ops that race their own alternatives, with their weights and rows.
# Llama-3.1-8B's layers, some of DeepSeek-V3 at tp 8 and of gpt-oss, routers, and output heads.
BF16_WEIGHTS = [(6144, 4096), (4096, 4096), (28672, 4096), (4096, 14336), (3072, 1536), (7168, 2048), (5120, 2880)]
BF16_WEIGHTS += [(60, 2048), (128, 2880), (256, 7168), (128256, 4096), (201088, 2880)]
# The gate_up_proj of Qwen3-1.7B, 4B and 8B, of 32B at tp 2, and of DeepSeek-V3 at tp 8.
SWIGLU_WEIGHTS = [(12288, 2048), (19456, 2560), (24576, 4096), (25600, 5120), (4608, 7168)]
WITH_ALTERNATIVES = {
    "bf16": ("gemm_bf16", BF16_WEIGHTS, [1, 8, 32, 64, 128, 256, 512]),
    "swiglu": ("gemm_swiglu", SWIGLU_WEIGHTS, [64, 128, 256, 384, 512, 1024, 2048, 4096]),
}

# Layers of DeepSeek-V3 and Qwen3.
DENSE_WEIGHTS = [(2112, 7168), (24576, 1536), (32768, 512), (7168, 16384), (4096, 7168), (7168, 2048)]
DENSE_WEIGHTS += [(3072, 1536), (2304, 7168), (7168, 2304), (4608, 4096)]
DENSE_ROWS = [1, 16, 64, 128, 256, 512, 1024, 4096]
EXPERT_WEIGHTS = [(4096, 7168), (7168, 2048)]
CONTIGUOUS = [(4, 8192), (8, 4096), (32, 256)]  # groups, and the mean of their rows
MASKED = [(1, 1024), (2, 512), (4, 256), (8, 64), (32, 16)]
MEAN_PADDING = 64  # rows that a contiguous group takes beyond its own

# Groups, rows, n and k that `grouped` does not have. In the first two, even counts only just fill a wave.
OTHER_MASKED = [(6, 96, 4096, 6144), (3, 384, 4096, 6144), (1, 384, 3072, 4096), (2, 768, 6144, 2048)]
OTHER_MASKED += [(3, 160, 5120, 1536), (4, 96, 3072, 4096), (4, 384, 4096, 1536), (5, 256, 3072, 5120)]
OTHER_MASKED += [(7, 128, 2816, 2048), (8, 192, 4096, 4096), (10, 48, 5120, 1536), (12, 96, 6144, 2560)]
OTHER_MASKED += [(16, 24, 1536, 2048), (16, 256, 2048, 768), (24, 64, 3072, 3072), (48, 4, 4096, 1536)]
OTHER_CONTIGUOUS = [(3, 448, 4096, 6144), (6, 192, 6144, 2048), (10, 1216, 3072, 5120), (20, 64, 5120, 1536)]
OTHER_CONTIGUOUS += [(24, 320, 2048, 768), (64, 64, 1536, 2048)]


def routings_of(suite: str) -> tuple[str, ...]:
    return ROUTINGS if suite == "routings" else ("uneven",)


def problems_of(suite: str, num_sms: int | None) -> list[Problem]:
    if suite in WITH_ALTERNATIVES:
        op, weights, rows = WITH_ALTERNATIVES[suite]
        return [make_problem(m, n, k, op=op, num_sms=num_sms) for n, k in weights for m in rows]
    if suite == "routings":
        sizes = [("gemm_contiguous", g, g * (rows + MEAN_PADDING), n, k) for g, rows, n, k in OTHER_CONTIGUOUS]
        sizes += [("gemm_masked", *each) for each in OTHER_MASKED]
        return [make_problem(m, n, k, groups, op=op, num_sms=num_sms) for op, groups, m, n, k in sizes]
    if suite != "grouped":
        space = "triton" if suite == "triton" else "full"
        return [make_problem(m, n, k, space=space, num_sms=num_sms) for n, k in DENSE_WEIGHTS for m in DENSE_ROWS]
    cases = [("gemm_contiguous", groups, groups * (rows + MEAN_PADDING)) for groups, rows in CONTIGUOUS]
    cases += [("gemm_masked", groups, rows) for groups, rows in MASKED]
    return [make_problem(m, n, k, groups, op=op, num_sms=num_sms) for n, k in EXPERT_WEIGHTS for op, groups, m in cases]
