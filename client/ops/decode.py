"""Decode attention on a paged cache, as users and the vLLM plug-in call it."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_compiling

from tilebook.client.runtime import custom_ops, eager
from tilebook.kernels.attention import decode_launch
from tilebook.kernels.attention.decode_launch import Operands, Options
from tilebook.kernels.errors import InputError
from tilebook.kernels.rows.quantize_launch import empty_quantized
from tilebook.kernels.tensors import check_device
from tilebook.tuner.ops.attention.decode import DECODE, USUAL_CONTEXT, decode_variant


def decode_attention(
    q: Tensor,
    cache: Tensor,
    page_table: Tensor,
    lengths: Tensor,
    *,
    scale: float | None = None,
    max_queries: int = 1,
    query_starts: Tensor | None = None,
    window: int = 0,
    soft_cap: float = 0.0,
    sinks: Tensor | None = None,
    q_scale: Tensor | None = None,
    k_scale: Tensor | None = None,
    v_scale: Tensor | None = None,
    quantize: bool = False,
    workspace: Tensor | None = None,
    constant_pages: bool = False,
    context: int = USUAL_CONTEXT,
) -> Tensor | tuple[Tensor, Tensor]:
    """Causal attention of each sequence's newest tokens over its pages, which already hold those tokens.

    q is [tokens, heads, d] and the cache [pages, KV heads, page size, 2d], with each key before its value. Both are
    bf16, or both fp8 with the three scales. Each sequence has `max_queries` tokens, or up to that with `query_starts`.
    The result is bf16 in the shape of q, or with `quantize` what `tilebook.quantize` gives for its flattened heads.

    A `workspace` from `decode_workspace` saves clearing one. `constant_pages` promises that the kernels queued just
    before write only q and the new tokens' entries, so that all else is read ahead of them. `context` is the usual
    length, and only chooses the config.
    """
    tensors = q, cache, page_table, lengths, query_starts, sinks, q_scale, k_scale, v_scale, workspace
    options = scale, max_queries, window, soft_cap, constant_pages, context, quantize
    out, *quantized = _op(*tensors, *options) if is_compiling() else _attend(*tensors, *options)
    return (quantized[0], quantized[1]) if quantize else out


def decode_workspace(device: torch.device | str = "cuda") -> Tensor:
    """Memory for `decode_attention` to use again and again. Calls that may run at the same time need one each."""
    return decode_launch.new_workspace(torch.empty(0, device=device).device)


def run(operands: Operands, options: Options, context: int, quantize: bool) -> Sequence[Tensor]:
    """Gives the bf16 output unless the operands have one, and then with `quantize` its fp8 values and scales."""
    return eager.run(_plan, operands, options, context, quantize)


def _attend(*arguments: Any) -> list[Tensor]:
    *tensors, scale, max_queries, window, soft_cap, constant_pages, context, quantize = arguments
    if tensors[-1] is None:
        tensors[-1] = decode_launch.new_workspace(check_device("q", tensors[0]))
    options = Options(scale, max_queries, window, soft_cap, bool(constant_pages))
    return list(run(Operands(*tensors), options, context, quantize))


def _plan(*arguments: Any) -> eager.Call:
    *tensors, options, context, quantize = arguments
    given = Operands(*tensors)
    heads, q = decode_launch.check_inputs(given, options, quantize), given.q
    if type(context) is not int or context < 1:
        raise InputError("context", f"must be an int of 1 or more, not {context!r}")
    out = q.new_empty(q.shape, dtype=torch.bfloat16) if given.out is None else given.out
    values, scales = empty_quantized(out.flatten(1)) if quantize else (None, None)
    operands = given._replace(out=out, values=values, scales=scales)
    return eager.Call(
        outputs=[each for each in (out, values, scales) if each is not None and each is not given.out],
        launch=lambda config, _: decode_launch.launch(config, operands, options),
        device=q.device,
        op=DECODE,
        dtype=heads.dtype,
        m=len(given.lengths) if len(q) else 0,
        n=heads.q_heads,
        k=heads.size,
        variant=decode_variant(heads, context, options.window),
    )


def _fake(q: Tensor, *rest: Any) -> list[Tensor]:
    out = q.new_empty(q.shape, dtype=torch.bfloat16)
    return [out, *custom_ops.fake_quantize(out.flatten(1), False)] if rest[-1] else [out]


_op = custom_ops.define(
    "decode_attention(Tensor q, Tensor cache, Tensor page_table, Tensor lengths, Tensor? query_starts, Tensor? sinks,"
    " Tensor? q_scale, Tensor? k_scale, Tensor? v_scale, Tensor? workspace, float? scale, int max_queries, int window,"
    " float soft_cap, bool constant_pages, int context, bool quantize) -> Tensor[]",
    _attend,
    _fake,
)
