"""One GPU's share of a weight under tensor parallelism, or the reason why block-scaled fp8 cannot run it."""

from collections.abc import Sequence

from tilebook.kernels.sizes import SCALE_BLOCK
from tilebook.tuner.plans.layers import Layer, Skipped

Shard = Layer | Skipped

# The kernels store output rows in pieces of 16 bytes.
_N_MULTIPLE = 8


def split_outputs(name: str, parts: Sequence[int], k: int, tp: int) -> Shard:
    """A column-parallel weight, merged from `parts`: each GPU computes a slice of each part."""
    for part in parts:
        if part % tp:
            return Skipped(name, f"{part} outputs do not split evenly over {tp} GPUs")
    slices = [part // tp for part in parts]
    # A scale block cannot span two parts or two GPUs. Only the very end of an unsplit weight may be a partial one.
    for width in slices if tp > 1 else slices[:-1]:
        if width % SCALE_BLOCK:
            return Skipped(name, f"a shard of {width} outputs is not a multiple of {SCALE_BLOCK}")
    return _gemm(name, sum(slices), k)


def split_inputs(name: str, n: int, k: int, tp: int) -> Shard:
    """A row-parallel weight: each GPU sums over a slice of k."""
    if k % tp:
        return Skipped(name, f"{k} inputs do not split evenly over {tp} GPUs")
    return _gemm(name, n, k // tp)


def replicated(name: str, parts: Sequence[int], k: int) -> Shard:
    return split_outputs(name, parts, k, tp=1)


def _gemm(name: str, n: int, k: int) -> Shard:
    if k % SCALE_BLOCK:
        return Skipped(name, f"a shard of {k} inputs is not a multiple of {SCALE_BLOCK}")
    if n % _N_MULTIPLE:
        return Skipped(name, f"a shard of {n} outputs is not a multiple of {_N_MULTIPLE}")
    return Layer(name, "gemm", n, k)
