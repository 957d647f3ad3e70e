"""Races decode attention against vLLM's FlashAttention 3 with its combine, on ragged lengths and scattered pages.

    python benchmarks/decode_attention.py [--heads 32 8 128] [--dtype fp8] [--queries 4] [--window 128]

It needs vLLM, and takes its configs from the book that `TILEBOOK_BOOK` or `TILEBOOK_URL` names, or the shipped one.
`chained` reads its pages while the call in front still runs, as it does in a server. `plain` waits for that call.
"""

import argparse
import statistics
import sys

import torch

import tilebook
from tilebook.kernels.attention.decode_config import TILE, Heads
from tilebook.kernels.attention.decode_launch import Options
from tilebook.kernels.attention.decode_reference import decode_reference
from tilebook.kernels.sizes import ceil_div
from tilebook.tuner.measure.graphs import Graph, race, warm_up
from tilebook.tuner.measure.workload import COLD_BYTES
from tilebook.tuner.ops.attention.decode_workload import flash_attention, output_mismatch, paged_batches, ragged_lengths

BATCHES = 1, 4, 16, 64, 128
CONTEXTS = 256, 1024, 4096, 32768
ROUNDS = 5


def run_case(heads: Heads, window: int, sequences: int, context: int) -> tuple[float, float]:
    """Prints its line, and returns FlashAttention's time over each of ours."""
    lengths = ragged_lengths(sequences, context, heads.queries)
    read = sum(min(length, window or length) for length in lengths) * heads.kv_heads * heads.tile_bytes // TILE
    calls = min(ceil_div(4 * COLD_BYTES, read) + 1, 24)
    batches = paged_batches(heads, lengths, copies=min(calls, ceil_div(COLD_BYTES, read)))
    batch, options = batches[0], Options(heads.size**-0.5, heads.queries, window)
    theirs = flash_attention(batches, options) or sys.exit("this needs vLLM with FlashAttention 3")

    def ours(call: int, chained: bool) -> torch.Tensor:
        out = tilebook.decode_attention(
            batch.q,
            batch.cache,
            batches[call % len(batches)].page_table,
            batch.lengths,
            max_queries=heads.queries,
            query_starts=batch.query_starts,
            window=window,
            q_scale=batch.q_scale,
            k_scale=batch.k_scale,
            v_scale=batch.v_scale,
            workspace=batch.workspace,
            constant_pages=chained,
        )
        assert isinstance(out, torch.Tensor)
        return out

    expected = decode_reference(batch, options)
    if mismatch := output_mismatch(ours(0, True), expected) or output_mismatch(ours(0, False), expected):
        sys.exit(f"{sequences} x {context}: {mismatch}")
    warm_up(theirs)
    errors = [float((out - expected).norm() / expected.norm()) for out in (ours(0, True), batch.out)]
    sides = lambda call: ours(call, True), lambda call: ours(call, False), theirs
    chained, plain, flash = map(statistics.median, race([Graph(side, calls) for side in sides], ROUNDS, 0))
    print(
        f"{sequences:5} {context:7} {chained:8.1f} {plain:8.1f} {flash:8.1f} {flash / chained:6.2f}"
        f" {read / chained / 1e3:6.0f} {errors[0]:8.1e} {errors[1]:8.1e}"
    )
    return flash / chained, flash / plain


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--heads", type=int, nargs=3, default=[32, 8, 128], metavar=("QUERY", "KV", "SIZE"))
    parser.add_argument("--dtype", choices=["bf16", "fp8"], default="bf16")
    parser.add_argument("--queries", type=int, default=1)
    parser.add_argument("--window", type=int, default=0)
    parser.add_argument("--batches", type=int, nargs="+", default=BATCHES)
    parser.add_argument("--contexts", type=int, nargs="+", default=CONTEXTS)
    given = parser.parse_args()
    q_heads, kv_heads, size = given.heads
    heads = Heads(q_heads, kv_heads, size, given.dtype, given.queries)
    print(f"{heads} on {torch.cuda.get_device_name()}, in microseconds")
    print("batch context  chained    plain    flash  ratio   GB/s    error  flash's")
    ratios = [run_case(heads, given.window, batch, context) for batch in given.batches for context in given.contexts]
    for name, each in zip(("chained", "plain"), zip(*ratios, strict=True), strict=True):
        print(f"{name}: {statistics.geometric_mean(each):.2f}x as a geometric mean, and {min(each):.2f}x at the least")


if __name__ == "__main__":
    main()
