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
from tilebook.tuner.ops.gemm.routing import Load, expected_load
from tilebook.tuner.problem import Problem

Array = NDArray[np.float64]

FITTED = Path(__file__).with_name("constants.json")


class Constants(NamedTuple):
    """Times are in nanoseconds. The defaults are the data sheet's, or guesses, from which a fit starts."""

    # One k block on one SM
    tensor: float = 160.0  # to multiply 64x128
    smem_kb: float = 4.5  # to move 1 KiB through shared memory
    fetch_kb: float = 8.0  # to fetch 1 KiB from L2
    outside_row: float = 1.5  # for TMA to fill a row of a box that lies outside its tensor
    slab: float = 80.0  # a warpgroup's latency between two slabs, beside their multiplies...
    slab_column: float = 0.5  # ... and for each column that it scales
    swap_column: float = 1.0  # ... and more where each has a scale of its own
    overlapped: float = 0.4  # the share of that latency that is left with unroll
    load: float = 500.0  # the latency of a load, which the stages in flight share...
    pair: float = 100.0  # ... and more when the stage must be free in both CTAs of a pair
    shared_a: float = 15.0  # to wait for the other CTA's half of A
    # One tile
    tile: float = 400.0  # to start and end it
    store_kb: float = 12.0  # for each KiB of it that is written...
    direct_kb: float = 15.0  # ... and more where that is straight from registers
    store_box: float = 3.0  # for each box that TMA stores
    split: float = 700.0  # to exchange sums in a cluster...
    split_kb: float = 50.0  # ... and for each KiB of them
    # The whole GPU
    dram_mb: float = 350.0  # to move 1 MiB through DRAM
    l2_mb: float = 150.0  # for all SMs together to fetch 1 MiB from L2
    coalesced: float = 0.5  # the share of that for A, whose lines many SMs ask for at the same moment
    # One launch
    launch: float = 2000.0
    cluster: float = 50.0  # to place each further CTA of a cluster
    code: float = 15.0  # to fetch the instructions of each slab of each copy of the main loop
    front_mb: float = 350.0  # for the quantiser in front of a chained GEMM to move 1 MiB
    roomy: float = 200.0  # saved in a chain when there is room to start beside the GEMM before
    # Limits are joined by a p-norm: the higher p, the better they overlap.
    step_norm: float = 4.0
    total_norm: float = 4.0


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
        self.store_boxes = (1 - self.direct) * self.block_m / 16 * self.block_n / column("store_columns")
        self.area = self.block_m * self.block_n
        # For each k block: every slab reads both its operands from shared memory, and TMA writes the stage once.
        slab_reads = column("warpgroups") * self.slabs * (64 + self.slab_y)
        self.smem_kb = (slab_reads + self.block_m + self.block_n) * SCALE_BLOCK / 1024
        offsets = np.array([SCALE_BLOCK // np.gcd(config.block_n, SCALE_BLOCK) for config in configs])
        self.code = np.where(self.swap, 1, offsets) * self.unroll * self.slabs


class _Waves(NamedTuple):
    ctas: Array
    """Tiles, times the CTAs that split each."""
    slots: Array
    """The CTAs that run at once."""
    per_cta: Array
    """The tiles that the busiest CTA works through."""
    per_sm: Array
    outside_rows: Array
    """The rows of the worst tile's boxes that lie outside A or B."""


def estimate_us(table: Table, problem: Problem, constants: Constants) -> Array:
    """The time of each config of the table."""
    t, c = table, constants
    load = expected_load(t.kind, problem)
    waves = _waves(t, problem, load)
    steps = np.ceil(problem.k // SCALE_BLOCK / t.split_k)

    # One k block: what the CTAs on an SM must share, and the latencies that each meets alone.
    a_rows = np.minimum(t.block_m, problem.m) if t.kind is Kind.DENSE else t.block_m
    a_kb, b_kb = a_rows / t.share_a * SCALE_BLOCK / 1024, t.block_n / t.share_b * SCALE_BLOCK / 1024
    fetch = c.fetch_kb * (a_kb + b_kb) + c.outside_row * waves.outside_rows / waves.per_cta
    shared_step = _join(c.step_norm, c.tensor * t.area / 8192, c.smem_kb * t.smem_kb, fetch)
    between_slabs = c.slab + (c.slab_column + c.swap_column * t.swap) * t.slab_y
    between_slabs *= 1 - (1 - c.overlapped) * (t.unroll > 1) * (steps // t.unroll * t.unroll / steps)
    ring = (c.load + c.pair * (t.share_a * t.share_b - 1)) / (t.stages - 1)
    step = _join(c.step_norm, shared_step, t.slabs * (c.tensor * t.slab_y / 128 + between_slabs), ring)
    step += c.shared_a * (t.share_a - 1)

    tile_kb = t.area / 512
    store = (c.store_kb + c.direct_kb * t.direct) * tile_kb / t.split_k + c.store_box * t.store_boxes
    epilogue = c.tile + store + (t.split_k > 1) * (c.split + c.split_kb * tile_kb)
    # One CTA's latencies hide behind the work of another on its SM. The last epilogue hides behind nothing.
    on_sm = (
        np.maximum(waves.per_cta * (steps * step + epilogue), waves.per_sm * (steps * shared_step + store)) - epilogue
    )

    rows = load.groups * float(load.rows.mean())
    dram = c.dram_mb * (load.groups * problem.n * problem.k + rows * (problem.k + 2 * problem.n)) / 2**20
    l2 = c.l2_mb * waves.ctas * steps * (c.coalesced * a_kb + b_kb) / 1024

    fixed = c.launch + c.cluster * (t.cluster - 1) + c.code * t.code
    if problem.chained:
        fixed -= c.roomy * (np.minimum(waves.ctas, waves.slots) <= gpu_named(problem.gpu).num_sms * (t.resident - 1))
        fixed += c.front_mb * 3 * problem.m * problem.k / 2**20 if t.kind is Kind.DENSE else 0
    return np.asarray((_join(c.total_norm, on_sm, dram, l2) + epilogue + fixed) / 1000)


def _waves(t: Table, problem: Problem, load: Load) -> _Waves:
    span_m = t.block_m * t.share_b
    if t.kind is Kind.CONTIGUOUS:  # pairs form across groups
        span_m = np.minimum(span_m, GROUP_ALIGNMENT)
    tiles_m = load.groups * np.ceil(load.rows[:, None] / span_m).mean(0) * span_m / t.block_m
    ctas = tiles_m * np.ceil(problem.n / (t.block_n * t.share_a)) * t.share_a * t.split_k

    # Clusters cannot span GPCs, which differ in size, so large ones leave about one SM in eleven empty.
    device_sms = gpu_named(problem.gpu).num_sms
    sms = np.minimum(device_sms * np.where(t.cluster > 3, 0.91, np.where(t.cluster > 2, 0.96, 1)), problem.num_sms)
    sms = np.maximum(sms // t.cluster, 1) * t.cluster
    slots = sms * (t.resident if problem.num_sms == device_sms else 1)

    def rounds(places: Array) -> Array:
        """Routing varies, and with it how full the last wave is."""
        exact: Array = ctas / places
        return np.maximum(exact + 0.5, 1) if problem.groups > 1 else np.ceil(exact)

    outside_rows = np.minimum(-problem.n % (t.block_n * t.share_a), t.block_n) / t.share_b
    if t.kind is Kind.DENSE:
        outside_rows += (t.share_a - 1) * np.clip(t.block_m - problem.m, 0, t.block_m / 2)
    return _Waves(ctas, slots, rounds(slots), rounds(sms), outside_rows)


def _join(norm: float, *limits: Array | float) -> Array:
    return np.asarray(sum(limit**norm for limit in limits) ** (1 / norm))
