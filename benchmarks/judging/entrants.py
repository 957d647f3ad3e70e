"""The configs that a problem's sweep times."""

import json
from collections import defaultdict
from pathlib import Path

from tilebook.kernels.gemm.hopper.config import HopperConfig
from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.ops import space_of

FAVOURITES = 300


def favourites(problem: Problem) -> list[HopperConfig]:
    return space_of(problem).widely_ranked(problem, FAVOURITES)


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
