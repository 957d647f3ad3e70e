"""The records that a plan is made of."""

from dataclasses import dataclass
from typing import NamedTuple

from tilebook.kernels.formats import BF16, WeightFormat
from tilebook.tuner.ops.eligibility import OpShape
from tilebook.tuner.plans.rows import Rows, token_rows


@dataclass(frozen=True)
class Layer:
    """One op that a GPU runs, at that GPU's share of the weight. An op without a k has 0 there."""

    name: str
    op: str
    n: int
    k: int = 0
    groups: int = 1
    variant: str = ""
    format: str = BF16.name
    """Of its weights. Of attention, that of its cache. Of any other op, that of the GEMM which it quantizes for."""


@dataclass(frozen=True)
class Left:
    """A weight that stays on the engine's kernels."""

    name: str
    n: int
    k: int
    groups: int
    format: str
    reason: str


@dataclass(frozen=True)
class Skipped:
    """A weight that we would take, but that does not split as asked."""

    name: str
    reason: str


@dataclass(frozen=True)
class Shape:
    """One problem to tune."""

    op: str
    m: int
    n: int
    k: int
    groups: int
    variant: str = ""
    dtype: str | None = None
    """None for its op's default."""


class Planned(NamedTuple):
    layer: Layer
    calls: int
    """How often one step of the model runs it here."""
    rows: Rows = token_rows
    asked: bool = True
    """Whether the plug-in asks for it. If not, it is tuned only on request."""
    dtype: str | None = None


def planned(
    name: str, own: OpShape, calls: int, rows: Rows = token_rows, format: WeightFormat | None = None
) -> Planned:
    return Planned(Layer(name, own.op, own.n, own.k, own.groups, own.variant, (format or BF16).name), calls, rows)
