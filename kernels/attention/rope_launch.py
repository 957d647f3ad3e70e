"""Checks the operands of RoPE, and launches it."""

from typing import NamedTuple

import torch
from torch import Tensor

from tilebook.kernels.attention.rope_config import Rope, RopeConfig, rope_build
from tilebook.kernels.errors import InputError
from tilebook.kernels.runtime import triton_launch
from tilebook.kernels.sizes import ceil_div
from tilebook.kernels.tensors import VECTOR_BYTES, check_device, check_tensor, gpu_of

_BF16, _FP8, _FP32 = torch.bfloat16, torch.float8_e4m3fn, torch.float32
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


def unsupported_layout_reason(cache: Tensor, kv_heads: int, head: int) -> str | None:
    """Why the kernel cannot write this cache, or None."""
    if cache.dim() != 4 or (cache.shape[1], cache.shape[3]) != (kv_heads, 2 * head):
        return f"must be [pages, {kv_heads}, page size, {2 * head}], not {list(cache.shape)}"
    return _misaligned_reason(cache, _CACHE_VECTOR)


def check_operands(given: Operands, neox: bool, fp8_cache: bool) -> Rope:
    """`fp8_cache` holds without a cache too, so that a run before there is one has the key of those that write it."""
    q, k, table, by_token = given.q, given.k, given.table, given.sines is not None
    device = check_device("q", q)
    if q.dim() != 3 or k.dim() != 3 or table.dim() != 2 or not (by_token or len(table)):
        raise InputError("q", "queries and keys must be [tokens, heads, head], and the table [positions, rotary]")
    (m, q_heads, head), kv_heads, rotary = q.shape, k.shape[1], table.shape[1]
    norm = given.q_weight is not None or given.k_weight is not None
    fp32_table, fp8_query = table.dtype == _FP32, given.q_out.dtype == _FP8
    rope = Rope(head, q_heads, kv_heads, rotary, neox, norm, by_token, fp32_table, fp8_query, fp8_cache)
    if reason := rope.unsupported_reason():
        raise InputError("q", reason)

    def check(names: str, shape: tuple[int, ...] | None, *dtypes: torch.dtype) -> None:
        for name in names.split():
            if (tensor := getattr(given, name)) is None:
                raise InputError(name, "is missing")
            check_tensor(name, tensor, device, dtypes, shape)
            if name.endswith("scale") and tensor.numel() != 1:
                raise InputError(name, "fp8 needs a scale of one element")
            if name not in ("q", "k", "v", "cache") and not tensor.is_contiguous():
                raise InputError(name, f"must be contiguous, but its strides are {list(tensor.stride())}")
            if shape and tensor.is_floating_point() and (reason := _misaligned_reason(tensor, _VECTOR)):
                raise InputError(name, reason)

    check("q", q.shape, _BF16)
    check("q_out", q.shape, _BF16, _FP8)
    check("k k_out", (m, kv_heads, head), _BF16)
    check("table", (m if by_token else len(table), rotary), _BF16, _FP32)
    if by_token:
        check("sines", table.shape, table.dtype)
    else:
        check("positions", (m,), torch.int64)
    if norm:
        check("q_weight k_weight", (head,), _BF16)
    if fp8_query:
        check("q_scale", None, _FP32)
    if given.cache is not None:
        check("v", k.shape, _BF16)
        check("slots", None, torch.int64)
        check("cache", None, _FP8 if fp8_cache else _BF16)
        if reason := unsupported_layout_reason(given.cache, kv_heads, head):
            raise InputError("cache", reason)
        if fp8_cache:
            check("k_scale v_scale", None, _FP32)
    return rope


def launch(config: RopeConfig, rope: Rope, given: Operands, eps: float, offset: float, pdl: bool) -> None:
    """`offset` is added to the norms' weights."""
    if reason := config.unsupported_reason():
        raise InputError("config", f"{config}: {reason}")
    q, k, q_weight, k_weight, positions, table, q_out, k_out, q_scale, v, cache, slots, k_scale, v_scale, sines = given
    device, slot_count, page_size, cache_strides = q.device, 0, 1, [0, 0, 0]
    if cache is None or v is None or slots is None:
        v, slots, cache = k, _stand_in(torch.int64, device), _stand_in(_FP8 if rope.fp8_cache else _BF16, device)
        k_scale = v_scale = _stand_in(_FP32, device)
    else:
        slot_count, page_size = slots.numel(), cache.shape[2]
        cache_strides = [stride // _CACHE_VECTOR for stride in cache.stride()[:3]]
    tiles = sum(ceil_div(heads, config.heads(rope)) for heads in (rope.q_heads, rope.kv_heads))
    weights = (q_weight, k_weight) if rope.norm else (k, k)
    tensors = q, k, v, *weights, positions, table, sines, q_out, k_out, cache, slots, q_scale, k_scale, v_scale
    sizes = rope.q_heads, rope.kv_heads, int(rope.norm), len(table), slot_count, page_size
    strides = [stride // _VECTOR for tensor in (q, k, v) for stride in tensor.stride()[:2]]
    build, numbers = rope_build(rope, config, gpu_of(device)), (*sizes, *strides, *cache_strides, offset, eps)
    triton_launch.run(build, (len(q) * tiles, 1, 1), device, pdl, *tensors, *numbers)


def _misaligned_reason(tensor: Tensor, vector: int) -> str | None:
    """Unlike a matrix's rows, heads and pages may lie in any order. A table's rows may have any length."""
    *outer, inner = tensor.stride()
    steps = zip(tensor.shape, outer, strict=False) if tensor.dim() > 2 else ()
    apart = any(size > 1 and stride % vector for size, stride in steps)
    if tensor.numel() and (inner != 1 or apart or tensor.data_ptr() % VECTOR_BYTES):
        return f"its rows must be dense and start on {VECTOR_BYTES} bytes, but its strides are {list(tensor.stride())}"
    return None


def _stand_in(dtype: torch.dtype, device: torch.device) -> Tensor | None:
    """For a tensor that is never read. Triton's interpreter still wants a pointer of the right type."""
    return torch.empty(0, dtype=dtype) if device.type == "cpu" else None
