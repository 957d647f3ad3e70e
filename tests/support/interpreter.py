"""Halves the time of Triton's interpreter, by leaving out work that changes no result."""

import dataclasses
import functools

from triton.runtime import interpreter


def speed_up():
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
