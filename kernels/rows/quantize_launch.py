"""Launches the quantiser, and lays out its scales as the GEMMs read them fastest."""

import torch

from tilebook.kernels.errors import InputError
from tilebook.kernels.rows.layout import FLOATS
from tilebook.kernels.rows.quantize_config import QuantizeConfig, quantize_build
from tilebook.kernels.runtime import triton_launch
from tilebook.kernels.sizes import SCALE_BLOCK, ceil_div, round_up
from tilebook.kernels.tensors import DTYPE_NAMES, VECTOR_BYTES, check_device, check_tensor, check_vector_rows, gpu_of


def empty_scales(shape: tuple[int, ...], device: torch.device) -> torch.Tensor:
    """Scales of the shape [..., m, k / 128], column-major, with each column padded to 16 bytes."""
    *planes, m, k_blocks = shape
    return torch.empty(*planes, k_blocks, round_up(m, 4), device=device, dtype=torch.float32).mT[..., :m, :]


def empty_quantized(x: torch.Tensor, gated: bool = False) -> tuple[torch.Tensor, torch.Tensor]:
    """Checks activations of the shape [m, k] or [groups, m, k], and allocates their fp8 values and scales.

    Gated ones hold a gate and its input side by side, so the values are half as wide.
    """
    device = check_device("x", x)
    check_tensor("x", x, device, FLOATS)
    multiple = SCALE_BLOCK << gated
    if x.dim() not in (2, 3) or x.shape[-1] == 0 or x.shape[-1] % multiple:
        raise InputError("x", f"must be [m, k] or [groups, m, k], k a multiple of {multiple}, not {list(x.shape)}")
    check_vector_rows("x", x)
    if x.dim() == 3 and min(x.shape[:2]) > 1 and x.stride(0) != x.shape[1] * x.stride(1):
        raise InputError("x", f"its groups must follow each other without a gap, but its strides are {x.stride()}")
    values = torch.empty(*x.shape[:-1], x.shape[-1] >> gated, dtype=torch.float8_e4m3fn, device=device)
    return values, empty_scales((*x.shape[:-1], x.shape[-1] // multiple), device)


def launch(config: QuantizeConfig, x: torch.Tensor, values: torch.Tensor, scales: torch.Tensor, pdl: bool) -> None:
    """Fills the tensors that `empty_quantized` gave, with the gated form if they were made for it."""
    gpu = gpu_of(x.device)
    if not gpu.has_fp8:
        raise InputError("x", f"is on {gpu.name}, which has no fp8")
    if reason := config.unsupported_reason():
        raise InputError("config", f"{config}: {reason}")
    blocks, gated = values.numel() // SCALE_BLOCK, x.shape[-1] == 2 * values.shape[-1]
    *_, m, k_blocks = scales.shape
    row_stride = x.stride(-2) if m > 1 else x.stride(0)
    triton_launch.run(
        quantize_build(config, DTYPE_NAMES[x.dtype], gpu, gated),
        (ceil_div(blocks, config.blocks), 1, 1),
        x.device,
        pdl,
        *(x, values, scales, blocks, k_blocks, m, row_stride * x.itemsize // VECTOR_BYTES, scales.stride(-1)),
    )
