"""The values of m that are tuned by default. Any other m borrows from the one that it rounds up to."""

from bisect import bisect_left

from tilebook.kernels.sizes import GROUP_ALIGNMENT

Grid = tuple[int, ...]

# The batch sizes that the engines capture CUDA graphs for on an 80 GB H100. They pad every batch up to one of them.
_VLLM = (1, 2, 4, *range(8, 256, 8), *range(256, 513, 16))
_SGLANG_DECODE = (1, 2, 4, 8, 12, *range(16, 257, 8), *range(272, 513, 16))
_SGLANG_PREFILL = (
    *range(4, 33, 4),
    *range(48, 257, 16),
    *range(288, 513, 32),
    *range(576, 1025, 64),
    *range(1280, 4097, 256),
    *range(4608, 8193, 512),
)


def _half_octaves(last: int) -> Grid:
    """1, 2, 3, 4, 6, 8, 12, 16, ..."""
    return tuple(
        sorted({step << shift for shift in range(last.bit_length()) for step in (1, 3) if step << shift <= last})
    )


DECODE_TOKENS: Grid = tuple(sorted({*_VLLM, *_SGLANG_DECODE}))
TOKENS: Grid = tuple(sorted({*DECODE_TOKENS, *_SGLANG_PREFILL}))
# The gated GEMM has one tile, of 128 rows.
GATED_TOKENS: Grid = tuple(m for m in TOKENS if m % 64 == 0 or m in (16, 32))
# The weights' bytes set the time of a bf16 GEMM of few rows, so it changes slowly with m. Many rows are left to cuBLAS.
BF16_TOKENS: Grid = tuple(m for m in _half_octaves(512) if m == 1 or m % 8 == 0)
OCTAVES: Grid = tuple(1 << shift for shift in range(14))
"""For small kernels with few configs, whose winner changes once or twice as m grows."""

# Routing blurs where an expert's rows end, so finer steps than these would time the same thing twice.
ROWS_PER_EXPERT: Grid = _half_octaves(4096)
EXPERT_ROWS: Grid = tuple(GROUP_ALIGNMENT * blocks for blocks in _half_octaves(2048))
# Those of a whole expert layer. Under expert parallelism, it takes the batches of several GPUs at once.
EXPERT_TOKENS: Grid = tuple(m for m in _half_octaves(32_768) if m >= 8 or m in DECODE_TOKENS)
# Decode attention shares out its work on the device, so its best config changes only slowly with the batch.
SEQUENCES: Grid = tuple(1 << shift for shift in range(9))


def bucket(grid: Grid, m: int) -> int:
    """The grid value that m rounds up to. Past the grid's end the best config has settled, so the last one serves."""
    return grid[min(bisect_left(grid, m), len(grid) - 1)]
