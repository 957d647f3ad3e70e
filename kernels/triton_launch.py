"""Runs a Triton build on tensors: as a cubin on a GPU, or in Triton's interpreter on the CPU."""

import torch

from tilebook.kernels.loaded import Grid, load
from tilebook.kernels.tensors import current_stream, gpu_of
from tilebook.kernels.triton_build import SCRATCH_POINTERS, TritonBuild

_NO_SCRATCH = (0,) * SCRATCH_POINTERS


def run(build: TritonBuild, grid: Grid, device: torch.device, pdl: bool, *arguments: torch.Tensor | float) -> None:
    """Every kernel has a constant `PDL`, true on GPUs that have it, under which it waits for the kernel before it."""
    if 0 in grid:
        return
    if device.type == "cpu":
        build.function()[grid](*arguments, **dict(build.constants) | {"PDL": False})
        return
    values = [value.data_ptr() if isinstance(value, torch.Tensor) else value for value in arguments]
    pdl = pdl and gpu_of(device).has_pdl
    load(build, device.index).launch(grid, current_stream(device), pdl, *values, *_NO_SCRATCH)
