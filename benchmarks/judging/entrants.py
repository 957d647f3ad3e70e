"""The configs that a problem's sweep times."""

import functools
import json
from collections import defaultdict
from pathlib import Path

import numpy as np

from tilebook.kernels.gemm.hopper.config import HopperConfig
from tilebook.kernels.gemm.kinds import Kind
from tilebook.tuner.keys import make_problem
from tilebook.tuner.ops import space_of
from tilebook.tuner.ops.gemm import cost
from tilebook.tuner.ops.gemm.pool import wide_pool
from tilebook.tuner.problem import Problem

FAVOURITES = 300


def favourites(problem: Problem) -> list[HopperConfig]:
    """The cost model's, from a far wider pool than the search's and without its limit on each tile."""
    table = _table(problem.op, problem.num_sms)
    times_us = cost.estimate_us(table, problem, cost.fitted(problem.gpu, problem.timing))
    return [table.configs[at] for at in np.argsort(times_us, kind="stable")[:FAVOURITES]]


@functools.cache
def _table(op: str, num_sms: int) -> cost.Table:
    kind = next(kind for kind in Kind if kind.op == op)
    return cost.Table(kind, [config for config in wide_pool() if not config.fault(kind, num_sms)])


def read_extras(path: Path) -> tuple[dict[Problem, list[HopperConfig]], int]:
    """The legal configs in lines of `{"problem": fields, "config": fields}`, and the number of the others."""
    extras, illegal = defaultdict(list), 0
    for line in map(json.loads, path.read_text("utf-8").splitlines()):
        problem = make_problem(**line["problem"])
        if config := space_of(problem).legal(line["config"], problem):
            extras[problem].append(config)
        else:
            illegal += 1
    return extras, illegal
