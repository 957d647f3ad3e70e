"""The records that a plan is made of."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Layer:
    """One op that a GPU runs, at that GPU's share of the weight. An op without a k has 0 there."""

    name: str
    op: str
    n: int
    k: int = 0
    groups: int = 1
    variant: str = ""


@dataclass(frozen=True)
class Skipped:
    """A weight whose shard cannot run in block-scaled fp8."""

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
