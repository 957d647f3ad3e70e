"""The problems that an accelerated model will ask for. Its projections are unfused, so a plan's would not do."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tilebook.client.engines.report import Report
from tilebook.kernels.errors import InputError
from tilebook.tuner.books import grids
from tilebook.tuner.ops.eligibility import OpShape
from tilebook.tuner.ops.experts import EXPERTS, experts_variant

_ANY_BATCH = range(1, grids.TOKENS[-1] + 1)  # not only the grid: a norm over heads has a multiple of these rows


class _Shape(NamedTuple):
    """In this order, sorting puts each weight shape's problems together, by rising m."""

    op: str
    dtype: str
    n: int
    k: int
    groups: int
    variant: str
    m: int


@dataclass(frozen=True)
class LinearDemand:
    op_shapes: tuple[OpShape, ...]

    def shapes(self, tokens: int) -> Iterator[_Shape]:
        for op_shape in self.op_shapes:
            yield _Shape(**op_shape._asdict(), m=grids.bucket(grids.TOKENS, tokens))


@dataclass(frozen=True)
class NormDemand:
    op: str
    n: int
    dtype: str
    rows_per_token: int

    def shapes(self, tokens: int) -> Iterator[_Shape]:
        yield _Shape(self.op, self.dtype, self.n, 0, 1, "", grids.bucket(grids.TOKENS, tokens * self.rows_per_token))


@dataclass(frozen=True)
class ExpertsDemand:
    groups: int
    hidden: int
    width: int
    top_k: int | None

    def shapes(self, tokens: int) -> Iterator[_Shape]:
        if self.top_k is None:
            raise InputError("model", "its config does not say how many experts a token takes: set num_experts_per_tok")
        variant, m = experts_variant(self.top_k, self.groups), grids.bucket(grids.EXPERT_TOKENS, tokens)
        yield _Shape(EXPERTS, "fp8", self.width, self.hidden, self.groups, variant, m)


@dataclass(frozen=True)
class ModelReport(Report):
    demands: set[LinearDemand | NormDemand | ExpertsDemand] = field(default_factory=set, repr=False)

    def shapes(self, tokens: Sequence[int] = _ANY_BATCH) -> list[dict[str, Any]]:
        """What to give `Client.submit` so that forward passes over these numbers of tokens miss nothing."""
        if not tokens or any(type(count) is not int or count < 1 for count in tokens):
            raise InputError("tokens", f"must be one or more whole numbers of at least 1, not {tokens!r}")
        shapes = {shape for demand in self.demands for count in tokens for shape in demand.shapes(count)}
        return [{name: value for name, value in shape._asdict().items() if value != ""} for shape in sorted(shapes)]
