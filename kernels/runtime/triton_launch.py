"""Runs a Triton build on tensors: as a cubin on a GPU, or in Triton's interpreter on the CPU."""

import struct
from typing import Any

import torch

from tilebook.kernels.runtime.loaded import Grid, load
from tilebook.kernels.runtime.pending import Launcher, Pending, submit
from tilebook.kernels.runtime.triton_build import SCRATCH_POINTERS, TritonBuild
from tilebook.kernels.tensors import gpu_of, stream_getter

_NO_SCRATCH = (0,) * SCRATCH_POINTERS


def run(
    build: TritonBuild, grid: Grid, device: torch.device, pdl: bool, *arguments: torch.Tensor | float | None
) -> None:
    """`pdl` needs a constant `PDL`, true on GPUs that have it, under which the kernel waits for the one before it.

    Its pointers come before its numbers, and 0 or None stands for one that it does not use.
    """
    if 0 in grid:
        return
    count = sum(name[0] == "*" for name in build.types)
    tensors = [value if isinstance(value, torch.Tensor) else None for value in arguments[:count]]
    submit(Pending(build, tensors, lambda: bind(build, grid, device, pdl, arguments[count:])))


def bind(build: TritonBuild, grid: Grid, device: torch.device, pdl: bool, numbers: tuple[Any, ...]) -> Launcher:
    """Loads the build. The launcher takes a tensor or None for each of its pointers."""
    if device.type == "cpu":
        return _bind_interpreter(build, grid, numbers)
    pdl, count = pdl and gpu_of(device).has_pdl, len(build.types) - len(numbers)
    send = load(build, device.index).bind(grid, pdl, struct.Struct(f"={count}Q"), *numbers, *_NO_SCRATCH)
    stream = stream_getter(device)

    def launcher(*tensors: torch.Tensor | None) -> None:
        send(stream(), *[0 if tensor is None else tensor.data_ptr() for tensor in tensors])

    return launcher


def _bind_interpreter(build: TritonBuild, grid: Grid, numbers: tuple[Any, ...]) -> Launcher:
    def launcher(*tensors: torch.Tensor | None) -> None:
        pointers = (0 if tensor is None else tensor for tensor in tensors)
        build.function()[grid](*pointers, *numbers, **{name: name != "PDL" and on for name, on in build.constants})

    return launcher
