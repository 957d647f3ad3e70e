"""The cost model of the Hopper GEMM: a few terms, each a limit of the hardware, with constants fitted per GPU."""

import functools
import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tilebook.kernels.gemm.hopper.config import HopperConfig
from tilebook.kernels.gemm.kinds import Kind
from tilebook.kernels.gpus import H100, gpu_named
from tilebook.kernels.sizes import GROUP_ALIGNMENT, SCALE_BLOCK
from tilebook.tuner.ops.gemm.routing import expected_load
from tilebook.tuner.problem import Problem

Array = NDArray[np.float64]

FITTED = Path(__file__).with_name("constants.json")


class Constants(NamedTuple):
    """Times are in nanoseconds. The defaults are the data sheet's, or guesses, from which a fit starts."""

    tensor: float = 145.0  # for an SM to multiply 64x128 by one k block
    smem_kb: float = 4.5  # to move 1 KiB through an SM's shared memory
    l2_kb: float = 10.0  # for an SM to fetch 1 KiB from L2
    l2_mb: float = 180.0  # for all SMs together to fetch 1 MiB from L2
    dram_mb: float = 350.0
    slab: float = 120.0  # a warpgroup's latency from issuing a slab to having added it...
    slab_column: float = 1.6  # ... and for each of its columns
    swap_column: float = 1.0  # ... and more for each of a swapped one's, which have their own scales
    overlapped: float = 0.6  # the share of that latency that is left with unroll
    load: float = 900.0  # the latency of a load, which the stages in flight share
    pair: float = 150.0  # ... and more when the stage must be free in both CTAs of a pair
    outside_row: float = 1.0  # for TMA to fill a row of a box that lies outside its tensor
    tile: float = 300.0  # to start and end a tile
    store_kb: float = 15.0  # for each KiB of it that is written
    direct_kb: float = 30.0  # ... and more where that is straight from registers
    split: float = 500.0  # to exchange sums in a cluster...
    split_kb: float = 20.0  # ... and for each KiB of them
    cluster: float = 100.0  # to place each further CTA of a cluster
    code: float = 20.0  # to fetch the instructions of each copy of the main loop's step
    launch: float = 2000.0
    front_mb: float = 300.0  # for the quantiser in front of a chained GEMM to move 1 MiB
    early: float = 0.5  # the share of the weights' first stages that is fetched behind that quantiser...
    roomy: float = 300.0  # ... and the time saved when there is room to start beside the GEMM before
    softness: float = 4.0  # of the norm that joins limits: the higher, the better they overlap


@functools.cache
def fitted(gpu: str, timing: str) -> Constants:
    """A GPU that has no fit of its own takes the H100's."""
    fits = json.loads(FITTED.read_text("utf-8"))
    return Constants(**fits.get(gpu, fits[H100.name])[timing])


