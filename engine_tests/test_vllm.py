"""The plug-in inside the real vLLM. Only the platform is a stand-in: an H100 whose tensors are on the CPU."""

import json

import pytest
import torch
from vllm_platform import H100OnCpu

# isort: split
from vllm.config import (
    CompilationConfig,
    CompilationMode,
    DeviceConfig,
    ModelConfig,
    VllmConfig,
    set_current_vllm_config,
)
from vllm.config.logging import LoggingConfig
from vllm.distributed import init_distributed_environment, initialize_model_parallel
from vllm.logger import configure_logging
from vllm.model_executor.kernels import linear as kernels
from vllm.model_executor.layers.layernorm import RMSNorm
from vllm.model_executor.layers.linear import QKVParallelLinear, ReplicatedLinear, RowParallelLinear
from vllm.model_executor.layers.quantization.fp8 import Fp8Config
from vllm.model_executor.layers.quantization.input_quant_fp8 import QuantFP8
from vllm.model_executor.layers.quantization.utils.quant_utils import GroupShape
from vllm.model_executor.model_loader.utils import process_weights_after_loading
from vllm.platforms.interface import PlatformEnum
from vllm.plugins import load_general_plugins
from vllm.ray.ray_env import get_env_vars_to_copy
from vllm.utils.torch_utils import set_default_torch_dtype
from vllm.v1.worker.ubatch_utils import SMControlContextManager

from tilebook.client.runtime import picker, session
from tilebook.tuner.ops.gemm.workload import random_weights

configure_logging(LoggingConfig())  # as each worker does

OURS = "TilebookFp8BlockKernel"
CPU = torch.device("cpu")


@pytest.fixture
def config(tmp_path):
    sizes = {"hidden_size": 256, "intermediate_size": 256, "num_hidden_layers": 1, "num_attention_heads": 2}
    model = {"architectures": ["Qwen3ForCausalLM"], "model_type": "qwen3", "dtype": "bfloat16", **sizes}
    (tmp_path / "config.json").write_text(json.dumps(model))
    eager = CompilationConfig(mode=CompilationMode.NONE, custom_ops=["all"])
    config = VllmConfig(device_config=DeviceConfig("cpu"), compilation_config=eager)
    config.model_config = ModelConfig(str(tmp_path), skip_tokenizer_init=True)
    with set_current_vllm_config(config), set_default_torch_dtype(torch.bfloat16), torch.no_grad():
        init_distributed_environment(1, 0, f"file://{tmp_path}/store", 0, "gloo")
        initialize_model_parallel(1, 1)
        H100OnCpu._enum = PlatformEnum.CUDA
        yield config


def fp8(block=128):
    return Fp8Config(is_checkpoint_fp8_serialized=True, weight_block_size=[block, block])


def load(config, **layers):
    model = torch.nn.ModuleDict(layers)
    for layer in layers.values():
        if hasattr(layer, "weight_scale_inv") and layer.weight_block_size == [128, 128]:
            layer.weight.data, scales = random_weights(*layer.weight.shape, "cpu")
            layer.weight_scale_inv.data = scales.to(layer.weight_scale_inv.dtype)
        if getattr(layer, "bias", None) is not None:
            layer.bias.normal_(std=10)
    process_weights_after_loading(model, config.model_config, CPU)
    return model


def kernel_of(layer):
    return type(layer.quant_method.fp8_linear).__name__


def is_installed():
    return OURS in [kernel.__name__ for kernel in kernels._POSSIBLE_FP8_BLOCK_KERNELS[PlatformEnum.CUDA]]


def test_linears_get_our_kernel_and_right_numbers(config, asked, check_product):
    load_general_plugins()
    model = load(
        config,
        qkv=QKVParallelLinear(256, 128, 2, 1, bias=True, quant_config=fp8()),
        out=RowParallelLinear(256, 128, bias=False, quant_config=fp8()),
        latent=ReplicatedLinear(256, 576, bias=False, quant_config=fp8()),  # its last block of scales is partial
    )
    for layer, x in zip(model.values(), map(torch.randn, [(5, 256), (2, 3, 256), (1, 256)]), strict=True):
        assert kernel_of(layer) == OURS
        check_product(layer(x)[0], x, layer.weight, layer.weight_scale_inv, 0 if layer.bias is None else layer.bias)
    assert asked() == {("quantize", "chained", 132), ("gemm", "chained", 132)}


def test_scales_in_ue8m0_are_widened(config, check_product):
    load_general_plugins()
    quantization = fp8()
    quantization.is_scale_e8m0 = True
    layer = ReplicatedLinear(256, 128, bias=False, quant_config=quantization)
    assert layer.weight_scale_inv.dtype == torch.float8_e8m0fnu
    load(config, layer=layer)
    check_product(layer(x := torch.randn(2, 256))[0], x, layer.weight, layer.weight_scale_inv)


@pytest.mark.parametrize("column_major", [False, True])
def test_vllms_own_quantiser_may_run_in_front(config, asked, check_product, column_major):
    load_general_plugins()
    layer = load(config, layer=ReplicatedLinear(256, 128, quant_config=fp8())).layer
    quantizer = QuantFP8(False, GroupShape(1, 128), column_major_scales=column_major, use_ue8m0=False)
    values, scales = quantizer.forward_native(torch.randn(5, 256))
    out = layer.quant_method.fp8_linear.apply_block_scaled_mm(values, layer.weight, scales, layer.weight_scale_inv)
    check_product(out, (values, scales), layer.weight, layer.weight_scale_inv)
    assert asked() == {("gemm", "plain", 132)}


