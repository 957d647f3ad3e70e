"""What every family's reader starts from, and what it gives."""

from collections.abc import Iterable
from typing import NamedTuple

from tilebook.tuner.plans.reading.blocks.mlp import Activation
from tilebook.tuner.plans.reading.fields import Fields
from tilebook.tuner.plans.reading.weights import Block

Layers = Iterable[Iterable[Block]]
"""The blocks of each layer."""


class Stack(NamedTuple):
    fields: Fields
    hidden: int
    depth: int
    activation: Activation
