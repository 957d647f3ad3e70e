"""The records that a plan is made of."""

from dataclasses import dataclass

from tilebook.kernels.formats import BF16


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
    """Of its weights. Of an op without any, that of the GEMM which it quantises for."""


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
