"""Shortens the time that tests spend in Triton's interpreter."""

import dataclasses
import functools
import os

import numpy as np
from triton.runtime import interpreter


def speed_up():
    """Leaves out work that changes no result, which is half of it."""
    # It checks each integer operation for overflow, and then drops the outcome unless `debug` is on.
    builder = interpreter.interpreter_builder
    builder.options = dataclasses.replace(builder.options, sanitize_overflow=builder.options.debug)

    np_dtype, by_name = interpreter._get_np_dtype, {}

    def cached_np_dtype(dtype):
        if type(dtype) is not interpreter.tl.dtype:
            return np_dtype(dtype)
        return by_name.get(dtype.name) or by_name.setdefault(dtype.name, np_dtype(dtype))

    interpreter._get_np_dtype = cached_np_dtype

    # It patches `triton.language` again at each call of a device function. Once for each module and launch is enough.
    patch, launch, scopes = interpreter._patch_lang, interpreter.GridExecutor.__call__, {}

    def patch_once(function):
        if id(function.__globals__) not in scopes:
            scopes[id(function.__globals__)] = patch(function)
        return scopes[id(function.__globals__)]

    @functools.wraps(launch)
    def launch_afresh(*arguments, **options):
        scopes.clear()
        return launch(*arguments, **options)

    interpreter._patch_lang, interpreter.GridExecutor.__call__ = patch_once, launch_afresh


def prefer_large_tiles(monkeypatch):
    """For tests of what calls the Triton GEMM. The interpreter's time goes by the number of tiles, not their size.

    The cost model spreads a small GEMM over all SMs. `tests/kernels` runs those small tiles.
    """
    from tilebook.tuner.ops.gemm.portable import TritonSpace

    def tiles_then_area(space, columns, problem):
        block_m, block_n = columns[:2]
        return np.ceil(problem.m / block_m) * np.ceil(problem.n / block_n) + block_m * block_n / 2**17

    if os.environ.get("TRITON_INTERPRET") == "1":
        monkeypatch.setattr(TritonSpace, "_estimate_ns", tiles_then_area)
