"""Checks the operands of RoPE, and gives its launch."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from tilebook.kernels.attention.rope_build import Form, rotation_build
from tilebook.kernels.errors import InputError
from tilebook.kernels.runtime import triton_launch
from tilebook.kernels.sizes import ceil_div
from tilebook.kernels.tensors import DTYPE_NAMES, DTYPES, VECTOR_BYTES, check_device, check_tensor, gpu_of

_BF16, _FP8 = torch.bfloat16, torch.float8_e4m3fn
_VECTOR, _CACHE_VECTOR = 8, 16


class Operands(NamedTuple):
    """Only q, k, v and angles by token may be written by kernels that still run. The rest is read ahead of those."""

    q: Tensor
    """[tokens, heads, head], like k and v, whose heads may be fewer."""
    k: Tensor
    q_weight: Tensor | None
    """Of an RMSNorm over each head. Queries and keys both have one, or neither does."""
    k_weight: Tensor | None
    positions: Tensor | None
    table: Tensor
    """For each position, the cosines of its angles and then their sines."""
    q_out: Tensor
    """bf16, or fp8 that is divided by `q_scale`."""
    k_out: Tensor
    q_scale: Tensor | None = None
    v: Tensor | None = None
    cache: Tensor | None = None
    """[pages, heads, page size, 2 * head], keys before values, with any strides. fp8 is divided by its scale."""
    slots: Tensor | None = None
    """Each token's place in the cache. One whose slot is negative, or past the end of these, is not written."""
    k_scale: Tensor | None = None
    v_scale: Tensor | None = None
    sines: Tensor | None = None
    """In place of positions: each token's sine for each rotated element. The table then holds its cosines."""


def cache_fault(cache: Tensor, kv_heads: int, head: int) -> str | None:
    """Why the kernel cannot write this cache, or None."""
    if cache.dim() != 4 or (cache.shape[1], cache.shape[3]) != (kv_heads, 2 * head):
        return f"must be [pages, {kv_heads}, page size, {2 * head}], not {list(cache.shape)}"
    return _alignment_fault(cache, _CACHE_VECTOR)


def plan(operands: Operands, eps: float, offset: float, neox: bool, cache_dtype: str) -> Callable[[], None]:
    """`cache_dtype` holds without a cache too, so that a run before there is one loads the build that will write it."""
    q, k, q_weight, k_weight, positions, table, q_out, k_out, q_scale = operands[:9]
    v, cache, slots, k_scale, v_scale, sines = operands[9:]
    device = check_device("q", q)
    if q.dim() != 3 or k.dim() != 3 or table.dim() != 2 or (sines is None and not len(table)):
        raise InputError("q", "queries and keys must be [tokens, heads, head], and the table [positions, rotary]")
    (m, q_heads, head), kv_heads = q.shape, k.shape[1]

    def check(name: str, tensor: Tensor | None, shape: tuple[int, ...], *dtypes: torch.dtype, dense: bool) -> Tensor:
        if tensor is None:
            raise InputError(name, "is missing")
        check_tensor(name, tensor, device, dtypes, shape)
        if dense and not tensor.is_contiguous():
            raise InputError(name, f"must be contiguous, but its strides are {list(tensor.stride())}")
        if tensor.dtype != torch.int64 and (fault := _alignment_fault(tensor, 1 if dense else _VECTOR)):
            raise InputError(name, fault)
        return tensor

    check("q", q, q.shape, _BF16, dense=False)
    check("k", k, (m, kv_heads, head), _BF16, dense=False)
    if sines is None:
        check("positions", positions, (m,), torch.int64, dense=True)
    else:
        check("sines", sines, (m, table.shape[1]), table.dtype, dense=True)
    check("table", table, table.shape if sines is None else sines.shape, _BF16, torch.float32, dense=True)
    check("q_out", q_out, q.shape, _BF16, _FP8, dense=True)
    check("k_out", k_out, k.shape, _BF16, dense=True)
    normed = q_weight is not None or k_weight is not None
    if normed:
        check("q_weight", q_weight, (head,), _BF16, dense=True)
        check("k_weight", k_weight, (head,), _BF16, dense=True)
    dtypes = DTYPE_NAMES[table.dtype], DTYPE_NAMES[q_out.dtype], cache_dtype
    form = Form(head, table.shape[1], neox, *dtypes, by_token=sines is not None)
    if fault := form.fault():
        raise InputError("q", fault)
    if form.query == "fp8":
        _check_scale("q_scale", q_scale, device)

    slot_count, page_size, cache_strides = 0, 1, [0, 0, 0]
    if cache is None:
        v, slots, cache = k, _stand_in(torch.int64, device), _stand_in(DTYPES[cache_dtype], device)
        k_scale = v_scale = _stand_in(torch.float32, device)
    else:
        v = check("v", v, k.shape, _BF16, dense=False)
        slots = check("slots", slots, (0 if slots is None else slots.numel(),), torch.int64, dense=True)
        check_tensor("cache", cache, device, (DTYPES[cache_dtype],))
        if fault := cache_fault(cache, kv_heads, head):
            raise InputError("cache", fault)
        if cache_dtype == "fp8":
            _check_scale("k_scale", k_scale, device)
            _check_scale("v_scale", v_scale, device)
        slot_count, page_size = len(slots), cache.shape[2]
        cache_strides = [stride // _CACHE_VECTOR for stride in cache.stride()[:3]]

    tiles = ceil_div(q_heads, form.heads_in_tile) + ceil_div(kv_heads, form.heads_in_tile)
    return functools.partial(
        triton_launch.run,
        *(rotation_build(form, gpu_of(device)), (m * tiles, 1, 1), device, True),
        *(q, k, v, q_weight if normed else k, k_weight if normed else k, positions, table, sines),
        *(q_out, k_out, cache, slots, q_scale, k_scale, v_scale),
        *(q_heads, kv_heads, int(normed), len(table), slot_count, page_size),
        *(stride // _VECTOR for tensor in (q, k, v) for stride in tensor.stride()[:2]),
        *(*cache_strides, float(offset), float(eps)),
    )


def _alignment_fault(tensor: Tensor, vector: int) -> str | None:
    """Unlike a matrix's rows, heads and pages may lie in any order."""
    *outer, inner = tensor.stride()
    apart = any(size > 1 and stride % vector for size, stride in zip(tensor.shape, outer, strict=False))
    if tensor.numel() and (inner != 1 or apart or tensor.data_ptr() % VECTOR_BYTES):
        return f"its rows must be dense and start on {VECTOR_BYTES} bytes, but its strides are {list(tensor.stride())}"
    return None


def _check_scale(name: str, scale: Tensor | None, device: torch.device) -> None:
    if scale is None or scale.numel() != 1:
        raise InputError(name, "fp8 needs a scale of one element")
    check_tensor(name, scale, device, (torch.float32,))


def _stand_in(dtype: torch.dtype, device: torch.device) -> Tensor | None:
    """For a tensor that is never read. Triton's interpreter still wants a pointer of the right type."""
    return torch.empty(0, dtype=dtype) if device.type == "cpu" else None
