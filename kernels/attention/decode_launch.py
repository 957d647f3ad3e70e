"""Checks the operands of decode attention, and launches it with one config."""

import ctypes
import functools
import math
import struct
from typing import NamedTuple

import torch
from torch import Tensor

from tilebook.kernels.attention import decode_config
from tilebook.kernels.attention.decode_config import MAX_LENGTH, MAX_SEQUENCES, TILE, DecodeConfig, Heads
from tilebook.kernels.errors import InputError
from tilebook.kernels.runtime import driver
from tilebook.kernels.runtime.loaded import load
from tilebook.kernels.runtime.pending import Launcher, Pending, submit
from tilebook.kernels.sizes import SCALE_BLOCK, ceil_div
from tilebook.kernels.tensors import DTYPE_NAMES, VECTOR_BYTES, check_device, check_tensor, gpu_of, stream_getter

_BF16, _FP8 = torch.bfloat16, torch.float8_e4m3fn
_ADDRESSES = struct.Struct("=128s 12Q")


class Operands(NamedTuple):
    q: Tensor
    """[tokens, heads, head], of the cache's type."""
    cache: Tensor
    """[pages, KV heads, page size, 2 * head], keys before values, with any strides. It holds the new tokens too."""
    page_table: Tensor
    lengths: Tensor
    """Of each sequence, with its new tokens. One of length 0 gives zeros."""
    query_starts: Tensor | None
    """Each sequence's first token in q, and then the end of the last. None if all have `Options.queries`."""
    sinks: Tensor | None
    q_scale: Tensor | None
    """For fp8, like the next two: one value, or one for each KV head."""
    k_scale: Tensor | None
    v_scale: Tensor | None
    workspace: Tensor
    """From `new_workspace`. Launches that may run at the same time need one each."""
    out: Tensor | None = None
    """bf16 in the shape of q. A launch needs it."""
    values: Tensor | None = None
    """With `scales`, from `empty_quantized`, if the output is wanted in fp8 too."""
    scales: Tensor | None = None


class Options(NamedTuple):
    scale: float | None = None
    """Of the scores. None stands for one over the root of a head's size."""
    queries: int = 1
    """The most new tokens of a sequence."""
    window: int = 0
    """How many tokens a query sees, itself among them. 0 stands for all."""
    soft_cap: float = 0.0
    early: bool = False
    """Kernels that still run write only q and the new tokens' keys and values, so all else is read ahead of them."""


def workspace_bytes(device: torch.device) -> int:
    return 4 * decode_config.MAX_SUMS * decode_config.MAX_RESIDENT * gpu_of(device).num_sms


def new_workspace(device: torch.device) -> Tensor:
    """Through it CTAs pass each other their sums. It must start as zeros, and each launch leaves it so."""
    return torch.zeros(workspace_bytes(device), dtype=torch.uint8, device=device)


def heads_of(q: Tensor, cache: Tensor, queries: int) -> Heads:
    return Heads(q.shape[1], cache.shape[1], q.shape[2], DTYPE_NAMES[q.dtype], queries)


def check_inputs(operands: Operands, options: Options, quantize: bool = False) -> Heads:
    q, cache, page_table, lengths = operands.q, operands.cache, operands.page_table, operands.lengths
    device = check_device("q", q)
    check_tensor("q", q, device, (_BF16, _FP8))
    check_tensor("cache", cache, device, (q.dtype,))
    if q.dim() != 3 or cache.dim() != 4 or cache.shape[3] != 2 * q.shape[2]:
        shapes = f"{list(q.shape)} and {list(cache.shape)}"
        raise InputError("q", f"must be [tokens, heads, d] for a cache of [pages, heads, page size, 2d], not {shapes}")
    _check_options(options)
    heads = heads_of(q, cache, options.queries)
    if reason := heads.unsupported_reason():
        raise InputError("q", reason)
    if not cache.numel() or cache.shape[2] % TILE:
        raise InputError("cache", f"must have pages of a multiple of {TILE} tokens, not {list(cache.shape)}")
    _check_rows("q", q)
    _check_rows("cache", cache)

    check_tensor("page_table", page_table, device, (torch.int32,))
    if page_table.dim() != 2 or len(page_table) > MAX_SEQUENCES or not page_table[:1].is_contiguous():
        shape = list(page_table.shape)
        raise InputError("page_table", f"must have a dense row for each of up to {MAX_SEQUENCES} sequences: {shape}")
    sequences = len(page_table)
    _check_dense("lengths", lengths, device, torch.int32, sequences)
    if operands.query_starts is not None:
        _check_dense("query_starts", operands.query_starts, device, torch.int32, sequences + 1)
    elif len(q) != sequences * options.queries:
        raise InputError("q", f"has {len(q)} tokens, not {options.queries} for each of {sequences} sequences")
    if len(q) and not sequences:
        raise InputError("page_table", "has no sequences, but q has tokens")
    if operands.sinks is not None:
        _check_dense("sinks", operands.sinks, device, _BF16, heads.q_heads)
    for name in "q_scale", "k_scale", "v_scale":
        if ((scale := getattr(operands, name)) is None) == (q.dtype == _FP8):
            raise InputError(name, "an fp8 cache needs it, and a bf16 one takes none")
        if scale is None:
            continue
        check_tensor(name, scale, device, (torch.float32,))
        if scale.numel() not in (1, heads.kv_heads) or not scale.is_contiguous():
            raise InputError(name, f"must be one value, or {heads.kv_heads} in a row, not {list(scale.shape)}")
    _check_dense("workspace", operands.workspace, device, torch.uint8, workspace_bytes(device))
    _check_rows("workspace", operands.workspace)

    if (out := operands.out) is not None:
        check_tensor("out", out, device, (_BF16,), q.shape)
        _check_rows("out", out)
        if len(q) and not out[0].is_contiguous():
            raise InputError("out", f"a token's heads must be dense, but its strides are {list(out.stride())}")
    if quantize and not heads.can_quantize:
        raise InputError("q", f"the query heads of a KV head must fill blocks of {SCALE_BLOCK} to be quantized")
    return heads


