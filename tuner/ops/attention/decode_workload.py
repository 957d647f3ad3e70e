"""The inputs, launches and check of decode attention, and vLLM's FlashAttention on the same inputs."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from tilebook.kernels.attention import decode_launch
from tilebook.kernels.attention.decode_config import TILE, DecodeConfig, Heads
from tilebook.kernels.attention.decode_launch import Operands, Options
from tilebook.kernels.attention.decode_reference import decode_reference
from tilebook.kernels.sizes import ceil_div
from tilebook.kernels.tensors import DTYPES
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.measure.workload import Workload, mismatch
from tilebook.tuner.ops import OPS, vllm_kernels
from tilebook.tuner.ops.attention.decode import heads_of

_MAX_SPLITS = 32  # vLLM's `flash_attn_max_num_splits_for_cuda_graph`


def ragged_lengths(sequences: int, context: int, least: int = 1) -> list[int]:
    """From half to one and a half times the context, in no order. The first is the context itself."""
    return [max(round(context * (0.5 + (0.5 + 0.618034 * index) % 1)), least) for index in range(sequences)]


def paged_batches(
    heads: Heads, lengths: Sequence[int], copies: int = 1, page_size: int = TILE, device: str = "cuda"
) -> list[Operands]:
    """Batches that differ only in their pages, which are scattered over one cache in vLLM's default layout."""
    dtype, counts = DTYPES[heads.dtype], torch.tensor([ceil_div(length, page_size) for length in lengths])
    pages = max(int(counts.sum()), 1)
    cache = torch.empty(copies * pages, page_size, heads.kv_heads, 2 * heads.size, dtype=dtype, device=device)
    for part in cache.view(-1).split(1 << 27):  # torch draws no fp8
        part.copy_(torch.randn(len(part), dtype=torch.bfloat16, device=device))
    places = ((counts.cumsum(0) - counts)[:, None] + torch.arange(max(int(counts.max()), 1))).clamp(max=pages - 1)
    tables = torch.randperm(copies * pages, dtype=torch.int32, device=device).view(copies, pages)[:, places.to(device)]
    # Scores with a deviation of 2 leave a few tokens with much of the weight, so one that is lost shows.
    q = 2 * torch.randn(len(lengths) * heads.queries, heads.q_heads, heads.size, device=device)
    q_scale, k_scale, v_scale = (
        torch.tensor([[0.75], [1.25], [0.5]], device=device) if dtype.itemsize == 1 else [None] * 3
    )
    batch = Operands(
        q=q.to(dtype),
        cache=cache.transpose(1, 2),
        page_table=tables[0],
        lengths=torch.tensor(lengths, dtype=torch.int32, device=device),
        query_starts=torch.arange(0, len(q) + 1, heads.queries, dtype=torch.int32, device=device),
        sinks=None,
        q_scale=q_scale,
        k_scale=k_scale,
        v_scale=v_scale,
        workspace=decode_launch.new_workspace(q.device),
        out=torch.empty_like(q, dtype=torch.bfloat16),
    )
    return [batch._replace(page_table=table.contiguous()) for table in tables]


def output_mismatch(out: Tensor, expected: Tensor) -> str | None:
    """The result is rounded to bf16, and so is each weight, whose errors add up to a like share of a typical value.

    An fp8 cache has its weights in fp16, where those that a sink dwarfs become zero.
    """
    typical = expected.square().mean(-1, keepdim=True).sqrt()
    tolerance = (expected.abs() + 2 * typical) / 128 + 1e-5
    return mismatch(out.flatten(0, 1), expected.flatten(0, 1), tolerance.flatten(0, 1))


def flash_attention(batches: Sequence[Operands], options: Options) -> Callable[[int], object] | None:
    """FlashAttention 3 as vLLM runs it in a CUDA graph, without the kernel that makes its schedule once a step."""
    flash = vllm_kernels.module("vllm_flash_attn.flash_attn_interface")
    if flash is None or not flash.is_fa_version_supported(3):
        return None
    batch = batches[0]
    (_, q_heads, size), (_, kv_heads, page_size, _), sequences = batch.q.shape, batch.cache.shape, len(batch.lengths)
    keys, values = batch.cache.transpose(1, 2).split(size, -1)
    shared = {
        "max_seqlen_q": options.queries,
        "max_seqlen_k": batch.page_table.shape[1] * page_size,
        "cu_seqlens_q": batch.query_starts,
        "causal": True,
        "window_size": (options.window - 1, 0) if options.window else (-1, -1),
        "num_splits": _MAX_SPLITS,
    }
    schedule = flash.get_scheduler_metadata(
        batch_size=sequences,
        num_heads_q=q_heads,
        num_heads_kv=kv_heads,
        headdim=size,
        cache_seqlens=batch.lengths,
        qkv_dtype=batch.q.dtype,
        page_size=page_size,
        **shared,
    )
    for name, scale in ("q", batch.q_scale), ("k", batch.k_scale), ("v", batch.v_scale):
        shared[f"{name}_descale"] = None if scale is None else scale.expand(sequences, kv_heads)
    return lambda call: flash.flash_attn_varlen_func(
        q=batch.q,
        k=keys,
        v=values,
        out=batch.out,
        seqused_k=batch.lengths,
        block_table=batches[call % len(batches)].page_table,
        softmax_scale=options.scale,
        softcap=options.soft_cap,
        s_aux=batch.sinks,
        scheduler_metadata=schedule,
        fa_version=3,
        **shared,
    )


class DecodeWorkload(Workload):
    def __init__(self, problem: Problem, calls: int, device: str = "cuda") -> None:
        super().__init__(problem, calls)
        heads = heads_of(problem)
        lengths = ragged_lengths(problem.m, problem.variant_values["context"], heads.queries)
        self._batches = paged_batches(heads, lengths, self.copies(OPS[problem.op].work(problem).bytes), device=device)
        self._options = Options(heads.size**-0.5, heads.queries, early=problem.chained)
        self._expected = decode_reference(self._batches[0], self._options)

    def run(self, config: DecodeConfig, call: int) -> None:
        decode_launch.launch(config, self._batches[call % len(self._batches)], self._options)

    def fault(self, config: DecodeConfig) -> str | None:
        out = torch.full_like(self._expected, torch.nan, dtype=torch.bfloat16)
        decode_launch.launch(config, self._batches[0]._replace(out=out), self._options)
        return output_mismatch(out, self._expected)

    def alternative(self) -> Callable[[int], object] | None:
        return flash_attention(self._batches, self._options)
