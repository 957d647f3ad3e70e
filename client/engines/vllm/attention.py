"""Runs the decode steps of vLLM's FlashAttention layers on our kernel. Every other step stays FlashAttention's.

A loaded layer's `forward` is replaced. `register_backend` has one slot, which another plug-in may hold, and does not
reach the FlashAttention inside a composite back end, as Gemma 3 has.
"""

import functools
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor
from torch.nn import Module

from tilebook.client.engines.vllm import api, status
from tilebook.client.engines.vllm.api import (
    AttentionLayer,
    CUDAGraphMode,
    FlashAttentionBuilder,
    FlashAttentionImpl,
    get_forward_context,
)
from tilebook.client.ops import decode
from tilebook.client.runtime import picker
from tilebook.kernels.attention.decode_config import MAX_QUERIES, MAX_SEQUENCES, Heads
from tilebook.kernels.attention.decode_launch import Operands, Options, new_workspace
from tilebook.kernels.errors import InputError
from tilebook.kernels.tensors import dtype_name
from tilebook.tuner.ops import invariance
from tilebook.tuner.ops.attention.decode import USUAL_CONTEXT
from tilebook.tuner.ops.eligibility import DecodeAttention

decoders: "dict[str, Decoder]" = {}
"""Those that are attached, by vLLM's name of their layer."""

_workspaces: dict[torch.device, Tensor] = {}
_latest = SimpleNamespace(decoder=None, quantized=())  # the layer that ran last, and the fp8 form of its output


class Decoder:
    schedule_is_captured = False
    """Whether a CUDA graph reads FlashAttention's schedule. Any step may then be a replay of that graph."""

    def __init__(self, name: str, layer: Any, impl: Any, form: DecodeAttention) -> None:
        self.form, self._name, self._layer_name = form, name, layer.layer_name
        self._impl, self._theirs = impl, impl.forward
        self._has_connector = api.get_config().kv_transfer_config is not None
        # A layer that shares another's cache may have fewer tokens than that one has written.
        early = layer.kv_sharing_target_layer_name is None
        options = Options(impl.scale, 1, form.window, float(impl.logits_soft_cap), early)
        self._options = options, options._replace(queries=form.heads.queries)
        self._shapes = form.op_shapes()[0], form.op_shapes()[-1]
        self._most_queries = form.heads.queries
        self.sees_every_step = layer.impl is impl  # a composite back end sends some steps elsewhere
        self.feeds_quantizer = False

    def attach(self) -> None:
        self._impl.forward = self.forward
        decoders[self._layer_name] = self
        _skip_unused_schedules()

    def takes(self, sequences: int, queries: int, device: torch.device) -> bool:
        fits = 0 < queries <= self._most_queries and 0 < sequences <= MAX_SEQUENCES
        return fits and not picker.prefers_alternative(self._shapes[int(queries) > 1], sequences, device)

    def forward(
        self,
        layer: Any,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        kv_cache: Tensor,
        attn_metadata: Any,
        output: Tensor,
        output_scale: Tensor | None = None,
        output_block_scale: Tensor | None = None,
    ) -> Any:
        _latest.decoder, _latest.quantized = self, ()
        if attn_metadata is None:
            _workspace(query)
        elif attn_metadata.max_query_len <= self._most_queries and output_scale is output_block_scale is None:
            try:
                if self._decode(layer, query, kv_cache, attn_metadata, output):
                    return output
            except InputError as error:
                self._most_queries = 0
                status.leave("attention", self._name, str(error))
        if attn_metadata is not None and attn_metadata.scheduler_metadata is not None and _is_capturing(query):
            Decoder.schedule_is_captured = True
        return self._theirs(layer, query, key, value, kv_cache, attn_metadata, output, output_scale, output_block_scale)

    def _decode(self, layer: Any, q: Tensor, cache: Tensor, step: Any, out: Tensor) -> bool:
        is_causal = step.causal is True and step.mm_prefix_query_range_tensor is step.rswa_prefix_lens is None
        sequences, queries = step.seq_lens.shape[0], int(step.max_query_len)  # chunked attention gives numpy's int
        if not (is_causal and self.takes(sequences, queries, q.device)):
            return False
        if (workspace := _workspace(q)) is None:
            return False
        table = step.block_table
        operands = Operands(
            q=q,
            cache=cache,
            page_table=table if table.shape[0] == sequences else table[:sequences],
            lengths=step.seq_lens,
            query_starts=step.query_start_loc,
            sinks=self._impl.sinks,
            q_scale=None,
            k_scale=None,
            v_scale=None,
            workspace=workspace,
            out=out,
        )
        if self.form.heads.dtype == "fp8":  # vLLM keeps it as bytes
            cache = cache.view(torch.float8_e4m3fn)
            operands = operands._replace(
                cache=cache, q_scale=layer._q_scale, k_scale=layer._k_scale, v_scale=layer._v_scale
            )
        options = self._options[queries > 1]
        if self._has_connector and not _is_capturing(q):  # it may have just queued a kernel that loads earlier pages
            options = options._replace(early=False)
        # A piece of a graph has captured its quantiser, which then runs whatever happens here.
        quantize = self.feeds_quantizer and get_forward_context().cudagraph_runtime_mode != CUDAGraphMode.PIECEWISE
        _latest.quantized = decode.run(operands, options, USUAL_CONTEXT, quantize)
        return True


