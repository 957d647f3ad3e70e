"""Turns what a caller asks for into a whole, checked key."""

import functools
import os
import re
from collections.abc import Callable, Mapping
from typing import Any

from tilebook.kernels.errors import InputError
from tilebook.kernels.gpus import H100, Gpu, gpu_named
from tilebook.kernels.runtime.devices import visible_devices
from tilebook.tuner.books.problem import MAX_OP_LENGTH, SIZES, Problem
from tilebook.tuner.books.variants import checked_variant, pairs_of, variant_of
from tilebook.tuner.ops import OPS, OUTLINED, invariance, op_named

TIMINGS = ("chained", "plain")
AUTOTUNE = "autotune"
"""The space of a user's `@triton.autotune` kernel, whose configs only that kernel's process knows."""

# Far above any model's, and low enough that rows, columns and tile counts fit the kernels' 32-bit indices.
MAX_M = 1 << 24
MAX_N = 1 << 20
MAX_K = 1 << 18
MAX_GROUPS = 4096
_MAX_SMS = 4096

WORD = re.compile(r"[\w.-]{1,64}", re.ASCII)
OP_NAME = re.compile(rf"[\w.:<>%/-]{{1,{MAX_OP_LENGTH}}}", re.ASCII)

CHOICES = tuple(name for name in Problem._fields if name not in SIZES)
"""The parameters of `problem_maker`."""


def default_gpu() -> Gpu:
    """`TILEBOOK_GPU`, else this machine's first GPU, else the H100 SXM."""
    if name := os.environ.get("TILEBOOK_GPU"):
        return _find_gpu(name)
    devices = visible_devices()
    return devices[0].gpu if devices else H100


def gpu_of(name: str | None) -> Gpu:
    return _find_gpu(name) if name else default_gpu()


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
    variant: str | None = None,
) -> Problem:
    """Fills in the default of each field that is None, and raises `InputError` for a field at fault."""
    return problem_maker(op, groups, dtype, gpu, num_sms, space, timing, variant)(m, n, k)


def problem_maker(
    op: str | None,
    groups: int | None,
    dtype: str | None,
    gpu: str | None,
    num_sms: int | None,
    space: str | None,
    timing: str | None,
    variant: str | None,
) -> Callable[[int, int, int | None], Problem]:
    """`make_problem` in two steps, for the many problems of a batch that differ only in m, n and k."""
    groups = 1 if groups is None else _within("groups", groups, MAX_GROUPS)
    record = op_named(op or ("gemm_masked" if groups > 1 else "gemm"))
    name, uses_k, check = record.name, record.uses_k, record.check
    if groups > 1 and not record.grouped:
        raise InputError("groups", f"{name} has no groups, so it must be 1, not {groups}")
    target = gpu_of(gpu)
    spaces = _spaces_on(name, target) if name in OPS else record.spaces_on(target)
    if not spaces:
        raise InputError("gpu", f"{target.name} cannot run {name}")
    if space in invariance.NAMES and space not in spaces:
        space = next((each for each in spaces if record.spaces[each].same_bits), space)
    cap = target.num_sms if num_sms is None else _within("num_sms", num_sms, target.num_sms)
    rest = (
        groups,
        _one_of("dtype", dtype, record.dtypes, name) if dtype else record.dtypes[0],
        target.name,
        cap if record.obeys_cap else target.num_sms,  # an op that ignores the cap has one result for all caps
        _one_of("space", space, spaces, f"{name} on {target.name}") if space else spaces[0],
        _one_of("timing", timing, TIMINGS, name) if timing else TIMINGS[0],
        checked_variant(variant or "", record.variant, name) if variant or record.variant else "",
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
        problem = tuple.__new__(Problem, (name, m, n, k) + rest)  # noqa: RUF005 (half the time of `_make`)
        check(problem)
        return problem

    return make


def foreign_problem(fields: Mapping[str, Any]) -> Problem:
    """The key of an op whose code this process lacks. Only its form is checked. It must name dtype and space."""
    given = {name: value for name, value in fields.items() if value not in (None, "")}
    if not OP_NAME.fullmatch(op := given.get("op", "")):
        raise InputError("op", f"must be 1 to {MAX_OP_LENGTH} letters, digits and _.:<>%/-, not {op[:80]!r}")
    for name in ("dtype", "space"):
        if not WORD.fullmatch(given.get(name, "")):
            raise InputError(name, "must be a plain word")
    target = _find_gpu(given["gpu"]) if "gpu" in given else default_gpu()
    # An autotuned kernel's is no cap but its card's own count, and cards of one name differ: an RTX 3080 has 68 or 70.
    most_sms = _MAX_SMS if given["space"] == AUTOTUNE else target.num_sms
    return Problem(
        op=op,
        m=_within("m", given["m"], MAX_M),
        n=_within("n", given["n"], MAX_N),
        k=_within("k", given["k"], MAX_K) if given.get("k") else 0,
        groups=_within("groups", given.get("groups", 1), MAX_GROUPS),
        dtype=given["dtype"],
        gpu=target.name,
        num_sms=_within("num_sms", given.get("num_sms", target.num_sms), most_sms),
        space=given["space"],
        timing=_one_of("timing", given.get("timing", TIMINGS[0]), TIMINGS, op),
        variant=variant_of(**pairs_of(given.get("variant", ""))),
    )


def autotune_problem(kernel: str, variant: str, gpu: Gpu) -> Problem:
    """The key of a user's Triton kernel. Its sizes and dtypes are all in the variant."""
    if "." not in kernel or kernel in OPS or kernel in OUTLINED:
        raise InputError("op", f"must be a kernel's name with its module in front, not {kernel[:80]!r}")
    target = {"gpu": gpu.name, "num_sms": gpu.num_sms}
    return foreign_problem(
        {"op": kernel, "m": 1, "n": 1, "dtype": "any", "space": AUTOTUNE, "variant": variant} | target
    )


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


def _one_of(field: str, value: str, choices: tuple[str, ...], subject: str) -> str:
    if value not in choices:
        raise InputError(field, f"{subject} takes {' or '.join(choices)}, not {value[:80]!r}")
    return value
