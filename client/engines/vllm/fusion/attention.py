"""The op that stands in a graph for the heads' norms, RoPE and vLLM's cache write.

Like the write that it replaces, it finds its layer's cache when it runs, and fills tensors that it is given, so it can
run between two captured pieces of a graph.
"""

from typing import Any

import torch
from torch import Tensor

from tilebook.client.engines.vllm.api import (
    PAGED_CACHE_WRITERS,
    LayerNameType,
    get_attention_context,
    register_custom_op,
    resolve_layer_name,
    write_kv_cache,
)
from tilebook.client.ops import fused
from tilebook.kernels.attention.rope_launch import Operands, unsupported_layout_reason

_FP8 = torch.float8_e4m3fn
_CACHE_DTYPES = {"auto": torch.bfloat16, "bfloat16": torch.bfloat16, "fp8": _FP8, "fp8_e4m3": _FP8}


def unsupported_cache_reason(layer: Any) -> str | None:
    """Why our kernel cannot write this attention layer's cache, or None."""
    write = getattr(layer.impl, "do_kv_cache_update", None)
    if f"{getattr(write, '__module__', '')}.{getattr(write, '__qualname__', '')}" not in PAGED_CACHE_WRITERS:
        return f"{type(layer.impl).__name__} writes its own cache"
    if layer.attn_type != "decoder" or layer.head_size_v != layer.head_size:
        return "vLLM writes the cache, since it is not a decoder's or its keys and values differ in size"
    if layer.kv_cache_dtype not in _CACHE_DTYPES:
        return f"vLLM writes a cache of {layer.kv_cache_dtype}"
    if layer._k_scale.numel() * layer._v_scale.numel() != 1 and _CACHE_DTYPES[layer.kv_cache_dtype] == _FP8:
        return "vLLM writes a cache that has a scale for each head"
    return None


def has_fp8_cache(layer: Any) -> bool:
    """That our kernel writes."""
    return _CACHE_DTYPES.get(layer.kv_cache_dtype) == _FP8 and not unsupported_cache_reason(layer)


def _view_of(layer: Any, cache: Tensor) -> Tensor | None:
    """The cache as our kernel takes it, if it does. vLLM keeps fp8 as bytes."""
    if unsupported_cache_reason(layer) or unsupported_layout_reason(cache, layer.num_kv_heads, layer.head_size):
        return None
    dtype = _CACHE_DTYPES[layer.kv_cache_dtype]
    return cache if cache.dtype == dtype else cache.view(dtype) if (cache.dtype, dtype) == (torch.uint8, _FP8) else None


def _rope_and_cache(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    q_weight: Tensor | None,
    k_weight: Tensor | None,
    positions: Tensor | None,
    table: Tensor,
    sines: Tensor | None,
    q_out: Tensor,
    k_out: Tensor,
    q_scale: Tensor | None,
    eps: float,
    offset: float,
    neox: bool,
    layer_name: LayerNameType,
) -> Tensor:
    """Returns an empty tensor, which attention takes in order to stay behind the write."""
    _, layer, theirs, slots = get_attention_context(resolve_layer_name(layer_name))
    cache = _view_of(layer, theirs)
    if positions is not None and len(positions) != len(q):
        positions = positions[: len(q)]
    if sines is not None:  # a batch of one sequence
        table, sines = table[0].contiguous(), sines[0].contiguous()
    operands = Operands(q, k, q_weight, k_weight, positions, table, q_out, k_out, q_scale, sines=sines)
    if cache is None or slots is None or slots.dtype != torch.int64:
        fused.rope(operands, eps, offset, neox, has_fp8_cache(layer))
        written: Tensor = write_kv_cache(k_out, v, layer_name)
        return written
    operands = operands._replace(v=v, cache=cache, slots=slots, k_scale=layer._k_scale, v_scale=layer._v_scale)
    fused.rope(operands, eps, offset, neox, cache.dtype == _FP8)
    return k.new_empty(0)


_library = torch.library.Library("tilebook", "FRAGMENT")
register_custom_op(
    "rope_and_cache",
    _rope_and_cache,
    mutates_args=["q_out", "k_out"],
    fake_impl=lambda q, *_: q.new_empty(0),
    target_lib=_library,
    dispatch_key="CompositeExplicitAutograd",
    tags=(torch.Tag.needs_exact_strides,),
)
rope_and_cache = torch.ops.tilebook.rope_and_cache.default
