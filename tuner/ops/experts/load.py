"""What one GPU's experts can expect of a batch, if every expert is as likely as any other."""

from typing import NamedTuple

from tilebook.tuner.books.problem import Problem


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
