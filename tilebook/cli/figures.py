"""Configs and times as tables show them. A newer service may name ops and fields that this client lacks."""

from collections.abc import Iterable
from contextlib import suppress

from tilebook.kernels.config import INSTEAD, Fields
from tilebook.kernels.errors import InputError
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.books.results import mean_gain
from tilebook.tuner.ops import OPS, space_of

# Well below this many flops per byte, memory is what limits a kernel, and bandwidth is the figure to judge it by.
_COMPUTE_BOUND = 100


def config_text(problem: Problem, config: Fields) -> str:
    with suppress(KeyError, InputError):
        own = str(space_of(problem).config_type.from_fields(config))
        return f"{config[INSTEAD]}, else {own}" if config.get(INSTEAD) else own
    return " ".join(f"{name}={value}" for name, value in config.items())


def variant_text(op: str | None, variant: str) -> str:
    """Without the fields that have their defaults."""
    fields = OPS[op].variant.items() if op in OPS else ()
    defaults = {f"{name}={field.default}" for name, field in fields}
    return ",".join(part for part in variant.split(",") if part not in defaults)


def rate_text(problem: Problem, time_us: float) -> str:
    if problem.op not in OPS:
        return ""
    work = OPS[problem.op].work(problem)
    if work.flops >= _COMPUTE_BOUND * work.bytes:
        return f"{work.flops / time_us / 1e6:.0f} TFLOP/s"
    return f"{work.bytes / time_us / 1e3:.0f} GB/s"


def gain_text(times: Iterable[tuple[float | None, float | None]]) -> str:
    """The geometric mean of the baseline's time over the tuned one, for (tuned, baseline) pairs that have both."""
    return f"{gain:.2f}x" if (gain := mean_gain(times)) else ""
