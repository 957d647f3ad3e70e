"""What one GPU's experts can expect of a batch, if every expert is as likely as any other."""

from typing import NamedTuple

from tilebook.kernels.formats import INT4_GROUPS, WeightFormat
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.ops.formats import WEIGHT_FORMATS


class Load(NamedTuple):
    slots: float
    """The tokens' choices that fall on this GPU."""
    experts: float
    """How many have rows."""

    @property
    def rows(self) -> float:
        """Of each of those."""
        return self.slots / self.experts


def expected_load(problem: Problem) -> Load:
    share = problem.variant_values["top_k"] / problem.variant_values["total"]
    return Load(problem.m * share * problem.groups, problem.groups * (1 - (1 - min(share, 1)) ** problem.m))


def format_in(problem: Problem) -> WeightFormat:
    format = WEIGHT_FORMATS[problem.op]
    return INT4_GROUPS[problem.variant_values["group"]] if format in INT4_GROUPS.values() else format


def is_gated(problem: Problem) -> bool:
    return bool(problem.variant_values.get("gated", True))
