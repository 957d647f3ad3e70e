"""Linears with scales for tensors and channels, from each producer's config."""

# ruff: noqa: F811  # the fixtures are imported

import pytest
import torch
import vllm_models as models
from test_vllm import CPU, config  # noqa: F401  # the fixture
from test_vllm_fusion import (  # noqa: F401
    COMPILED,
    EAGER,
    LLAMA,
    QWEN,
    Block,
    assert_all_was_loaded,
    assert_near,
    configure,
    graph_report,
    kernels,
    launched,
    unfused,
)
from vllm_formats import FORMATS, cutlass, quantization  # noqa: F401

# isort: split
from vllm.compilation.backends import VllmBackend
from vllm.model_executor.layers.linear import MergedColumnParallelLinear, ReplicatedLinear
from vllm.model_executor.model_loader.utils import process_weights_after_loading
from vllm.plugins import load_general_plugins

from tilebook.client.runtime import session


def loaded(config, layer):
    """The layer's weight as its checkpoint has it."""
    models.fill_rowwise(layer)
    layer.bias.normal_()
    scales = layer.weight_scale.flatten()
    if len(scales) < len(layer.weight):
        scales = scales.repeat_interleave(torch.tensor(layer.logical_widths))
    weight = layer.weight.float() * scales[:, None]
    process_weights_after_loading(torch.nn.ModuleDict({"layer": layer}), config.model_config, CPU)
    return weight


@pytest.mark.parametrize("name", FORMATS)
def test_small_batches_are_ours_and_large_ones_cutlasss(config, said, asked, cutlass, name):
    load_general_plugins()
    layer = MergedColumnParallelLinear(272, [96, 48], quant_config=quantization(FORMATS[name]), prefix="mlp.up")
    weight = loaded(config, layer)
    assert "runs 1 linear layer on" in said[0]
    for x in torch.randn(2, 3, 272), torch.randn(257, 272):
        assert_near([layer(x)[0]], [x.float() @ weight.T + layer.bias])
    assert cutlass == [257]
    assert {op for op, _, _ in asked()} == {"quantize_rowwise", "gemm_rowwise"}
    assert {each.op for each in session.active.ops.op_shapes} == {"quantize_rowwise", "gemm_rowwise"}


def test_under_batch_invariance_every_batch_is_ours(config, cutlass, monkeypatch):
    monkeypatch.setenv("VLLM_BATCH_INVARIANT", "1")
    load_general_plugins()
    loaded(config, layer := ReplicatedLinear(256, 64, quant_config=quantization(FORMATS["fp8 dynamic"])))
    x = torch.randn(130, 256)
    assert torch.equal(layer(x)[0][-1:], layer(x[-1:])[0])
    assert not cutlass
    assert "gemm_rowwise" in {choice.problem.op for choice in session.active.choices.values()}


def test_a_weight_that_cutlass_pads_gives_its_own_columns(config):
    load_general_plugins()
    weight = loaded(config, layer := ReplicatedLinear(256, 72, quant_config=quantization(FORMATS["channel"])))
    assert layer.weight.shape == (256, 80)
    assert_near([layer(x := torch.randn(3, 256))[0]], [x.float() @ weight.T + layer.bias])


def test_other_sizes_stay_on_cutlass(config, said):
    load_general_plugins()
    loaded(config, ReplicatedLinear(264, 64, quant_config=quantization(FORMATS["fp8"])))
    assert "runs no layer" in said[0]
    assert "k = 264 is not a multiple of 16" in said[0]


@pytest.mark.parametrize(
    ("family", "name"), [(LLAMA, "modelopt"), (LLAMA, "channel"), (QWEN, "fp8"), (QWEN, "channel")]
)
def test_a_compiled_layer_is_all_our_kernels(configure, launched, cutlass, family, name):
    config = configure(family | {"quantization_config": FORMATS[name]}, **COMPILED)
    model, _, attach = unfused(config)
    expected = {tokens: models.run(config, model, tokens, skip_compiled=True) for tokens in (1, 5)}
    attach()
    session.active.choices.clear(), session.active.shortcuts.clear()
    models.run(config, model, 6, cached=False)
    assert graph_report().endswith("left: 0")
    for tokens in 1, 5:
        launched.clear()
        assert_near(models.run(config, model, tokens), expected[tokens])
        layer = "norm rope quantize_rowwise norm quantize_rowwise"
        assert kernels(launched) == f"{layer} {layer} norm"
    assert_all_was_loaded(model)


def two_readers(self, x):
    hidden = self.norm(x)
    return self.first(hidden), self.last(hidden)


@pytest.mark.parametrize(("name", "names"), [("fp8", "norm quantize_rowwise"), ("channel", "norm")])
@torch.no_grad()
def test_linears_share_a_norms_fp8_unless_each_has_a_static_scale(configure, launched, name, names):
    config = configure(QWEN | {"quantization_config": FORMATS[name]}, **COMPILED)
    model, _, attach = unfused(config, Block(config, two_readers))
    if name == "fp8":
        model.last.input_scale.mul_(4)
    expected = model(x := torch.randn(3, 256))
    attach()
    launched.clear()
    torch._dynamo.mark_dynamic(x, 0)
    assert_near(torch.compile(model, backend=VllmBackend(config, use_aot_compile=False), fullgraph=True)(x), expected)
    assert kernels(launched) == names


@pytest.mark.parametrize("name", ["static", "channel"])
def test_without_a_graph_an_mlp_gets_our_gate_and_quantiser_as_one(configure, name):
    config = configure(LLAMA | {"quantization_config": FORMATS[name]}, **EAGER)
    model, _, attach = unfused(config)
    expected = models.run(config, model, 5)
    attach()
    assert_near(models.run(config, model, 5), expected)
    assert "silu_mul_quantize_rowwise" in {choice.problem.op for choice in session.active.choices.values()}
    assert_all_was_loaded(model)
