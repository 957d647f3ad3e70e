"""DeepGEMM's `utils`: its casts to fp8, in plain torch as there, and its helpers for layouts."""

import torch

from tilebook.kernels.errors import InputError
from tilebook.kernels.rows.quantize_launch import empty_scales
from tilebook.kernels.rows.quantize_reference import quantize_reference, quantize_weights
from tilebook.kernels.sizes import GROUP_ALIGNMENT, SCALE_BLOCK, ceil_div, round_up
from tilebook.kernels.tensors import VECTOR_BYTES, check_tensor

__all__ = [
    "align",
    "ceil_div",
    "get_m_alignment_for_contiguous_layout",
    "get_mk_alignment_for_contiguous_layout",
    "get_mn_major_tma_aligned_tensor",
    "get_theoretical_mk_alignment_for_contiguous_layout",
    "get_tma_aligned_size",
    "per_block_cast_to_fp8",
    "per_token_cast_to_fp8",
    "set_mk_alignment_for_contiguous_layout",
]

align = round_up


def per_token_cast_to_fp8(
    x: torch.Tensor, use_ue8m0: bool, gran_k: int = SCALE_BLOCK, use_packed_ue8m0: bool = False
) -> tuple[torch.Tensor, torch.Tensor]:
    """fp8 values, and a row-major scale for each 128 of a row. `tilebook.quantize` does this in one kernel."""
    if use_packed_ue8m0:
        raise InputError("use_packed_ue8m0", "must be False: these kernels take fp32 scales")
    values, scales = quantize_reference(_padded(x, use_ue8m0, gran_k))
    return values[:, : x.shape[1]].contiguous(), scales


def per_block_cast_to_fp8(
    x: torch.Tensor, use_ue8m0: bool, gran_k: int = SCALE_BLOCK
) -> tuple[torch.Tensor, torch.Tensor]:
    """fp8 values, and a scale for each block of 128x128."""
    values, scales = quantize_weights(_padded(x, use_ue8m0, gran_k))
    return values[:, : x.shape[1]].contiguous(), scales


def _padded(x: torch.Tensor, use_ue8m0: bool, gran_k: int) -> torch.Tensor:
    if use_ue8m0:
        raise InputError("use_ue8m0", "must be False: scales are not rounded to powers of two")
    if gran_k != SCALE_BLOCK:
        raise InputError("gran_k", f"only {SCALE_BLOCK} is supported, not {gran_k}")
    if x.dim() != 2:
        raise InputError("x", f"must have 2 dimensions, not {x.dim()}")
    return torch.nn.functional.pad(x, (0, -x.shape[1] % SCALE_BLOCK))


def set_mk_alignment_for_contiguous_layout(value: int) -> None:
    if value != GROUP_ALIGNMENT:
        raise InputError("value", f"groups always start on a multiple of {GROUP_ALIGNMENT} rows, not of {value}")


def get_theoretical_mk_alignment_for_contiguous_layout(
    expected_m: int | None = None, num_groups: int | None = None
) -> int:
    """The best alignment for a load, of the one that there is."""
    return GROUP_ALIGNMENT


def get_mk_alignment_for_contiguous_layout() -> int:
    return GROUP_ALIGNMENT


get_m_alignment_for_contiguous_layout = get_mk_alignment_for_contiguous_layout


def get_tma_aligned_size(mn: int, element_size: int) -> int:
    """The count of elements, `mn` or a few more, that fills whole 16-byte units."""
    if element_size < 1 or VECTOR_BYTES % element_size:
        raise InputError("element_size", f"must divide {VECTOR_BYTES}, not {element_size}")
    return round_up(mn, VECTOR_BYTES // element_size)


def get_mn_major_tma_aligned_tensor(sf: torch.Tensor) -> torch.Tensor:
    """The scales, [m, k / 128] or [groups, m, k / 128], column-major and padded. A copy unless they already are."""
    check_tensor("sf", sf, sf.device, (torch.float32,))
    if sf.dim() not in (2, 3):
        raise InputError("sf", f"must have 2 or 3 dimensions, not {sf.dim()}")
    if sf.stride() == empty_scales(sf.shape, torch.device("meta")).stride():
        return sf
    return empty_scales(sf.shape, sf.device).copy_(sf)
