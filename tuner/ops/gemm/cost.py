"""The cost model of the Hopper GEMM: a few terms, each a limit of the hardware, with constants fitted per GPU."""

import functools
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tilebook.kernels.formats import WeightFormat
from tilebook.kernels.gemm.hopper.config import HopperConfig
from tilebook.kernels.gemm.kinds import Kind
from tilebook.kernels.gpus import H100, gpu_named
from tilebook.kernels.sizes import GROUP_ALIGNMENT, SCALE_BLOCK
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.ops.formats import format_of
from tilebook.tuner.ops.gemm.routing import expected_load, mixed_counts

Array = NDArray[np.float64]

FITTED = Path(__file__).with_name("constants.json")

ROWS_AHEAD_OF_CUTLASS = 256
"""Up to here the row-wise GEMM has beaten CUTLASS's on every shape raced. At twice as many, some are only level."""
ROWS_AHEAD_OF_CUBLAS = 128
"""The same for the bf16 GEMM and cuBLAS. From there to 512 rows, either may be ahead by a tenth."""

# Twenty times the error that `_rough_power` can leave in an estimate.
_ROUGH_ERROR = 1e-4
# A CTA with no tile left asks DRAM for nothing. In a masked GEMM, this share of the CTAs' idle time is lost to DRAM.
# The rate of DRAM is fitted on dense GEMMs, whose CTAs are busy for most of their waves but not all.
_IDLE_DRAM, _USUALLY_BUSY = 0.5, 0.9


class Constants(NamedTuple):
    """Times are in nanoseconds. The defaults are the data sheet's, or guesses, from which a fit starts."""

    # One k block on one SM
    tensor: float = 160.0  # to multiply 64x128
    smem_kb: float = 4.5  # to move 1 KiB through shared memory
    fetch_kb: float = 8.0  # to fetch 1 KiB from L2
    outside_row: float = 1.5  # for TMA to fill a row of a box that lies outside its tensor
    subtile: float = 80.0  # a warpgroup's latency between two subtiles, beside their multiplies...
    subtile_column: float = 0.5  # ... and for each column that it scales
    swap_column: float = 1.0  # ... and more where each has a scale of its own
    overlapped: float = 0.4  # the share of that latency that is left with a second accumulator
    load: float = 500.0  # the latency of a load, which the stages in flight share...
    pair: float = 100.0  # ... and more when the stage must be free in both CTAs of a pair
    shared_a: float = 15.0  # to wait for the other CTA's half of A, which a tall tile does not feel...
    shared_b: float = 5.0  # ... or of B
    # One tile
    tile: float = 400.0  # to start and end it
    store_kb: float = 12.0  # for each KiB of it that is written...
    direct_kb: float = 15.0  # ... and more where that is straight from registers
    store_box: float = 3.0  # for each box that TMA stores
    split: float = 700.0  # to exchange sums in a cluster...
    split_kb: float = 50.0  # ... and for each KiB of them
    # The whole GPU
    dram_mb: float = 350.0  # to move 1 MiB through DRAM...
    idle_dram: float = 0.2  # ... and the share of the SMs' idle time that a dense GEMM loses of it
    l2_mb: float = 150.0  # for all SMs together to fetch 1 MiB from L2
    coalesced: float = 0.5  # the share of that for A, whose lines many SMs ask for at the same moment
    # One launch
    launch: float = 2000.0
    cluster: float = 50.0  # to place each further CTA of a cluster
    code: float = 15.0  # to fetch the instructions of each subtile of each copy of the main loop
    front_mb: float = 350.0  # for the quantiser in front of a chained GEMM to move 1 MiB
    roomy: float = 200.0  # saved in a chain when there is room to start beside the GEMM before
    early: float = 1000.0  # the most that early loads can save, when the stages hold that much
    # Limits are joined by a p-norm: the higher p, the better they overlap.
    step_norm: float = 4.0
    total_norm: float = 4.0


def fit_name(problem: Problem) -> str:
    """fp8 has a fit for each timing, and bf16 one for both."""
    return "bf16" if problem.dtype == "bf16" else problem.timing


def fitted(problem: Problem) -> Constants:
    return _fitted(problem.gpu, fit_name(problem))


