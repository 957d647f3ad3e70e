"""DeepGEMM's names, argument order and layouts, on Tilebook's kernels: `from tilebook import deep_gemm`.

An option that would change the result, and that these kernels do not have, raises `InputError`.
It adapts `client.ops`, and adds only the zeros that DeepGEMM writes for padding.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch

from tilebook.client.ops import gemm
from tilebook.client.runtime import picker
from tilebook.deep_gemm import utils as utils
from tilebook.deep_gemm.padding import zero_padding
from tilebook.deep_gemm.utils import (
    get_m_alignment_for_contiguous_layout,
    get_mk_alignment_for_contiguous_layout,
    get_mn_major_tma_aligned_tensor,
    get_theoretical_mk_alignment_for_contiguous_layout,
    get_tma_aligned_size,
    per_block_cast_to_fp8,
    per_token_cast_to_fp8,
    set_mk_alignment_for_contiguous_layout,
)
from tilebook.kernels.errors import InputError
from tilebook.kernels.sizes import GROUP_ALIGNMENT, SCALE_BLOCK, ceil_div
from tilebook.kernels.tensors import check_tensor, gpu_of

__all__ = [
    "fp8_fp4_gemm_nt",
    "fp8_gemm_nt",
    "fp8_m_grouped_gemm_nt_masked",
    "get_m_alignment_for_contiguous_layout",
    "get_mk_alignment_for_contiguous_layout",
    "get_mn_major_tma_aligned_tensor",
    "get_num_sms",
    "get_pdl",
    "get_theoretical_mk_alignment_for_contiguous_layout",
    "get_tma_aligned_size",
    "m_grouped_fp8_fp4_gemm_nt_contiguous",
    "m_grouped_fp8_fp4_gemm_nt_masked",
    "m_grouped_fp8_gemm_nt_contiguous",
    "m_grouped_fp8_gemm_nt_masked",
    "per_block_cast_to_fp8",
    "per_token_cast_to_fp8",
    "set_constant_weights",
    "set_mk_alignment_for_contiguous_layout",
    "set_num_sms",
    "set_pdl",
    "transform_sf_into_required_layout",
]

_Scaled = Sequence[torch.Tensor]  # fp8 values and their scales
_Recipe = Sequence[int] | None

_RECIPE, _RECIPE_A, _RECIPE_B = (1, SCALE_BLOCK, SCALE_BLOCK), (1, SCALE_BLOCK), (SCALE_BLOCK, SCALE_BLOCK)


@dataclass
class _Settings:
    pdl: bool = False  # as in DeepGEMM
    constant_weights: bool = False


_settings = _Settings()


def set_pdl(enabled: bool) -> None:
    """Lets each GEMM start while the kernel before it still runs."""
    _settings.pdl = bool(enabled)


def get_pdl() -> bool:
    return _settings.pdl


def set_constant_weights(constant: bool) -> None:
    """Tilebook's own: promises that no kernel in flight writes any `b` or its scales.

    With `set_pdl(True)`, they are then fetched while earlier kernels still run.
    """
    _settings.constant_weights = bool(constant)


def set_num_sms(num_sms: int) -> None:
    """Caps the CTAs of every Tilebook GEMM in this process. 0 means no cap."""
    count = gpu_of(_current_device()).num_sms
    if not 0 <= num_sms <= count:
        raise InputError("num_sms", f"must be from 0, for all of them, to {count}, not {num_sms}")
    picker.set_cap(num_sms)


def get_num_sms() -> int:
    return picker.num_sms(_current_device())


def fp8_gemm_nt(
    a: _Scaled,
    b: _Scaled,
    d: torch.Tensor,
    c: torch.Tensor | None = None,
    recipe: _Recipe = None,
    recipe_a: _Recipe = None,
    recipe_b: _Recipe = None,
    compiled_dims: str = "nk",
    disable_ue8m0_cast: bool = False,
    alpha: float | None = None,
    epilogue: object = None,
) -> None:
    if c is not None:
        raise InputError("c", "adding to an existing matrix is not supported")
    _check_absent("alpha", alpha)
    _check_absent("epilogue", epilogue)
    _check_options(recipe, recipe_a, recipe_b, compiled_dims, disable_ue8m0_cast, d)
    _run(gemm.DENSE, a, b, d)


def m_grouped_fp8_gemm_nt_contiguous(
    a: _Scaled,
    b: _Scaled,
    d: torch.Tensor,
    grouped_layout: torch.Tensor,
    recipe: _Recipe = None,
    recipe_a: _Recipe = None,
    recipe_b: _Recipe = None,
    compiled_dims: str = "nk",
    disable_ue8m0_cast: bool = False,
    use_psum_layout: bool = False,
    ensure_zero_padding: bool = True,  # DeepGEMM heeds it only on Blackwell, and the next only to choose a config
    expected_m_for_psum_layout: int | None = None,
    epilogue: object = None,
) -> None:
    _check_absent("epilogue", epilogue)
    _check_options(recipe, recipe_a, recipe_b, compiled_dims, disable_ue8m0_cast, d)
    _run(gemm.CONTIGUOUS, a, b, d, _row_groups(grouped_layout, b, d) if use_psum_layout else grouped_layout)
    if not use_psum_layout:  # which marks no rows
        zero_padding(d, grouped_layout, _settings.pdl)


def _row_groups(ends: torch.Tensor, b: _Scaled, d: torch.Tensor) -> torch.Tensor:
    """The prefix-sum layout has the row at which each group ends, and the next starts on a multiple of 128.

    As in DeepGEMM, the rest of a group's last block counts as its rows.
    """
    check_tensor("grouped_layout", ends, d.device, (torch.int32,), (len(b[0]),))
    block_starts = torch.arange(len(d), dtype=torch.int32, device=d.device) & -GROUP_ALIGNMENT
    # Past the last end this gives the number of groups, which the kernels take for padding as they take -1.
    return torch.searchsorted(ends, block_starts, right=True, out_int32=True)


def m_grouped_fp8_gemm_nt_masked(
    a: _Scaled,
    b: _Scaled,
    d: torch.Tensor,
    masked_m: torch.Tensor,
    expected_m: int,
    recipe: _Recipe = None,
    recipe_a: _Recipe = None,
    recipe_b: _Recipe = None,
    compiled_dims: str = "nk",
    disable_ue8m0_cast: bool = False,
    epilogue: object = None,
) -> None:
    _check_absent("epilogue", epilogue)
    _check_options(recipe, recipe_a, recipe_b, compiled_dims, disable_ue8m0_cast, d)
    _run(gemm.MASKED, a, b, d, masked_m, expected_m)


fp8_fp4_gemm_nt = fp8_gemm_nt
m_grouped_fp8_fp4_gemm_nt_contiguous = m_grouped_fp8_gemm_nt_contiguous
m_grouped_fp8_fp4_gemm_nt_masked = fp8_m_grouped_gemm_nt_masked = m_grouped_fp8_gemm_nt_masked


def transform_sf_into_required_layout(
    sf: torch.Tensor,
    mn: int,
    k: int,
    recipe: Sequence[int],
    num_groups: int | None = None,
    is_sfa: bool | None = None,
    disable_ue8m0_cast: bool = False,
    psum_layout: torch.Tensor | None = None,
) -> torch.Tensor:
    """Activations' scales become column-major. Weights' scales are right as they are."""
    _check_absent("psum_layout", psum_layout)
    _check_ue8m0(disable_ue8m0_cast, sf)
    block = tuple(recipe)
    if block == _RECIPE and is_sfa is not None:
        block = _RECIPE_A if is_sfa else _RECIPE_B
    if block not in (_RECIPE_A, _RECIPE_B):
        raise InputError("recipe", f"must be {_RECIPE} with is_sfa, {_RECIPE_A} or {_RECIPE_B}, not {tuple(recipe)}")
    planes = () if num_groups is None else (num_groups,)
    check_tensor("sf", sf, sf.device, (torch.float32,), (*planes, ceil_div(mn, block[0]), ceil_div(k, SCALE_BLOCK)))
    return get_mn_major_tma_aligned_tensor(sf) if block == _RECIPE_A else sf


def _run(
    kind: int, a: _Scaled, b: _Scaled, d: torch.Tensor, routing: torch.Tensor | None = None, expected_m: int = 0
) -> None:
    for name, pair in ("a", a), ("b", b):
        if not isinstance(pair, (tuple, list)) or len(pair) != 2:
            raise InputError(name, "must be a pair of fp8 values and their fp32 scales")
    gemm.run((*a, *b, d, routing), kind, expected_m, _settings.pdl, _settings.constant_weights, None)


def _check_absent(name: str, value: object) -> None:
    if value is not None:
        raise InputError(name, "is not supported, so it must be None")


def _check_options(
    recipe: _Recipe, recipe_a: _Recipe, recipe_b: _Recipe, compiled_dims: str, disable_ue8m0_cast: bool, d: torch.Tensor
) -> None:
    for name, given, ours in (
        ("recipe", recipe, _RECIPE),
        ("recipe_a", recipe_a, _RECIPE_A),
        ("recipe_b", recipe_b, _RECIPE_B),
    ):
        if given is not None and tuple(given) != ours:
            raise InputError(name, f"only {ours} is supported, not {tuple(given)}")
    if compiled_dims not in ("nk", ""):  # the defaults of DeepGEMM and of SGLang's build of it
        raise InputError("compiled_dims", f"no size is compiled into these kernels, so {compiled_dims!r} cannot be met")
    _check_ue8m0(disable_ue8m0_cast, d)


def _check_ue8m0(disabled: bool, tensor: torch.Tensor) -> None:
    """DeepGEMM rounds scales to powers of two on Blackwell alone. On other GPUs the flag asks for nothing."""
    if not isinstance(tensor, torch.Tensor):
        raise InputError("d", f"must be a tensor, not {type(tensor).__name__}")
    if not disabled and tensor.is_cuda and _is_blackwell(tensor.device):
        raise InputError("disable_ue8m0_cast", "must be True on this GPU: scales are used as fp32, never as ue8m0")


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _is_blackwell(device: torch.device) -> bool:
    return gpu_of(device).arch >= 100


def _current_device() -> torch.device:
    return torch.device("cuda", torch.cuda.current_device()) if torch.cuda.is_available() else torch.device("cpu")
