"""The rules by which a router's logits choose experts."""

from dataclasses import dataclass
from typing import NamedTuple

from tilebook.kernels.config import Config
from tilebook.kernels.sizes import ceil_div

_LANES = 32
MAX_PER_LANE = 32


@dataclass(frozen=True)
class RouteConfig(Config):
    own_launch: bool = False
    """Whether many SMs route in a launch of their own. Else the one CTA that places the slots does."""

    def __str__(self) -> str:
        return "own launch" if self.own_launch else "with placing"


class Rule(NamedTuple):
    """Scores are the logits' softmax or sigmoid. The best `top_k` are chosen, by score plus bias if there is one."""

    top_k: int
    sigmoid: bool = False
    groups: int = 1
    top_groups: int = 1
    """Only experts of the best so many groups are chosen. A group counts by its best, or with a bias its best two."""
    normalize: bool = True
    """Whether a token's weights, which are its chosen scores, are divided by their sum."""
    scale: float = 1.0

    @property
    def group_lanes(self) -> int:
        """A warp routes a token, with a power of two of its lanes for each group."""
        return _LANES >> (self.groups - 1).bit_length()

    def per_lane(self, total: int) -> int:
        return ceil_div(total // self.groups, self.group_lanes)

    def unsupported_reason(self, total: int) -> str | None:
        """Why the kernel cannot route among that many experts by this rule, or None."""
        if not 1 <= self.top_groups <= self.groups <= _LANES or total % self.groups:
            return f"{total} experts must fall into at most {_LANES} equal groups, of which some are chosen"
        if not 1 <= self.top_k <= min(_LANES, total // self.groups * self.top_groups):
            return f"top_k must be from 1 to {_LANES}, and no more than the experts in the chosen groups"
        if self.top_groups < self.groups and total < 2 * self.groups:
            return "a group must have two experts or more"
        if self.per_lane(total) > MAX_PER_LANE:
            return f"a group may have {MAX_PER_LANE * self.group_lanes} experts at most"
        return None