def take_quantized() -> Sequence[Tensor]:
    """The fp8 form of the latest layer's output, or nothing. A layer writes one once it has been asked."""
    quantized: Sequence[Tensor] = _latest.quantized
    _latest.quantized = ()
    if (decoder := _latest.decoder) and not decoder.feeds_quantizer:
        decoder.feeds_quantizer = decoder.form.heads.can_quantize
    return quantized


def decoder_of(name: str, layer: Module) -> Decoder | str:
    """One that has yet to be attached, or why the layer stays vLLM's."""
    if not isinstance(layer, AttentionLayer):
        return f"{type(layer).__name__} is not vLLM's plain attention"
    impl = next((each for each in layer.impl.get_impl_variants() if type(each) is FlashAttentionImpl), None)
    if impl is None:
        return f"its back end is {type(layer.impl).__name__}, not FlashAttention"
    config = api.get_config()
    if reason := _unsupported_mode_reason(config) or _unsupported_layer_reason(layer, impl):
        return reason
    drafts = config.num_speculative_tokens
    dtype = {"auto": "bf16", "bfloat16": "bf16", "fp8_e4m3": "fp8"}.get(impl.kv_cache_dtype, impl.kv_cache_dtype)
    heads = Heads(impl.num_heads, impl.num_kv_heads, impl.head_size, dtype, 1 + drafts if drafts < MAX_QUERIES else 1)
    form = DecodeAttention(heads, impl.sliding_window[0] + 1, dtype_name(layer.dtype))
    return form.unsupported_reason() or Decoder(name, layer, impl, form)


def _unsupported_mode_reason(config: Any) -> str | None:
    parallel = config.parallel_config
    if invariance.is_on():
        return "our attention splits a sequence by its batch, and so is not batch-invariant"
    if parallel.decode_context_parallel_size * parallel.prefill_context_parallel_size > 1:
        return "its context is shared among GPUs"
    return "microbatches overlap with communication" if parallel.use_ubatching else None


def _unsupported_layer_reason(layer: Any, impl: Any) -> str | None:
    if impl.attn_type != "decoder" or layer.head_size_v != layer.head_size:
        return "it is not a decoder's attention, or its keys and values differ in size"
    if impl.alibi_slopes is not None:
        return "its attention has ALiBi"
    if "forward" in vars(impl) and not isinstance(getattr(impl.forward, "__self__", None), Decoder):
        return "its model has replaced FlashAttention's forward"
    return None


def _workspace(q: Tensor) -> Tensor | None:
    """Made in vLLM's first run. Memory from a capture belongs to its graph, and a sleep discards that from loading."""
    if q.device not in _workspaces and not _is_capturing(q):
        _workspaces[q.device] = new_workspace(q.device)
    return _workspaces.get(q.device)


def _is_capturing(tensor: Tensor) -> bool:
    return tensor.is_cuda and torch.cuda.is_current_stream_capturing()


@functools.cache
def _skip_unused_schedules() -> None:
    """Each step launches kernels to schedule FlashAttention 3. Without a schedule it makes its own, if it does run."""
    schedule = FlashAttentionBuilder._get_scheduler_metadata

    @functools.wraps(schedule)
    def schedule_if_used(builder: Any, **step: Any) -> Any:
        if step["aot_schedule"] and step["causal"] is True and not Decoder.schedule_is_captured:
            names = builder.layer_names
            if all(map(decoders.__contains__, names)) and decoders[names[0]].takes(
                step["batch_size"], step["max_query_len"], builder.device
            ):
                return None
        return schedule(builder, **step)

    FlashAttentionBuilder._get_scheduler_metadata = schedule_if_used
