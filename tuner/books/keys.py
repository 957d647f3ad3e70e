"""Turns what a caller asks for into a whole, checked key."""

import functools
import os
from collections.abc import Callable

from tilebook.kernels.errors import InputError
from tilebook.kernels.gpus import H100, Gpu, gpu_named
from tilebook.kernels.runtime.devices import visible_devices
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.ops import OPS, op_named

TIMINGS = ("chained", "plain")

# Far above any model's, and low enough that rows, columns and tile counts fit the kernels' 32-bit indices.
MAX_M = 1 << 24
MAX_N = 1 << 20
MAX_K = 1 << 18
MAX_GROUPS = 4096


def default_gpu() -> Gpu:
    """`TILEBOOK_GPU`, else this machine's first GPU, else the H100 SXM."""
    if name := os.environ.get("TILEBOOK_GPU"):
        return _find_gpu(name)
    devices = visible_devices()
    return devices[0].gpu if devices else H100


def make_problem(
    m: int,
    n: int,
    k: int | None = None,
    groups: int | None = None,
    *,
    op: str | None = None,
    dtype: str | None = None,
    gpu: str | None = None,
    num_sms: int | None = None,
    space: str | None = None,
    timing: str | None = None,
) -> Problem:
    """Fills in the default of each field that is None, and raises `InputError` for a field at fault."""
    return problem_maker(groups, op, dtype, gpu, num_sms, space, timing)(m, n, k)


def problem_maker(
    groups: int | None,
    op: str | None,
    dtype: str | None,
    gpu: str | None,
    num_sms: int | None,
    space: str | None,
    timing: str | None,
) -> Callable[[int, int, int | None], Problem]:
    """`make_problem` in two steps, for the many problems of a batch that differ only in m, n and k."""
    groups = _within("groups", 1 if groups is None else groups, MAX_GROUPS)
    record = op_named(op or ("gemm_masked" if groups > 1 else "gemm"))
    name, uses_k, check = record.name, record.uses_k, record.check
    if groups > 1 and not record.grouped:
        raise InputError("groups", f"{name} has no groups, so it must be 1, not {groups}")
    target = _find_gpu(gpu) if gpu else default_gpu()
    spaces = _spaces_on(name, target)
    if not spaces:
        raise InputError("gpu", f"{target.name} cannot run {name}")
    cap = target.num_sms if num_sms is None else _within("num_sms", num_sms, target.num_sms)
    rest = (
        groups,
        _one_of("dtype", dtype, record.dtypes, name),
        target.name,
        cap if record.obeys_cap else target.num_sms,  # an op that ignores the cap has one result for all caps
        _one_of("space", space, spaces, f"{name} on {target.name}"),
        _one_of("timing", timing, TIMINGS, name),
    )

    def make(m: int, n: int, k: int | None) -> Problem:
        if uses_k and k is None:
            raise InputError("k", f"{name} needs it")
        if k and not uses_k:
            raise InputError("k", f"{name} has only m rows and n columns, so leave it out")
        k = k or 0
        if not (0 < m <= MAX_M and 0 < n <= MAX_N and uses_k <= k <= MAX_K):
            for field, value, limit in ("m", m, MAX_M), ("n", n, MAX_N), ("k", k, MAX_K):
                _within(field, value, limit)
        problem = Problem._make((name, m, n, k, *rest))
        check(problem)
        return problem

    return make


@functools.cache
def _spaces_on(op: str, gpu: Gpu) -> tuple[str, ...]:
    return OPS[op].spaces_on(gpu)


def _find_gpu(name: str) -> Gpu:
    try:
        return gpu_named(name)
    except InputError:
        visible_devices()  # an unlisted GPU may be this machine's own
        return gpu_named(name)


def _within(field: str, value: int, limit: int) -> int:
    if not 1 <= value <= limit:
        raise InputError(field, f"must be from 1 to {limit:,}, not {value:,}")
    return value


def _one_of(field: str, value: str | None, choices: tuple[str, ...], subject: str) -> str:
    if not value:
        return choices[0]
    if value not in choices:
        raise InputError(field, f"{subject} takes {' or '.join(choices)}, not {value[:80]!r}")
    return value
