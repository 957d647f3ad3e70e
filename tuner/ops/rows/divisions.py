"""What the spaces of the norms and the softmax draw from: every sensible way to divide rows of one width."""

import functools
from collections.abc import Sequence
from typing import TypeVar

from tilebook.kernels.gpus import gpu_named
from tilebook.kernels.rows.config import MAX_HELD, WARPS, RowConfig
from tilebook.kernels.sizes import ceil_div
from tilebook.tuner.books.problem import Problem

R = TypeVar("R", bound=RowConfig)

_PER_LOAD = 8  # 16 bytes of a 16-bit type
_WARP_SPAN = 32 * _PER_LOAD
_MAX_PER_THREAD = 64  # with more, registers leave an SM too few warps to hide the latency of loads
_SHARED_WARPS = 4  # enough rows in a program that the rate of program launches is no limit

LOOPS = (
    RowConfig(8192, 16, loop=True),
    RowConfig(8192, 32, loop=True),
    RowConfig(16384, 32, loop=True),
    RowConfig(4096, 8, loop=True),
)

# A loop takes any width. The others hold a head's row and a hidden state's, each as one piece.
FALLBACKS = RowConfig(2048, 8, loop=True), RowConfig(_WARP_SPAN, _SHARED_WARPS, _SHARED_WARPS), RowConfig(8192, 16)


def least_wasteful(configs: Sequence[R], n: int) -> R:
    """The config that reads the fewest columns for a row, counting padding and the second pass of a loop."""
    return min(configs, key=lambda config: ceil_div(n, config.block) * config.block * (1 + config.loop))


def has_few_rows(problem: Problem) -> bool:
    """Whether all rows are in flight at once on an idle GPU. The time is then one row's latency, not bandwidth."""
    warps = problem.m * ceil_div(problem.n, _WARP_SPAN)
    return warps <= 16 * gpu_named(problem.gpu).num_sms


@functools.cache
def one_row(n: int, least_block: int = 1) -> tuple[RowConfig, ...]:
    """Each warp count that has work for all its warps, with one load a piece. The most warps come first."""
    whole = max(1 << (n - 1).bit_length(), least_block)
    configs = [
        RowConfig(min(warps * _WARP_SPAN, whole), warps) for warps in WARPS if warps == 1 or warps * _WARP_SPAN <= whole
    ]
    return tuple(c for c in reversed(configs) if c.per_thread(n) <= _MAX_PER_THREAD and not c.unsupported_reason(n))


@functools.cache
def several_rows(n: int, least_block: int = 1) -> tuple[RowConfig, ...]:
    """A row stays within one warp, so its sums need no barrier. The fewest rows come first."""
    block = min(max(1 << (n - 1).bit_length(), least_block, _PER_LOAD), _WARP_SPAN)
    configs = (RowConfig(block, _SHARED_WARPS, _SHARED_WARPS * _WARP_SPAN // block * loads) for loads in (1, 2, 4))
    return tuple(c for c in configs if c.per_thread(n) <= (_MAX_PER_THREAD if c.rows == _SHARED_WARPS else 32))


def likely(problem: Problem, least_block: int = 1) -> list[RowConfig]:
    """Three divisions or fewer, the most likely to win first."""
    n = problem.n
    if n > MAX_HELD:
        return list(LOOPS[:3])
    single, shared = one_row(n, least_block), several_rows(n, least_block)
    if has_few_rows(problem):
        return [*single[:2], *(shared[:1] or single[2:3])]
    # Programs of one warp are too small when there are many: `shared` does the same work in fewer.
    single = tuple(config for config in single if config.warps > 1)
    # About four loads a thread keep enough bytes in flight, and leave registers for many warps.
    single = tuple(sorted(single, key=lambda config: abs(config.per_thread(n) - 40)))
    if n <= 2 * _WARP_SPAN:
        return [*sorted(shared, key=lambda config: config.per_thread(n) != 16), *single][:3]
    if n <= 4 * _WARP_SPAN:
        return [shared[0], *single[:2]]
    # An SM holds only two rows this wide, so a loop, which reads them again from L2, may keep it busier.
    return [*single[:2], LOOPS[0]] if n > MAX_HELD // 4 else list(single[:3])