class Table:
    """What the model needs of some configs, as a column for each fact."""

    def __init__(self, kind: Kind, configs: Sequence[HopperConfig]) -> None:
        def column(name: str) -> Array:
            return np.array([getattr(config, name) for config in configs], float)

        self.kind, self.configs = kind, configs
        self.block_m, self.block_n, self.stages = column("block_m"), column("block_n"), column("stages")
        self.swap, self.split_k, self.resident = column("swap"), column("split_k"), column("resident")
        self.cluster, self.slab_y, self.unroll = column("cluster"), column("slab_y"), column("unroll")
        self.slabs = column("x_slabs") * column("y_slabs")
        self.share_a = np.array([1.0 + (config.multicast_operand == "a") for config in configs])
        self.share_b = np.array([1.0 + (config.multicast_operand == "b") for config in configs])
        self.direct = np.maximum(self.swap, self.split_k > 1)
        self.area = self.block_m * self.block_n
        # For each k block: every slab reads both its operands from shared memory, and TMA writes the stage once.
        slab_reads = column("warpgroups") * self.slabs * (64 + self.slab_y)
        self.smem_kb = (slab_reads + self.block_m + self.block_n) * SCALE_BLOCK / 1024
        offsets = np.array([SCALE_BLOCK // np.gcd(config.block_n, SCALE_BLOCK) for config in configs])
        self.code = np.where(self.swap, 1, offsets) * self.unroll * self.slabs


def estimate_us(table: Table, problem: Problem, constants: Constants) -> Array:
    """The time of each config of the table."""
    t, c = table, constants
    device_sms, k_blocks = gpu_named(problem.gpu).num_sms, problem.k // SCALE_BLOCK
    load = expected_load(t.kind, problem)
    rows = load.groups * float(load.rows.mean())

    def join(*limits: Array | float) -> Array:
        return np.asarray(sum(limit**c.softness for limit in limits) ** (1 / c.softness))

    # Waves. Clusters cannot span GPCs, which have 16 or 18 SMs, so large ones leave some SMs empty.
    span_m = t.block_m * t.share_b
    if t.kind is Kind.CONTIGUOUS:  # pairs form across groups
        span_m = np.minimum(span_m, GROUP_ALIGNMENT)
    tiles_m = load.groups * np.ceil(load.rows[:, None] / span_m).mean(0) * span_m / t.block_m
    tiles_n = np.ceil(problem.n / (t.block_n * t.share_a)) * t.share_a
    ctas = tiles_m * tiles_n * t.split_k
    capped = problem.num_sms < device_sms
    resident = 1.0 if capped else t.resident
    slots = problem.num_sms // t.cluster * t.cluster if capped else device_sms * resident
    slots = np.where(
        t.cluster > 2, np.minimum(slots, 16 * t.resident // t.cluster * t.cluster * device_sms / 16.5), slots
    )
    waves, per_sm = np.ceil(ctas / slots), np.ceil(ctas / slots * resident)
    if problem.groups > 1:  # routing varies, and with it how full the last wave is
        waves, per_sm = np.maximum(ctas / slots + 0.5, 1), np.maximum(ctas / slots * resident + 0.5, 1)

    # One k block: what the CTAs on an SM share, and the latencies that each meets alone.
    used_m = np.minimum(t.block_m, rows / tiles_m) if t.kind is Kind.DENSE else t.block_m
    fetched_kb = (used_m / t.share_a + t.block_n / t.share_b) * SCALE_BLOCK / 1024
    fetch = c.l2_kb * fetched_kb + c.outside_row * (t.block_m - used_m)
    slab = t.slabs * (c.slab + (c.slab_column + c.swap_column * t.swap) * t.slab_y)
    slab *= np.where((t.unroll > 1) & (k_blocks >= t.unroll * t.split_k), c.overlapped, 1)
    ring = (c.load + c.pair * (t.share_a * t.share_b - 1)) / (t.stages - 1)
    steps = np.ceil(k_blocks / t.split_k)
    shared = per_sm * steps
    alone = waves * steps

    # The whole GPU's limits.
    weights_mb = load.groups * problem.n * problem.k / 2**20
    early_mb = np.minimum(ctas, slots) * np.minimum(t.stages, steps) * t.block_n / t.share_b * SCALE_BLOCK / 2**20
    hidden_mb = c.early * np.minimum(early_mb, weights_mb) if problem.chained else 0.0
    dram = c.dram_mb * (weights_mb - hidden_mb + rows * (problem.k + 2 * problem.n) / 2**20)
    l2 = c.l2_mb * ctas * steps * fetched_kb / 1024

    tile_kb = t.area / 512
    epilogue = c.tile + (c.store_kb + c.direct_kb * t.direct) * tile_kb / t.split_k
    epilogue += (t.split_k > 1) * (c.split + c.split_kb * tile_kb)
    compute = join(
        shared * c.tensor * t.area / 8192, shared * c.smem_kb * t.smem_kb, shared * fetch, alone * slab, alone * ring
    )
    # Only the last epilogue is sure not to overlap the memory traffic of other tiles.
    busy = join(compute + (waves - 1) * epilogue, dram, l2) + epilogue

    fixed = c.launch + c.cluster * (t.cluster - 1) + c.code * t.code
    if problem.chained:
        roomy = np.minimum(ctas, slots) <= device_sms * (t.resident - 1)
        fixed += c.front_mb * (3 * problem.m * problem.k / 2**20 if t.kind is Kind.DENSE else 0) - c.roomy * roomy
    return np.asarray((busy + fixed) / 1000)