@functools.cache
def _fitted(gpu: str, name: str) -> Constants:
    """A GPU that has no fit of its own takes the H100's."""
    fits = json.loads(FITTED.read_text("utf-8"))
    return Constants(**fits.get(gpu, fits[H100.name])[name])


class Table:
    """What the model needs of some configs, as a column for each fact."""

    def __init__(self, kind: Kind, configs: Sequence[HopperConfig]) -> None:
        def column(name: str) -> Array:
            return np.array([getattr(config, name) for config in configs], float)

        self.kind, self.configs = kind, configs
        self.block_m, self.block_n, self.stages = column("block_m"), column("block_n"), column("stages")
        self.swap, self.split_k, self.resident = column("swap"), column("split_k"), column("resident")
        self.cluster, self.subtile_y, self.unroll = column("cluster"), column("subtile_y"), column("unroll")
        self.subtiles = column("x_subtiles") * column("y_subtiles")
        self.share_a = np.array([1.0 + (config.multicast_operand == "a") for config in configs])
        self.share_b = np.array([1.0 + (config.multicast_operand == "b") for config in configs])
        self.overlaps = column("overlaps")
        self.spans_m, self.span_at = np.unique(self.block_m * self.share_b, return_inverse=True)
        self.store_boxes = (1 - self.swap) * self.block_m / 16 * self.block_n / column("store_columns")
        self.columns = self.block_n * self.share_a
        self.area = self.block_m * self.block_n
        self.subtile_rows = column("warpgroups") * self.subtiles * (64 + self.subtile_y)
        offsets = np.array([SCALE_BLOCK // np.gcd(config.block_n, SCALE_BLOCK) for config in configs])
        self.code = np.where(self.swap, 1, offsets) * self.unroll * self.subtiles


class _Sizes(NamedTuple):
    """One problem's numbers, or a column of each for many problems. The model then gives a row of times for each."""

    m: float | Array
    n: float | Array
    k: float | Array
    groups: float | Array
    """How many have rows."""
    mean_rows: float | Array
    rows: Array
    """Equally likely row counts of a group, along the first axis. If masked, of whole routings, along the first two."""


class _Steady(NamedTuple):
    """The terms that no size changes."""

    sms: Array
    slots: Array
    """The CTAs that run at once."""
    room: Array
    """The CTAs that fit on the whole device."""
    b_kb: Array
    on_chip: Array
    """A k block's multiplies and shared memory traffic, each to the power of the step's norm."""
    between_subtiles: Array
    ring: Array
    """A load's latency for each stage in flight, to the power of the step's norm."""
    sharing: Array
    store: Array
    epilogue: Array
    launch: Array


class _Waves(NamedTuple):
    ctas: Array
    """Tiles, times the CTAs that split each."""
    per_cta: Array
    """The tiles that the busiest CTA works through."""
    per_sm: Array
    outside_rows: Array
    """The rows of the worst tile's boxes that lie outside A or B."""


def gemm_bytes(format: WeightFormat, rows: Any, n: Any, k: Any, groups: Any = 1) -> Any:
    """Of the weights, the input and the bf16 output. `rows` counts those of all groups. Each size may be an array."""
    return groups * n * k * format.weight_bytes + rows * (k * format.activation_bytes + 2 * n)


def estimate_us(table: Table, problem: Problem, constants: Constants) -> Array:
    """The time of each config of the table."""
    load = expected_load(table.kind, problem)
    rows = mixed_counts(problem) if table.kind is Kind.MASKED else load.rows
    sizes = _Sizes(problem.m, problem.n, problem.k, load.groups, load.mean_rows, rows[..., None])
    return _estimate_us(table, problem, sizes, constants, np.power)


def fastest(table: Table, problems: Sequence[Problem], constants: Constants) -> list[int]:
    """Where `estimate_us` is lowest for each of some problems that differ only in m, n and k."""
    times = _estimate_us(table, problems[0], _columns(table.kind, problems), constants, _rough_power)
    places = times.argmin(1)
    rivals = (times <= times.min(1, keepdims=True) * (1 + _ROUGH_ERROR)).sum(1)
    if len(close := np.flatnonzero(rivals > 1)):
        sizes = _columns(table.kind, [problems[at] for at in close.tolist()])
        places[close] = _estimate_us(table, problems[0], sizes, constants, np.power).argmin(1)
    return [*places.tolist()]


def _columns(kind: Kind, problems: Sequence[Problem]) -> _Sizes:
    m, n, k = np.array([problem[1:4] for problem in problems], float).T[..., None]
    if problems[0].groups == 1 and kind is not Kind.MASKED:
        return _Sizes(m, n, k, 1, m, m[None])
    loads = [expected_load(kind, problem) for problem in problems]
    groups, mean_rows = np.array([(load.groups, load.mean_rows) for load in loads]).T[..., None]
    rows = [*map(mixed_counts, problems)] if kind is Kind.MASKED else [load.rows for load in loads]
    return _Sizes(m, n, k, groups, mean_rows, np.stack(rows, -1)[..., None])


def _estimate_us(t: Table, target: Problem, sizes: _Sizes, c: Constants, power: Callable[..., Array]) -> Array:
    """Limits are joined by a p-norm."""
    format = format_of(target.op)
    steady = _steady(t, c, format, gpu_named(target.gpu).num_sms, target.num_sms)
    waves = _waves(t, steady, sizes, target.groups)
    steps = np.ceil(sizes.k * format.activation_bytes / SCALE_BLOCK / t.split_k)  # a k block is 128 bytes in any format

    # One k block: what the CTAs on an SM must share, and the latencies that each meets alone.
    a_rows = np.minimum(t.block_m, sizes.m) if t.kind is Kind.DENSE else t.block_m
    a_kb = a_rows / t.share_a * (SCALE_BLOCK / 1024)
    fetch = c.fetch_kb * (a_kb + steady.b_kb) + c.outside_row * waves.outside_rows / waves.per_cta
    shared_limits = steady.on_chip + power(fetch, c.step_norm)
    shared_step = power(shared_limits, 1 / c.step_norm)
    # The share of k blocks that follow another within an unrolled step.
    unrolled = np.floor(steps / t.unroll) * (t.unroll - 1) / steps
    between_subtiles = steady.between_subtiles * (1 - (1 - c.overlapped) * t.overlaps * unrolled)
    subtiles = t.subtiles * (c.tensor * t.subtile_y / 128 + between_subtiles)
    step = power(shared_limits + power(subtiles, c.step_norm) + steady.ring, 1 / c.step_norm)
    step = step + steady.sharing

    # One CTA's latencies hide behind the work of another on its SM. The last epilogue hides behind nothing.
    one_cta = waves.per_cta * (steps * step + steady.epilogue)
    on_sm = np.maximum(one_cta, waves.per_sm * (steps * shared_step + steady.store)) - steady.epilogue

    rows = sizes.groups * sizes.mean_rows
    dram = c.dram_mb * gemm_bytes(format, rows, sizes.n, sizes.k, sizes.groups) / 2**20
    if target.chained:
        running = np.minimum(waves.ctas, steady.slots)
        dram = dram - np.minimum(np.minimum(running * (c.dram_mb / 1024 * t.stages * steady.b_kb), c.early), dram / 2)
    if t.kind is Kind.MASKED:
        dram = dram * (1 + _IDLE_DRAM * (_USUALLY_BUSY - waves.ctas / (waves.per_cta * steady.slots)))
    elif t.kind is Kind.DENSE:
        dram = dram * (1 + c.idle_dram * (1 - waves.ctas / (waves.per_sm * gpu_named(target.gpu).num_sms)))
    l2 = c.l2_mb / 1024 * waves.ctas * steps * (c.coalesced * a_kb + steady.b_kb)
    busy = power(power(on_sm, c.total_norm) + power(dram, c.total_norm) + power(l2, c.total_norm), 1 / c.total_norm)

    fixed = steady.launch
    if target.chained:
        fixed = fixed - c.roomy * np.minimum(steady.room / running - 1, 1)
        if t.kind is Kind.DENSE:
            fixed += c.front_mb * 3 * sizes.m * sizes.k / 2**20
    return np.asarray((busy + steady.epilogue + fixed) / 1000)


@functools.lru_cache(maxsize=256)
def _steady(t: Table, c: Constants, format: WeightFormat, device_sms: int, num_sms: int) -> _Steady:
    # Clusters cannot span GPCs, which differ in size, so those of three or more leave about one SM in ten empty.
    sms = np.minimum(device_sms * np.where(t.cluster > 2, np.where(t.resident > 1, 0.95, 0.9), 1), num_sms)
    sms = np.maximum(sms // t.cluster, 1) * t.cluster
    # For each k block: every subtile reads both its operands from shared memory, and TMA writes the stage once.
    b_rows = t.block_n * format.weight_bytes / format.activation_bytes  # of 128 bytes
    smem_kb = (t.subtile_rows + t.block_m + b_rows) * SCALE_BLOCK / 1024
    tile_kb = t.area / 512
    store = (c.store_kb + c.direct_kb * t.swap) * tile_kb + c.store_box * t.store_boxes
    store = store / np.minimum(t.split_k, 2)
    epilogue = c.tile + store + (t.split_k > 1) * (c.split + c.split_kb * tile_kb * (1 - 1 / t.split_k))
    return _Steady(
        sms=sms,
        slots=sms * (t.resident if num_sms == device_sms else 1),
        room=device_sms * t.resident,
        b_kb=b_rows / t.share_b * SCALE_BLOCK / 1024,
        on_chip=(c.tensor * t.area / 8192) ** c.step_norm + (c.smem_kb * smem_kb) ** c.step_norm,
        between_subtiles=c.subtile + (c.subtile_column + c.swap_column * t.swap) * t.subtile_y,
        ring=((c.load + c.pair * (t.share_a * t.share_b - 1)) / (t.stages - 1)) ** c.step_norm,
        sharing=c.shared_a * (t.share_a - 1) * (t.block_m <= 128) + c.shared_b * (t.share_b - 1),
        store=store,
        epilogue=epilogue,
        launch=c.launch + c.cluster * (t.cluster - 1) + c.code * t.code,
    )


def _waves(t: Table, steady: _Steady, sizes: _Sizes, groups: int) -> _Waves:
    spans_n = np.ceil(sizes.n / t.columns)
    across = spans_n * t.cluster
    outside_rows = np.minimum(spans_n * t.columns - sizes.n, t.block_n) / t.share_b
    if t.kind is Kind.MASKED:
        # Each routing has whole waves of its own, so a config that only just fills its last pays for those that spill.
        sampled = np.ceil(sizes.rows / t.spans_m).sum(1)
        each = np.maximum(np.rint(sampled * (groups / sizes.rows.shape[1])), 1)[..., t.span_at] * across
        return _Waves(
            each.mean(0), np.ceil(each / steady.slots).mean(0), np.ceil(each / steady.sms).mean(0), outside_rows
        )
    if t.kind is Kind.CONTIGUOUS:
        # Work is dealt out by the block, whatever the routing. That only decides how far a short tile moves down each.
        pieces = np.ceil(sizes.m / (GROUP_ALIGNMENT * t.share_b)) * across
        down = np.ceil(sizes.rows / t.block_m).sum(0) / np.ceil(sizes.rows / GROUP_ALIGNMENT).sum(0)
        per_cta, per_sm = np.ceil(pieces / steady.slots), np.ceil(pieces / steady.sms)
        return _Waves(pieces * down, per_cta * down, per_sm * down, outside_rows)
    ctas = np.ceil(sizes.m / (t.block_m * t.share_b)) * across
    outside_rows += (t.share_a - 1) * np.minimum(np.maximum(t.block_m - sizes.m, 0), t.block_m / 2)
    return _Waves(ctas, np.ceil(ctas / steady.slots), np.ceil(ctas / steady.sms), outside_rows)


def _rough_power(base: Array, exponent: float) -> Array:
    """Powers are most of the model's cost. In single precision, NumPy has vector instructions for `exp` and `log`."""
    logarithm = np.log(base.astype(np.float32))
    logarithm *= exponent
    return np.asarray(np.exp(logarithm, out=logarithm), float)
