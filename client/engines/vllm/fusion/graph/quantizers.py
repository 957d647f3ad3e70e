"""Reads the quantiser in front of one of our GEMMs, in either format."""

from typing import NamedTuple

from torch.fx import Node

from tilebook.client.engines.vllm.fusion.graph.nodes import operands

BY_BLOCK = "tilebook::quantize"
OPS = frozenset({BY_BLOCK, "tilebook::quantize_rowwise"})


class Format(NamedTuple):
    rowwise: bool
    scale: Node | None = None
    """A row-wise one's, if that is static."""

    @property
    def outputs(self) -> int:
        """The values, and the scales unless they are given."""
        return 2 if self.scale is None else 1


def read(node: Node) -> tuple[Node, Format] | None:
    """Its input and format, if it is a quantiser that has no gate in it yet."""
    match operands(node, *OPS):
        case (Node() as x, False):
            return x, Format(False)
        case (Node() as x, scale, False):
            return x, Format(True, scale)
    return None
