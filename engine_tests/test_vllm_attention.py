"""Decode steps of vLLM's own FlashAttention layers. The fp32 reference stands in for both sides' kernels."""

import contextlib

import pytest
import torch
import vllm_models as models

# isort: split
from vllm.config import CUDAGraphMode, KVTransferConfig
from vllm.config.logging import LoggingConfig
from vllm.forward_context import set_forward_context
from vllm.logger import configure_logging
from vllm.v1.attention.backend import CommonAttentionMetadata
from vllm.v1.attention.backends import flash_attn
from vllm.v1.attention.backends.utils import make_local_attention_virtual_batches
from vllm.v1.kv_cache_interface import AttentionSpec

from tilebook.client.runtime import picker, session
from tilebook.kernels.attention import decode_launch
from tilebook.kernels.attention.decode_launch import Operands, Options
from tilebook.kernels.attention.decode_reference import decode_reference
from tilebook.kernels.rows.quantize_reference import quantize_reference
from tilebook.kernels.runtime.pending import Pending, submit

configure_logging(LoggingConfig())  # as each worker does

QWEN = {"architectures": ["Qwen3ForCausalLM"], "model_type": "qwen3"}
GEMMA = {
    "architectures": ["Gemma3ForCausalLM"],
    "model_type": "gemma3_text",
    "query_pre_attn_scalar": 20,
    "sliding_window": 8,
    "intermediate_size": 128,
    "layer_types": ["sliding_attention", "full_attention"],
}
EAGER = {"mode": 0, "custom_ops": ["all"]}
PAGE = 16


@pytest.fixture
def ran(monkeypatch):
    """Which kernel each layer has run, and each schedule that was made for FlashAttention."""
    log = []

    def flash(q, k, v, out, cu_seqlens_q, seqused_k, block_table, softmax_scale, window_size, softcap, s_aux, **given):
        scales = (given[f"{name}_descale"][0] for name in "qkv")
        cache = torch.cat([k, v], -1).transpose(1, 2)
        operands = Operands(q, cache, block_table, seqused_k, cu_seqlens_q, s_aux, *scales, None)
        out.copy_(decode_reference(operands, Options(softmax_scale, window=window_size[0] + 1, soft_cap=softcap)))
        log.append("flash")

    def launch(config, operands, options):
        def launcher(*tensors):
            given = Operands(*tensors)
            given.out.copy_(decode_reference(given, options))
            if given.values is not None:
                for to, made in zip(
                    (given.values, given.scales), quantize_reference(given.out.flatten(1)), strict=True
                ):
                    to.copy_(made)
            log.append("ours" + "+quantize" * (given.values is not None) + " late" * (not options.early))

        submit(Pending(None, operands, lambda: launcher))

    def schedule(**_):
        log.append("schedule")
        return torch.zeros(5, dtype=torch.int32)

    monkeypatch.setattr(decode_launch, "launch", launch)
    models.allow_decode_attention(monkeypatch)
    monkeypatch.setattr(models, "PAGE", PAGE)
    monkeypatch.setattr(models, "Impl", flash_attn.FlashAttentionImpl)
    for name, value in {
        "flash_attn_varlen_func": flash,
        "get_scheduler_metadata": schedule,
        "get_flash_attn_version": lambda **_: 3,
        "flash_attn_supports_kv_cache_dtype": lambda *_, **__: True,
    }.items():
        monkeypatch.setattr(flash_attn, name, value, raising=False)
    return log


