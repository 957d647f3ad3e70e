"""Decode attention as users call it."""

import pytest
import torch

import tilebook
from tilebook.client.ops import fused
from tilebook.kernels.attention import rope_launch
from tilebook.kernels.attention.decode_config import Heads
from tilebook.kernels.attention.decode_launch import Options
from tilebook.kernels.attention.decode_reference import decode_reference
from tilebook.kernels.rows.quantize_reference import dequantize_activations
from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.ops import space_of
from tilebook.tuner.ops.attention.decode_workload import DecodeWorkload, output_mismatch, paged_batches

HEADS = Heads(8, 2, 128)


def attend(batch, **options):
    given = {name: getattr(batch, name) for name in ("q", "cache", "page_table", "lengths")}
    return tilebook.decode_attention(**given | options)


def test_the_reference_is_plain_attention():
    (batch,) = paged_batches(HEADS._replace(queries=3), [40], device="cpu")
    keys, values = batch.cache[batch.page_table[0]].transpose(0, 1).flatten(1, 2)[:, :40].float().chunk(2, -1)
    mask = torch.ones(3, 40).tril(37).triu(18).bool()
    expected = torch.nn.functional.scaled_dot_product_attention(
        batch.q.float().transpose(0, 1), keys, values, mask, enable_gqa=True
    )
    torch.testing.assert_close(decode_reference(batch, Options(queries=3, window=20)), expected.transpose(0, 1))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda b: {"q": b.q.half()}, "q: must be torch.bfloat16"),
        (lambda b: {"q": b.q[:, :7]}, "7 query heads"),
        (lambda b: {"q": b.q[..., :96], "cache": b.cache[..., :192]}, "not 64, 128 or 256"),
        (lambda b: {"q": b.q[:1]}, "has 1 tokens, not 1 for each of 2"),
        (lambda b: {"cache": b.cache[:, :, :8]}, "multiple of 16 tokens"),
        (lambda b: {"page_table": b.page_table.long()}, "page_table: must be torch.int32"),
        (lambda b: {"page_table": b.page_table.repeat(513, 1)}, "up to 1024 sequences"),
        (lambda b: {"lengths": b.lengths[:1]}, "lengths: must have the shape"),
        (lambda b: {"max_queries": 17}, "17 new tokens"),
        (lambda b: {"window": -1}, "window: must be an int"),
        (lambda b: {"scale": float("nan")}, "scale: must be a finite"),
        (lambda b: {"workspace": b.workspace[:64]}, "workspace: must have the shape"),
        (lambda b: {"q": b.q.to(torch.float8_e4m3fn), "cache": b.cache.to(torch.float8_e4m3fn)}, "q_scale: an fp8"),
        (lambda b: {"q": b.q[:, :2, :64], "cache": b.cache[..., :128], "quantize": True}, "fill blocks of 128"),
    ],
)
def test_bad_arguments_are_named(device, change, message):
    (batch,) = paged_batches(HEADS, [20, 3], device=device)
    with pytest.raises(tilebook.InputError, match=message):
        attend(batch, **change(batch))


@pytest.mark.gpu
@pytest.mark.parametrize("compiled", [False, True])
def test_a_call_with_and_without_the_quantizer(compiled):
    call = torch.compile(attend, backend="aot_eager", fullgraph=True) if compiled else attend
    for batch in paged_batches(HEADS, [700, 3, 90], copies=2):  # the second takes the shortcut of the first
        expected = decode_reference(batch, Options(window=300))
        assert output_mismatch(call(batch, window=300), expected) is None
        out = dequantize_activations(*call(batch, window=300, quantize=True, workspace=batch.workspace))
        assert (out - expected.flatten(1)).norm() < 0.04 * expected.norm()


@pytest.mark.gpu
def test_early_loads_wait_for_every_tile_that_the_step_writes():
    """The second sequence has the first one's page in its prefix, and a long GEMM holds back the write to it."""
    (batch,) = paged_batches(HEADS, [32, 70, 200])
    batch.page_table[1, :2] = batch.page_table[0, :2]
    positions = batch.lengths.long() - 1
    slots = batch.page_table[range(3), positions // 16] * 16 + positions % 16
    table = torch.rand(200, 128, device="cuda")
    a = tilebook.quantize(torch.randn(3, 65536, device="cuda") / 128)
    weights = tilebook.quantize_weights(torch.randn(12 * 128, 65536, device="cuda"))

    def step():
        q, k, v = tilebook.fp8_gemm(*a, *weights, constant_weights=True).view(3, 12, 128).split([8, 2, 2], 1)
        k_out = torch.empty(3, 2, 128, dtype=torch.bfloat16, device="cuda")
        write = rope_launch.Operands(q, k, None, None, positions, table, batch.q, k_out, None, v, batch.cache, slots)
        fused.rope(write, eps=0.0, offset=0.0, neox=True, fp8_cache=False)
        return attend(batch, workspace=batch.workspace, constant_pages=True)

    step()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        out = step()
    for _ in range(5):
        batch.cache[slots // 16, :, slots % 16] = torch.nan
        graph.replay()
        assert output_mismatch(out, decode_reference(batch, Options())) is None


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", ["bf16", "fp8"])
def test_every_config_of_the_space_passes_its_check(dtype):
    problem = make_problem(8, 8, 128, op="decode_attention", dtype=dtype, variant="kv_heads=2")
    workload = DecodeWorkload(problem, calls=2)
    assert {workload.fault(config) for config in space_of(problem).ranked(problem, 16)} == {None}