def test_rms_norm_matches_vllms_own_and_keeps_its_class(config, asked):
    load_general_plugins()
    norm = RMSNorm(128)
    norm.weight.uniform_(0.5, 1.5)
    heads, residual = torch.randn(3, 512)[:, :256].view(3, 2, 128), torch.randn(3, 2, 128)  # as split from a fused qkv
    alone, added = norm(heads), norm(heads, residual)
    load(config, norm=norm)
    torch.testing.assert_close(norm(heads), alone, rtol=0.02, atol=0.01)
    torch.testing.assert_close(norm(heads, residual), added, rtol=0.02, atol=0.02)
    assert {op for op, _, _ in asked()} == {"rmsnorm", "add_rmsnorm"}
    assert type(norm) is type(RMSNorm(128)) is RMSNorm  # DFlash drafts ask this before they fuse


def test_the_layers_compile_into_one_graph_for_any_batch(config):
    load_general_plugins()
    model = load(config, linear=RowParallelLinear(256, 128, bias=False, quant_config=fp8()))

    def forward(x, residual):
        return model.linear(x + residual)[0]

    compiled = torch.compile(forward, fullgraph=True, dynamic=True, backend="aot_eager")
    for m, stance in (3, "default"), (8, "fail_on_recompile"):
        inputs = torch.randn(m, 256), torch.randn(m, 256)
        with torch.compiler.set_stance(stance):
            assert torch.equal(compiled(*inputs), forward(*inputs))


def test_the_cap_for_overlapped_communication_is_followed(config, asked, monkeypatch):
    load_general_plugins()
    layer = load(config, layer=ReplicatedLinear(256, 128, quant_config=fp8())).layer
    monkeypatch.setattr(torch.accelerator, "current_device_index", lambda: 0)
    monkeypatch.setattr("vllm.v1.worker.ubatch_utils.num_compute_units", lambda _: 132)
    theirs = []
    with SMControlContextManager(20, lambda _: None, theirs.append):
        layer(torch.randn(2, 256))
    assert ("gemm", "chained", 112) in asked()
    assert (theirs, picker.num_sms(CPU)) == ([112, 132], 132)


def test_other_blocks_and_the_operators_choices_keep_vllms_kernels(config, monkeypatch):
    load_general_plugins()
    assert kernel_of(ReplicatedLinear(256, 128, quant_config=fp8(64))) != OURS
    with monkeypatch.context() as patch:
        patch.setenv("VLLM_DISABLED_KERNELS", OURS)
        assert kernel_of(ReplicatedLinear(256, 128, quant_config=fp8())) != OURS
    config.kernel_config.linear_backend = "triton"
    assert kernel_of(ReplicatedLinear(256, 128, quant_config=fp8())).startswith("TritonFp8Block")


def test_rays_actors_get_our_variables_even_from_a_driver_without_a_gpu(monkeypatch):
    monkeypatch.setenv("VLLM_RAY_EXTRA_ENV_VAR_PREFIXES_TO_COPY", "MINE_")
    monkeypatch.setenv("MINE_TOO", "1")
    load_general_plugins()
    assert {"TILEBOOK_BOOK", "MINE_TOO"} <= get_env_vars_to_copy()


def test_a_linear_that_runs_during_the_load_does_not_load_every_op(config):
    class Latent(torch.nn.ModuleDict):
        def process_weights_after_loading(self):
            self.linear(torch.eye(128))

    load_general_plugins()
    load(config, latent=Latent({"linear": ReplicatedLinear(128, 128, bias=False, quant_config=fp8())}))
    assert {each.op for each in session.active.ops.op_shapes} == {"gemm", "quantize"}


def test_a_rank_holds_only_its_models_kernels_and_a_drafts(config, monkeypatch, tmp_path):
    monkeypatch.setenv("TILEBOOK_RECORD", str(tmp_path / "new" / "layers.csv"))
    load_general_plugins()
    for n in 128, 384:
        load(config, linear=ReplicatedLinear(256, n, quant_config=fp8()))
    assert {(each.op, each.n) for each in session.active.ops.op_shapes} == {
        *(("gemm", 128), ("gemm", 384), ("quantize", 256))
    }
    rows = (tmp_path / "new" / "layers.csv").read_text().splitlines()[1:]
    assert rows == ["gemm,,128,256,1,fp8,,,,", "gemm,,384,256,1,fp8,,,,", "quantize,,256,,1,bf16,,,,"]


@pytest.mark.parametrize("switch", ["VLLM_BATCH_INVARIANT", "TILEBOOK_INVARIANT"])
def test_under_batch_invariance_a_row_keeps_its_bits(config, monkeypatch, said, tmp_path, switch):
    monkeypatch.setenv(switch, "1")
    monkeypatch.setenv("TILEBOOK_RECORD", str(tmp_path / "layers.csv"))
    load_general_plugins()
    model, x = (
        load(config, norm=RMSNorm(256), linear=ReplicatedLinear(256, 128, quant_config=fp8())),
        torch.randn(70, 256),
    )
    assert torch.equal(model.linear(model.norm(x))[0][-1:], model.linear(model.norm(x[-1:]))[0])
    spaces = {(choice.problem.op, choice.problem.space) for choice in session.active.choices.values()}
    assert spaces - {("rmsnorm", "invariant")} == {("quantize", "triton"), ("gemm", "invariant_triton")}
    assert (("rmsnorm", "invariant") in spaces) == ("vLLM runs its own batch-invariant norm" not in " ".join(said))
    assert "gemm,,128,256,1,fp8,,,,invariant" in (tmp_path / "layers.csv").read_text()
    assert any("need VLLM_BATCH_INVARIANT=1" in line for line in said) == (switch == "TILEBOOK_INVARIANT")
