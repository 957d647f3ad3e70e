"""Decode attention on a paged cache."""

import pytest
import torch

from tilebook.kernels.attention import decode_launch
from tilebook.kernels.attention.decode_config import DecodeConfig, Heads
from tilebook.kernels.attention.decode_launch import Options
from tilebook.kernels.attention.decode_reference import decode_reference
from tilebook.kernels.rows.quantize_launch import empty_quantized
from tilebook.kernels.rows.quantize_reference import dequantize_activations, quantize_reference
from tilebook.tuner.ops.attention.decode_workload import output_mismatch, paged_batches, ragged_lengths

gpu = pytest.mark.gpu

QWEN = Heads(32, 8, 128)
CONFIGS = DecodeConfig(), DecodeConfig(resident=2, buffer_kb=96), DecodeConfig(buffer_kb=16, min_tiles=9)
HEADS = [
    QWEN,
    Heads(32, 8, 128, "fp8"),
    Heads(64, 8, 64),
    Heads(6, 3, 64, "fp8", queries=2),
    Heads(16, 1, 256),
    Heads(8, 2, 256, "fp8", queries=5),  # two passes
    Heads(28, 4, 128, queries=4),
    Heads(40, 40, 128),
    Heads(71, 1, 64),  # three passes, of which the last is short
    Heads(160, 160, 64),  # more heads than SMs
]
LENGTHS = {
    "edges": [16, 0, 17, 5, 31, 32, 33, 700, 0],
    "one long": [20_011],  # its parts form a tree of two levels
    "long among short": [7] * 70 + [9001] + [40] * 70,
}


def options_for(heads, **fields):
    return Options(heads.size**-0.5, heads.queries, early=True)._replace(**fields)


def poison_unused_slots(batch, options):
    """NaN in every slot that no query sees, and a page outside the cache in every unused entry of the table."""
    cache, page_size = batch.cache, batch.cache.shape[2]
    tokens = torch.arange(batch.page_table.shape[1] * page_size, device=cache.device)
    oldest = batch.lengths - batch.query_starts.diff() + 1 - (options.window or 1 << 30)
    seen = (tokens < batch.lengths[:, None]) & (tokens >= oldest[:, None])
    unused = torch.ones(len(cache) * page_size, dtype=torch.bool, device=cache.device)
    unused[(batch.page_table[:, tokens // page_size] * page_size + tokens % page_size)[seen]] = False
    cache.view(torch.uint8).masked_fill_(unused.view(-1, 1, page_size, 1), 255)
    batch.page_table.masked_fill_(~seen.unflatten(1, (-1, page_size)).any(-1), 1 << 30)


def check(batch, options):
    poison_unused_slots(batch, options)
    expected = decode_reference(batch, options)
    decode_launch.check_inputs(batch, options)
    for config in CONFIGS:
        batch.out.fill_(torch.nan)
        decode_launch.launch(config, batch, options)
        assert output_mismatch(batch.out, expected) is None, config
        assert not batch.workspace.any()


@gpu
@pytest.mark.parametrize("lengths", LENGTHS)
@pytest.mark.parametrize("heads", HEADS, ids=str)
def test_ragged_batches_match_fp32(heads, lengths):
    check(paged_batches(heads, LENGTHS[lengths])[0], options_for(heads))


@gpu
@pytest.mark.parametrize("lengths", [ragged_lengths(1024, 24), [24] * 520 + [500]], ids=["most", "even"])
def test_many_short_sequences(lengths):
    """With even lengths, some warps find only the gaps between sequences for a long way."""
    check(paged_batches(QWEN, lengths)[0], options_for(QWEN))


@gpu
@pytest.mark.parametrize("heads", HEADS[:7], ids=str)
@pytest.mark.parametrize(
    "fields", [{"window": 1}, {"window": 129}, {"soft_cap": 3.0}, {"early": False, "scale": 1.0}], ids=str
)
def test_windows_caps_and_sinks(heads, fields):
    (batch,) = paged_batches(heads, [5, 130, 0, 128, 2500])
    sinks = torch.randn(heads.q_heads, device="cuda").mul(3).add(4).bfloat16()
    sinks[0] = -torch.inf
    check(batch._replace(sinks=sinks), options_for(heads, **fields))


@gpu
@pytest.mark.parametrize("page_size", [16, 64, 528])  # the last is a hybrid model's
@pytest.mark.parametrize("order", [(0, 1, 2, 3), (1, 0, 2, 3), (0, 2, 1, 3)])
def test_any_layout_of_the_cache(page_size, order):
    (batch,) = paged_batches(QWEN, [1500, 528, 529, 3], page_size=page_size)
    ordered = batch.cache.permute(order)
    cache = torch.stack([ordered, ordered], 1)[:, 1].permute(order)  # between the pages of another layer
    q = torch.cat([batch.q, batch.q], 1)[:, :32]
    check(batch._replace(cache=cache, q=q), options_for(QWEN))


@gpu
def test_fp8_scales_for_each_head():
    (batch,) = paged_batches(HEADS[1], [300, 41])
    q_scale, k_scale, v_scale = torch.rand(3, 8, device="cuda") + 0.5
    check(batch._replace(q_scale=q_scale, k_scale=k_scale, v_scale=v_scale), options_for(HEADS[1]))


@gpu
def test_sequences_with_fewer_queries_shared_pages_and_padded_tokens():
    heads = HEADS[6]
    (batch,) = paged_batches(heads, [900, 640, 33, 77, 0, 0])
    batch.page_table[1, :30] = batch.page_table[0, :30]
    starts = torch.tensor([0, 4, 5, 5, 8, 8, 8], dtype=torch.int32, device="cuda")
    check(batch._replace(query_starts=starts), options_for(heads))


@gpu
@pytest.mark.parametrize("heads", HEADS[:7], ids=str)
def test_the_fp8_output_is_the_bf16_output_quantized(heads):
    (batch,) = paged_batches(heads, [1000, 0, 37, 0])
    batch.query_starts[-1] = batch.query_starts[-2]
    values, scales = empty_quantized(batch.out.flatten(1))
    values.view(torch.uint8).fill_(255)
    scales.fill_(torch.nan)
    decode_launch.launch(CONFIGS[0], batch._replace(values=values, scales=scales), options_for(heads))
    out = batch.out.flatten(1).float()
    torch.testing.assert_close(scales, quantize_reference(out)[1])
    torch.testing.assert_close(dequantize_activations(values, scales), out, rtol=1 / 16, atol=scales.max().item() / 512)


@gpu
def test_a_captured_launch_follows_the_lengths_and_repeats_its_bits():
    (batch,) = paged_batches(QWEN, [3000] * 5)
    options, graph = options_for(QWEN), torch.cuda.CUDAGraph()
    decode_launch.launch(CONFIGS[0], batch, options)
    first = batch.out.clone()
    with torch.cuda.graph(graph):
        for _ in range(3):
            decode_launch.launch(CONFIGS[0], batch, options)
    for lengths in [1, 0, 2999, 17, 0], [0] * 5, [3000] * 5:
        batch.lengths.copy_(torch.tensor(lengths))
        graph.replay()
        assert output_mismatch(batch.out, decode_reference(batch, options)) is None
    assert torch.equal(batch.out, first)
