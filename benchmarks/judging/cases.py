"""The problems that a book is judged on. The cost model is fitted to none of their weight shapes."""

import math
import random
from typing import NamedTuple

from tilebook.tuner.books.grids import TOKENS
from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.books.resolve import Source


class _Layer(NamedTuple):
    model: str
    name: str
    n: int
    k: int
    groups: int
    rows: tuple[int, ...]


class Case(NamedTuple):
    model: str
    layer: str
    problem: Problem
    source: Source
    """Of the answer that a finished book gives."""


DEEPSEEK, QWEN = "DeepSeek-V3 tp 8", "Qwen3-235B tp 4"

# Each dense layer has an m from each quarter of the grid, by ratio. The longest go to small weights, to save time.
# DeepSeek-V3's kv_b_proj and Qwen3's experts.w13 are left out, since the cost model's sweep has their shapes.
_LAYERS = [
    _Layer(DEEPSEEK, "fused_qkv_a_proj", 2112, 7168, 1, (1, 48, 256, 1280)),
    _Layer(DEEPSEEK, "q_b_proj", 3072, 1536, 1, (8, 96, 160, 4096)),
    _Layer(DEEPSEEK, "o_proj", 7168, 2048, 1, (4, 32, 448, 1536)),
    _Layer(DEEPSEEK, "mlp.gate_up_proj", 4608, 7168, 1, (2, 64, 192, 3072)),
    _Layer(DEEPSEEK, "mlp.down_proj", 7168, 2304, 1, (12, 80, 320, 1024)),
    _Layer(DEEPSEEK, "shared_experts.gate_up_proj", 512, 7168, 1, (4, 24, 640, 8192)),
    _Layer(DEEPSEEK, "shared_experts.down_proj", 7168, 256, 1, (1, 40, 384, 6144)),
    _Layer(QWEN, "qkv_proj", 2304, 4096, 1, (8, 56, 128, 2048)),
    _Layer(QWEN, "o_proj", 4096, 2048, 1, (2, 16, 512, 896)),
    _Layer(DEEPSEEK, "experts.w13", 512, 7168, 256, (1, 16)),
    _Layer(DEEPSEEK, "experts.w2", 7168, 256, 256, (8,)),
    _Layer(QWEN, "experts.w2", 4096, 384, 128, (3,)),
]
OFF_GRID, SEED = 20, 0


def cases() -> list[Case]:
    """Those of one layer are together, so that its weights are made once."""
    dense = [layer for layer in _LAYERS if layer.groups == 1]
    drawn = [(dense[at % len(dense)], m) for at, m in enumerate(_off_grid_rows())]
    found = []
    for layer in _LAYERS:
        rows: dict[int, Source] = dict.fromkeys(layer.rows, "measured")
        rows |= {m: "nearest" for other, m in drawn if other is layer}
        for m in sorted(rows):
            problem = make_problem(m, layer.n, layer.k, layer.groups, space="full", timing="chained")
            found.append(Case(layer.model, layer.name, problem, rows[m]))
    return found


def _off_grid_rows() -> list[int]:
    """Log-uniform over the grid's range."""
    generator = random.Random(SEED)
    rows: list[int] = []
    while len(rows) < OFF_GRID:
        m = round(math.exp(generator.random() * math.log(TOKENS[-1])))
        if m not in TOKENS and m not in rows:
            rows.append(m)
    return rows
