"""The problems that an accelerated model will ask for. Its projections are unfused, so a plan's would not do."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tilebook.client.engines.report import Report
from tilebook.kernels.errors import InputError
from tilebook.tuner.books import grids
from tilebook.tuner.ops import OPS
from tilebook.tuner.ops.eligibility import OpShape
from tilebook.tuner.ops.experts import EXPERT_OPS

_ANY_BATCH = range(1, grids.TOKENS[-1] + 1)  # not only the grid: a norm over heads has a multiple of these rows


class Demand(NamedTuple):
    op_shape: OpShape
    rows_per_token: int = 1


@dataclass(frozen=True)
class ModelReport(Report):
    demands: set[Demand] = field(default_factory=set, repr=False)

    def shapes(self, tokens: Sequence[int] = _ANY_BATCH) -> list[dict[str, Any]]:
        """What to give `Client.submit` so that forward passes over these numbers of tokens miss nothing."""
        if not tokens or any(type(count) is not int or count < 1 for count in tokens):
            raise InputError("tokens", f"must be one or more whole numbers of at least 1, not {tokens!r}")
        if any(shape.op in EXPERT_OPS and not shape.variant for shape, _ in self.demands):
            raise InputError("model", "its config does not say how many experts a token takes: set num_experts_per_tok")
        keys = {
            (shape, grids.bucket(OPS[shape.op].grid, count * rows)) for shape, rows in self.demands for count in tokens
        }
        fields = (shape._asdict() | {"m": m} for shape, m in sorted(keys))
        return [{name: value for name, value in each.items() if value != ""} for each in fields]