@pytest.fixture
def serve(tmp_path, monkeypatch, ran):
    """Loads a model, and gives the function that runs one step of it on the same earlier tokens each time."""
    monkeypatch.setenv("VLLM_CACHE_ROOT", str(tmp_path))

    def load(family, cache_dtype="auto", drafts=0, connector=None, **compilation):
        config = models.configure(stack, tmp_path, family, cache_dtype, **compilation or EAGER)
        monkeypatch.setattr(type(config), "num_speculative_tokens", drafts)
        config.kv_transfer_config = connector
        model, layers = models.load(config), config.compilation_config.static_forward_context
        if compilation:
            models.run(config, model, 6, cached=False)
        spec = AttentionSpec(block_size=PAGE, num_kv_heads=2, head_size=64, dtype=torch.bfloat16)
        builder = flash_attn.FlashAttentionMetadataBuilder(spec, list(layers), config, torch.device("cpu"))
        pages = torch.randn(6, PAGE, 2, 128)
        pages = pages.mul(30).to(torch.float8_e4m3fn).view(torch.uint8) if cache_dtype == "fp8" else pages.bfloat16()

        @torch.inference_mode()
        def step(queries, causal=True, chunk=None, **context):
            lengths, table = (
                torch.tensor([30, 17], dtype=torch.int32),
                torch.tensor([[4, 1], [2, 5]], dtype=torch.int32),
            )
            starts = torch.tensor([0, queries[0], sum(queries)], dtype=torch.int32)
            places = [(row, at) for row in (0, 1) for at in range(lengths[row] - queries[row], lengths[row])]
            rows, positions = torch.tensor(places).T.contiguous()
            slots = table[rows, positions // PAGE] * PAGE + positions % PAGE
            common = CommonAttentionMetadata(
                query_start_loc=starts,
                query_start_loc_cpu=starts,
                seq_lens=lengths,
                num_reqs=2,
                num_actual_tokens=len(slots),
                max_query_len=max(queries),
                max_seq_len=30,
                block_table_tensor=table,
                slot_mapping=slots,
                causal=causal,
                seq_lens_cpu_upper_bound=lengths,
            )
            if chunk:
                common, _ = make_local_attention_virtual_batches(chunk, common, PAGE)
            for layer in layers.values():
                layer.kv_cache = pages.clone().transpose(1, 2)
            ran.clear()
            steps = dict.fromkeys(layers, builder.build(0, common))
            with set_forward_context(steps, config, slot_mapping=dict.fromkeys(layers, slots), **context):
                return model(positions + 3, positions)

        step.layers, step.builder = list(layers.values()), builder
        return step

    with contextlib.ExitStack() as stack:
        yield load


def on_flash_attention(step, *arguments, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(picker, "prefers_alternative", lambda shape, *_: shape.op == "decode_attention")
        return step(*arguments, **options)


def test_a_compiled_step_with_drafts_on_an_fp8_cache_needs_no_quantizer(serve, ran, said):
    step = serve(QWEN | {"num_hidden_layers": 1}, "fp8", drafts=2, mode=3, backend="eager", custom_ops=["none"])
    assert "1 attention layer" in said[0]
    expected = on_flash_attention(step, [3, 1])
    assert ran == ["schedule", "flash"]
    assert torch.equal(step([3, 1], cudagraph_runtime_mode=CUDAGraphMode.PIECEWISE), expected)
    assert ran == ["ours"]
    found = step([3, 1])
    assert ran == ["ours+quantize"]
    assert (found - expected).float().norm() < 0.1 * expected.float().norm()  # the interpreter misrounds some fp8
    programs = [key[1] for key in session.active.shortcuts if isinstance(key[1], str)]
    assert any(text.startswith('[[["gemm"') for text in programs)


def test_chunked_attention_behind_a_connector_that_may_load_pages(serve, ran, monkeypatch):
    from tilebook.client.engines.vllm import attention

    monkeypatch.setattr("vllm.v1.attention.backends.utils.async_tensor_h2d", torch.as_tensor)  # which pins memory
    step = serve(QWEN | {"num_hidden_layers": 1}, drafts=1, connector=KVTransferConfig())
    for queries in [1, 1], [1, 2]:  # the last two tokens are in different chunks
        assert torch.equal(on_flash_attention(step, queries, chunk=PAGE), step(queries, chunk=PAGE))
        assert ran == ["ours late"]
    monkeypatch.setattr(attention, "_is_capturing", lambda _: True)  # a graph's replay calls no connector
    step([1, 1])
    assert ran == ["ours"]


def test_only_plain_decode_steps_are_ours_and_a_layer_that_is_left_says_why(serve, ran, said, monkeypatch):
    from tilebook.client.engines.vllm import attention, survey

    step, theirs = serve(GEMMA), ["flash", "flash"]
    assert torch.equal(on_flash_attention(step, [1, 1]), step([1, 1]))
    assert ran == ["ours", "ours"]
    step([1, 1], causal=False)
    assert ran[-2:] == theirs

    step.builder.aot_schedule, step.builder.aot_sliding_window = True, (-1, -1)  # as for layers of one window
    monkeypatch.setattr(attention, "_is_capturing", lambda _: True)
    step([1, 2])
    assert ran == ["schedule", *theirs]
    step.layers[0].impl.sinks = torch.zeros(4, dtype=torch.float32)
    step([1, 1])  # which may be a replay of that graph
    assert ran == ["schedule", "flash", "ours"]
    assert "sinks: must be torch.bfloat16" in said[-1]

    for variable, value, reason in ("INVARIANT", "1", "not batch-invariant"), ("SKIP", "attention", "names attention"):
        monkeypatch.setenv(f"TILEBOOK_{variable}", value)
        left = survey.survey(step.layers[0]).reports["attention"].left
        assert reason in left[""]