def launch(config: DecodeConfig, operands: Operands, options: Options) -> None:
    """Takes what has passed `check_inputs`."""
    q = operands.q
    if not q.is_cuda or not gpu_of(q.device).is_hopper:
        raise InputError("q", f"is on {q.device}, which is not a Hopper GPU")
    if reason := config.unsupported_reason():
        raise InputError("config", f"{config}: {reason}")
    build = decode_config.decode_build(heads_of(q, operands.cache, options.queries))
    submit(Pending(build, operands, lambda: _bind(config, operands, options)))


def _bind(config: DecodeConfig, operands: Operands, options: Options) -> Launcher:
    q, cache, table, out, out_scales = operands.q, operands.cache, operands.page_table, operands.out, operands.scales
    assert out is not None
    heads, device, page_size = heads_of(q, cache, options.queries), q.device, cache.shape[2]
    stages, smem_bytes = decode_config.lay_out(config, heads, len(table))
    team = heads.kv_heads * heads.passes
    teams = max(1, config.resident * gpu_of(device).num_sms // team)
    scales = operands.q_scale, operands.k_scale, operands.v_scale
    scale_strides = [scale is not None and scale.numel() > 1 for scale in scales]
    send = load(decode_config.decode_build(heads), device.index).bind(  # the rest of Arguments, in its order
        (team, teams, 1),
        True,
        _ADDRESSES,
        q.stride(0) * q.itemsize,
        q.stride(1) * q.itemsize,
        out.stride(0),
        heads.q_heads * heads.size,
        0 if out_scales is None else out_scales.stride(1),
        table.stride(0),
        ceil_div(1 << 40, page_size // TILE),
        ceil_div(1 << 32, decode_config.WARPS * teams),
        len(table),
        len(q),
        options.queries,
        min(table.shape[1] * page_size, MAX_LENGTH),
        page_size // TILE,
        min(options.window or MAX_LENGTH, MAX_LENGTH),
        *scale_strides,
        stages,
        config.min_tiles,
        options.early,
        heads.size**-0.5 if options.scale is None else options.scale,
        options.soft_cap,
        smem_bytes=smem_bytes,
    )
    layout = device.index, tuple(cache.shape), cache.stride(), cache.itemsize
    current_stream = stream_getter(device)

    def launcher(q: Tensor, cache: Tensor, *rest: Tensor | None) -> None:
        addresses = [0 if tensor is None else tensor.data_ptr() for tensor in rest]
        send(current_stream(), _tensor_map(layout, cache.data_ptr()), q.data_ptr(), *addresses)

    return launcher


@functools.lru_cache(maxsize=4096)
def _tensor_map(layout: tuple[int, tuple[int, ...], tuple[int, ...], int], address: int) -> bytes:
    """A box is one tile, in columns of 128 bytes, which is the widest that TMA swizzles."""
    device, shape, strides, itemsize = layout
    pages, heads, page_size, width = shape
    page, head, slot = (
        itemsize * (step if size > 1 else width) for size, step in zip(shape[:3], strides, strict=False)
    )
    columns = width * itemsize // 128
    return driver.encode_tensor_map(
        device,
        0,  # of bytes
        5,
        ctypes.c_void_p(address),
        (ctypes.c_uint64 * 5)(128, page_size, columns, heads, pages),
        (ctypes.c_uint64 * 4)(slot, 128, head, page),
        (ctypes.c_uint32 * 5)(128, TILE, columns, 1, 1),
        (ctypes.c_uint32 * 5)(1, 1, 1, 1, 1),
        0,  # not interleaved
        3,  # swizzled by 128 bytes
        3 if columns > 1 else 2,  # L2 fetches 256 bytes at a time, unless half would be another head's
        0,  # zeros outside the tensor
    )


def _check_options(options: Options) -> None:
    for name in "queries", "window":
        if type(value := getattr(options, name)) is not int or value < 0:
            raise InputError(name, f"must be an int of 0 or more, not {value!r}")
    for name in "scale", "soft_cap":
        value = 1 if name == "scale" and options.scale is None else getattr(options, name)
        if not isinstance(value, int | float) or not 0 <= value < math.inf:
            raise InputError(name, f"must be a finite number of 0 or more, not {value!r}")


def _check_dense(name: str, tensor: Tensor, device: torch.device, dtype: torch.dtype, size: int) -> None:
    check_tensor(name, tensor, device, (dtype,), (size,))
    if not tensor.is_contiguous():
        raise InputError(name, f"must be contiguous, but its stride is {tensor.stride(0)}")


def _check_rows(name: str, tensor: Tensor) -> None:
    """Heads and pages may lie in any order."""
    *outer, inner = tensor.stride()
    apart = any(
        size > 1 and step * tensor.itemsize % VECTOR_BYTES for size, step in zip(tensor.shape, outer, strict=False)
    )
    if tensor.numel() and (inner != 1 or apart or tensor.data_ptr() % VECTOR_BYTES):
        raise InputError(name, f"its rows must be dense and start on {VECTOR_BYTES} bytes: strides {tensor.stride()}")
