"""Compiles CUDA C++ in this process. It needs NVRTC's library, but neither a GPU nor nvcc."""

import functools
from collections.abc import Mapping
from typing import Any

from tilebook.kernels.errors import CompileError


@functools.cache
def _bindings() -> Any:
    try:
        from cuda.bindings import nvrtc

        nvrtc.nvrtcVersion()
    except (ImportError, RuntimeError, OSError) as error:
        raise CompileError("NVRTC is missing: install a CUDA build of torch, or nvidia-cuda-nvrtc") from error
    return nvrtc


@functools.cache
def available() -> bool:
    try:
        _bindings()
    except CompileError:
        return False
    return True


@functools.cache
def version() -> str:
    _, major, minor = _bindings().nvrtcVersion()
    return f"NVRTC {major}.{minor}"


def options(architecture: str) -> list[str]:
    # NVRTC's own cache would start the CUDA driver in each compiling process, only to repeat Tilebook's.
    no_cache = ["--no-cache"] if _bindings().nvrtcVersion()[1:] >= (12, 9) else []
    return [f"--gpu-architecture={architecture}", "--std=c++20", "--ptxas-options=-v", *no_cache]


def compile_cubin(main: str, files: Mapping[str, str], architecture: str) -> tuple[bytes, str]:
    """Compiles the file named `main`, which may include the others. Returns the cubin and ptxas's report."""
    nvrtc = _bindings()
    names = [name for name in files if name != main]
    _, program = nvrtc.nvrtcCreateProgram(
        files[main].encode(),
        main.encode(),
        len(names),
        [files[name].encode() for name in names],
        [name.encode() for name in names],
    )
    try:
        flags = [option.encode() for option in options(architecture)]
        (status,) = nvrtc.nvrtcCompileProgram(program, len(flags), flags)
        log = bytearray(nvrtc.nvrtcGetProgramLogSize(program)[1])
        nvrtc.nvrtcGetProgramLog(program, log)
        report = log.decode().rstrip("\0\n")
        if status:
            raise CompileError(" ".join(report.split()) or status.name)
        image = bytearray(nvrtc.nvrtcGetCUBINSize(program)[1])
        nvrtc.nvrtcGetCUBIN(program, image)
        return bytes(image), report
    finally:
        nvrtc.nvrtcDestroyProgram(program)
