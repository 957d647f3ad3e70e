"""The values of m that a layer sees when the server runs batches of given token counts (None: the default ones)."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from tilebook.kernels.sizes import GROUP_ALIGNMENT, ceil_div, round_up
from tilebook.tuner.books import grids
from tilebook.tuner.ops import op_named
from tilebook.tuner.ops.experts import EXPERT_OPS

Rows = Callable[[Sequence[int] | None], set[int]]

_USUAL_TOP_K = 8


def token_rows(tokens: Sequence[int] | None) -> set[int]:
    return set(tokens or grids.TOKENS)


def rows_of_op(op: str, groups: int, tokens: Sequence[int] | None) -> set[int]:
    """For a weight shape alone, whose routing is not known."""
    if op in EXPERT_OPS:
        return Routing(1, groups, tp=1, ep=1).layer_rows(tokens)
    if op == "gemm_masked":
        return Routing(_USUAL_TOP_K, groups, tp=1, ep=1).masked_rows(tokens) | _least(grids.ROWS_PER_EXPERT, tokens)
    if op == "gemm_contiguous":
        return Routing(_USUAL_TOP_K, groups, tp=1, ep=1).contiguous_rows(tokens) | _least(grids.EXPERT_ROWS, tokens)
    return on_grid(op, token_rows(tokens))


def on_grid(op: str, rows: Iterable[int]) -> set[int]:
    """An op with a coarse grid is tuned at its steps. One whose grid ends early leaves larger batches to the engine."""
    grid = op_named(op).grid
    if grid == grids.TOKENS or op_named(op).grouped:
        return set(rows)
    return {grids.bucket(grid, m) for m in rows if m <= grid[-1] or grid[-1] >= grids.TOKENS[-1]}


def _least(grid: grids.Grid, tokens: Sequence[int] | None) -> set[int]:
    """Under expert parallelism, few of the rows may come to this GPU."""
    return set() if tokens else set(grid[:8])


def head_rows(tokens: Sequence[int] | None, heads: int) -> set[int]:
    return {grids.bucket(grids.TOKENS, count * heads) for count in token_rows(tokens)}


def sequence_parallel_rows(tokens: Sequence[int] | None, tp: int) -> set[int]:
    """Of a layer that sees 1/tp of the tokens. Such servers also run larger batches, so no default is cut."""
    return {ceil_div(count, tp) for count in tokens} if tokens else set(grids.TOKENS)


@dataclass(frozen=True)
class Routing:
    """How a batch's tokens spread over one GPU's experts."""

    top_k: int
    groups: int
    tp: int
    ep: int

    def layer_rows(self, tokens: Sequence[int] | None) -> set[int]:
        """The tokens that a whole expert layer takes."""
        sizes = {grids.bucket(grids.EXPERT_TOKENS, count * self._batches) for count in token_rows(tokens)}
        return sizes if tokens else {m for m in grids.EXPERT_TOKENS if m <= max(sizes)}

    def masked_rows(self, tokens: Sequence[int] | None) -> set[int]:
        """Expected rows per expert. Servers use the masked layout only to decode."""
        return {
            grids.bucket(grids.ROWS_PER_EXPERT, ceil_div(self._routed(count), self.groups))
            for count in tokens or grids.DECODE_TOKENS
        }

    def contiguous_rows(self, tokens: Sequence[int] | None) -> set[int]:
        """Rows of the whole buffer, padding included."""
        sizes = {grids.bucket(grids.EXPERT_ROWS, self._buffer(count)) for count in token_rows(tokens)}
        if tokens:
            return sizes
        # A caller that knows the exact counts pads less, so any size below the largest can turn up. With all
        # experts here, one token still fills top-k blocks. With only some here, a batch may fill just one.
        smallest = min(sizes) if self.ep == 1 else GROUP_ALIGNMENT
        return {rows for rows in grids.EXPERT_ROWS if smallest <= rows <= max(sizes)}

    @property
    def _batches(self) -> int:
        """Past tp, further GPUs serve batches of their own, and all those batches meet at the experts."""
        return max(1, self.ep // self.tp)

    def _routed(self, tokens: int) -> int:
        return ceil_div(tokens * self._batches * self.top_k, self.ep)

    def _buffer(self, tokens: int) -> int:
        """What a caller without a host sync allocates: room for the most padding after each expert that gets a row."""
        rows = self._routed(tokens)
        return round_up(rows + (GROUP_ALIGNMENT - 1) * min(self.groups, rows), GROUP_ALIGNMENT)
