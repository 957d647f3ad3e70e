"""Checks the matmul's operands, and launches it with one config."""

import torch

from tilebook.kernels.attention.matmul_config import MatmulConfig, matmul_build
from tilebook.kernels.attention.matrices import all_aligned, check_matrix, row_stride
from tilebook.kernels.errors import InputError
from tilebook.kernels.runtime import triton_launch
from tilebook.kernels.sizes import ceil_div
from tilebook.kernels.tensors import check_device, gpu_of
from tilebook.kernels.vectors import vector_length


def empty_product(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    """Checks matrices of the shapes [m, k] and [k, n], and allocates their product."""
    device = check_device("a", a)
    check_matrix("a", a, device, (torch.float16,))
    check_matrix("b", b, device, (torch.float16,))
    if b.shape[0] != a.shape[1]:
        raise InputError("b", f"has {b.shape[0]} rows, but a has {a.shape[1]} columns")
    return a.new_empty(a.shape[0], b.shape[1])


def launch(
    config: MatmulConfig, a: torch.Tensor, b: torch.Tensor, out: torch.Tensor, pdl: bool, tensor_cores: bool = True
) -> None:
    """Fills the tensor that `empty_product` gave."""
    gpu, aligned = gpu_of(a.device), all_aligned(a, b, out)
    if fault := config.fault(gpu):
        raise InputError("config", f"{config}: {fault}")
    (m, k), n, vector = a.shape, b.shape[1], vector_length("fp16", aligned)
    triton_launch.run(
        matmul_build(config, aligned, gpu, tensor_cores),
        (ceil_div(m, config.block_m) * ceil_div(n, config.block_n), 1, 1),
        a.device,
        pdl,
        *(a, b, out, m),
        *(size // vector for size in (n, k, row_stride(a), row_stride(b))),
    )
