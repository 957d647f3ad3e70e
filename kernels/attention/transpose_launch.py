"""Checks a matrix, and launches its transpose with one config."""

import torch

from tilebook.kernels.attention.matrices import all_aligned, check_matrix, row_stride
from tilebook.kernels.attention.transpose_config import TransposeConfig, transpose_build
from tilebook.kernels.errors import InputError
from tilebook.kernels.rows.layout import FLOATS
from tilebook.kernels.runtime import triton_launch
from tilebook.kernels.sizes import ceil_div
from tilebook.kernels.tensors import DTYPE_NAMES, check_device, gpu_of
from tilebook.kernels.vectors import vector_length


def empty_transposed(x: torch.Tensor) -> torch.Tensor:
    check_matrix("x", x, check_device("x", x), FLOATS)
    return x.new_empty(x.shape[1], x.shape[0])


def launch(config: TransposeConfig, x: torch.Tensor, out: torch.Tensor, pdl: bool) -> None:
    """Fills the tensor that `empty_transposed` gave."""
    if fault := config.fault():
        raise InputError("config", f"{config}: {fault}")
    (m, n), dtype, aligned = x.shape, DTYPE_NAMES[x.dtype], all_aligned(x)
    vector = vector_length(dtype, aligned)
    triton_launch.run(
        transpose_build(config, dtype, aligned, gpu_of(x.device)),
        (ceil_div(m, config.block_m) * ceil_div(n, config.block_n), 1, 1),
        x.device,
        pdl,
        *(x, out, m, n // vector, row_stride(x) // vector),
    )
