"""vLLM's own loader reads what `save_pretrained` writes of a model that `accelerate` has quantised."""

import pytest
import torch
import transformers
from vllm_platform import H100OnCpu

# isort: split
from vllm.config import CompilationConfig, DeviceConfig, LoadConfig, ModelConfig, VllmConfig, set_current_vllm_config
from vllm.distributed import init_distributed_environment, initialize_model_parallel
from vllm.model_executor.model_loader.default_loader import DefaultModelLoader
from vllm.model_executor.model_loader.utils import initialize_model
from vllm.platforms.interface import PlatformEnum
from vllm.plugins import load_general_plugins
from vllm.utils.torch_utils import set_default_torch_dtype

import tilebook

SIZES = {"vocab_size": 64, "hidden_size": 128, "intermediate_size": 256, "num_hidden_layers": 2, "head_dim": 64}
SIZES |= {"num_attention_heads": 4, "num_key_value_heads": 2, "num_experts_per_tok": 2}


class NoAttention(torch.nn.Module):
    """vLLM's attention back ends need a GPU, and have no weights."""

    def __init__(self, *_, **__):
        super().__init__()


def same(got, *parts):
    expected = torch.cat([part.float() for part in parts])
    return got.itemsize == parts[0].itemsize and torch.equal(got.float(), expected)


@pytest.mark.parametrize(
    ("model_type", "fields", "block"),
    [
        ("qwen3_moe", {"num_experts": 8, "moe_intermediate_size": 128}, "mlp"),
        ("mixtral", {"num_local_experts": 8}, "block_sparse_moe"),
    ],
)
def test_every_weight_arrives_with_its_scales(tmp_path, monkeypatch, model_type, fields, block):
    config = transformers.AutoConfig.for_model(model_type, **SIZES, **fields)
    ours = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    tilebook.accelerate(ours, quantize=True, skip=["model.layers.1"])
    ours.save_pretrained(tmp_path / "saved")

    monkeypatch.setattr(f"vllm.model_executor.models.{model_type}.Attention", NoAttention)
    config = VllmConfig(device_config=DeviceConfig("cpu"), compilation_config=CompilationConfig(custom_ops=["all"]))
    config.model_config = ModelConfig(str(tmp_path / "saved"), skip_tokenizer_init=True)
    config.quant_config = VllmConfig._get_quantization_config(config.model_config, LoadConfig())
    with set_current_vllm_config(config), set_default_torch_dtype(torch.bfloat16), torch.no_grad():
        init_distributed_environment(1, 0, f"file://{tmp_path}/store", 0, "gloo")
        initialize_model_parallel(1, 1)
        H100OnCpu._enum = PlatformEnum.CUDA
        load_general_plugins()
        theirs = initialize_model(config)
        DefaultModelLoader(LoadConfig()).load_weights(theirs, config.model_config)

    for number, ends in (0, ("", "_scale_inv")), (1, ("",)):
        got, expected = theirs.model.layers[number], ours.model.layers[number]
        experts = {name.rpartition(".")[2]: weight for name, weight in getattr(got, block).experts.named_parameters()}
        for end in ends:
            qkv = [expected.self_attn.get_parameter(f"{each}_proj.weight{end}") for each in "qkv"]
            assert same(got.self_attn.qkv_proj.get_parameter(f"weight{end}"), *qkv)
            assert same(experts[f"w13_weight{end}"], expected.mlp.experts.get_parameter(f"gate_up_proj{end}"))
            assert same(experts[f"w2_weight{end}"], expected.mlp.experts.get_parameter(f"down_proj{end}"))
        assert same(getattr(got, block).gate.weight, expected.mlp.gate.weight)
