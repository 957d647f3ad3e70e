"""Reads the quantiser in front of one of our GEMMs, for any weight format."""

from typing import NamedTuple

from torch.fx import Node

from tilebook.client.engines.vllm.fusion.graph.nodes import operands

BY_BLOCK = "tilebook::quantize"
OPS = frozenset({BY_BLOCK, "tilebook::quantize_rowwise"})


class Scaling(NamedTuple):
    """How it scales the activations: by blocks, by rows, or all by one static scale."""

    rowwise: bool
    scale: Node | None = None

    @property
    def outputs(self) -> int:
        """The values, and the scales unless they are given."""
        return 2 if self.scale is None else 1


def read(node: Node) -> tuple[Node, Scaling] | None:
    """Its input and scaling, if it is a quantiser that has no gate in it yet."""
    match operands(node, *OPS):
        case (Node() as x, False):
            return x, Scaling(False)
        case (Node() as x, scale, False):
            return x, Scaling(True, scale)
    return None
