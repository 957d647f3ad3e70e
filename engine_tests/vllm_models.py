"""vLLM's own model classes at small sizes. Plain torch stands in for attention and for the kernels of its library."""

import json

import torch
from vllm_platform import H100OnCpu

# isort: split
import vllm.ir
from vllm.compilation.passes.utility.fix_functionalization import FixFunctionalizationPass
from vllm.config import (
    CacheConfig,
    CompilationConfig,
    DeviceConfig,
    ModelConfig,
    VllmConfig,
    set_current_vllm_config,
)
from vllm.distributed import init_distributed_environment, initialize_model_parallel
from vllm.forward_context import set_forward_context
from vllm.model_executor.layers.activation import GeluAndMul, SiluAndMul
from vllm.model_executor.layers.attention import Attention
from vllm.model_executor.model_loader.utils import initialize_model, process_weights_after_loading
from vllm.model_executor.models import gemma3, glm4, llama, qwen3  # noqa: F401  # before it plays CUDA
from vllm.platforms.interface import PlatformEnum
from vllm.plugins import load_general_plugins
from vllm.utils.torch_utils import set_default_torch_dtype
from vllm.v1.attention.backends import flash_attn

from tilebook.tuner.books import keys
from tilebook.tuner.ops import OPS
from tilebook.tuner.ops.gemm.workload import random_weights

PAGE = 4
SIZES = {
    "hidden_size": 256,
    "intermediate_size": 384,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 64,
    "vocab_size": 128,
    "max_position_embeddings": 64,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "dtype": "bfloat16",
    "quantization_config": {"quant_method": "fp8", "activation_scheme": "dynamic", "weight_block_size": [128, 128]},
}


def write_cache(key, value, key_cache, value_cache, slots, dtype, k_scale, v_scale):
    for rows, cache, scale in (key, key_cache, k_scale), (value, value_cache, v_scale):
        if dtype == "fp8":
            rows = (rows.float() / scale).to(torch.float8_e4m3fn).view(torch.uint8)
        cache[slots // PAGE, slots % PAGE] = rows


class Impl(flash_attn.FlashAttentionImpl):
    """One causal sequence, read back from the cache. The layout of that is FlashAttention's own."""

    def __init__(self, num_heads, head_size, scale, num_kv_heads, alibi, window, dtype, cap, attn_type, *_, **__):
        self.num_heads, self.head_size, self.scale, self.num_kv_heads = num_heads, head_size, scale, num_kv_heads
        self.kv_cache_dtype, self.attn_type, self.supports_quant_query_input = dtype, attn_type, True

    def forward(self, layer, query, key, value, kv_cache, slots, output, **_):
        if slots is None:
            return output.zero_()
        entries = kv_cache[slots // PAGE, :, slots % PAGE]
        fp8 = self.kv_cache_dtype == "fp8"
        q, (k, v) = query.float(), (entries.view(torch.float8_e4m3fn) if fp8 else entries).float().chunk(2, -1)
        if fp8:
            q, k, v = q * layer._q_scale, k * layer._k_scale, v * layer._v_scale
        attend, by_head = torch.nn.functional.scaled_dot_product_attention, (x.transpose(0, 1) for x in (q, k, v))
        return output.copy_(attend(*by_head, is_causal=True, scale=self.scale, enable_gqa=True).transpose(0, 1))


class Backend(flash_attn.FlashAttentionBackend):
    @staticmethod
    def get_impl_cls():
        return Impl


def allow_decode_attention(monkeypatch):
    """In the interpreter, the plug-in asks only for ops that have a Triton space."""
    monkeypatch.setitem(OPS["decode_attention"].spaces, "triton", OPS["decode_attention"].spaces["full"])
    keys._spaces_on.cache_clear()  # reading a shipped book has filled it


def _kernel(name, native):
    _library.define(f"{name}(Tensor! out, Tensor input) -> ()")
    _library.impl(name, lambda out, x: (out.copy_(native(x)), None)[1], "CompositeExplicitAutograd")


_library = torch.library.Library("_C", "FRAGMENT")
_kernel("silu_and_mul", SiluAndMul.forward_native)
_kernel("gelu_tanh_and_mul", lambda x: GeluAndMul.forward_native(type("", (), {"approximate": "tanh"}), x))
_library.define("static_scaled_fp8_quant(Tensor! out, Tensor input, Tensor scale, int[]? group_shape=None) -> ()")
_library.impl(
    "static_scaled_fp8_quant", lambda out, x, scale, *_: (out.copy_(x / scale), None)[1], "CompositeExplicitAutograd"
)
_library.define("cutlass_scaled_mm_supports_fp8(int capability) -> bool")
_library.impl("cutlass_scaled_mm_supports_fp8", lambda _: True, "CompositeExplicitAutograd")
flash_attn.reshape_and_cache_flash = write_cache


def configure(stack, folder, fields, cache_dtype="auto", **compilation):
    """Sets up a rank, as vLLM's worker does."""
    H100OnCpu.get_attn_backend_cls = classmethod(lambda *_, **__: f"{__name__}.Backend")
    H100OnCpu.opaque_attention_op = classmethod(lambda _: True)
    H100OnCpu.simple_compile_backend = "eager"  # for the layers that vLLM compiles one by one
    FixFunctionalizationPass.__call__ = lambda *_: None  # it only saves copies around the kernels of that library
    (folder / "config.json").write_text(json.dumps(SIZES | fields))
    passes = dict.fromkeys(("fuse_norm_quant", "fuse_act_quant", "fuse_rope_kvcache_cat_mla"), False)
    config = VllmConfig(
        model_config=ModelConfig(str(folder), skip_tokenizer_init=True),
        cache_config=CacheConfig(cache_dtype=cache_dtype),
        device_config=DeviceConfig("cpu"),
        compilation_config=CompilationConfig(
            **{"pass_config": passes, "compile_sizes": [], "ir_enable_torch_wrap": True} | compilation
        ),
    )
    for context in set_current_vllm_config(config), set_default_torch_dtype(torch.bfloat16):
        stack.enter_context(context)
    init_distributed_environment(1, 0, f"file://{folder}/store", 0, "gloo")
    initialize_model_parallel(1, 1)
    config.kernel_config.ir_op_priority.set_default()
    vllm.ir.set_default_torch_wrap(config.compilation_config.ir_enable_torch_wrap)
    H100OnCpu._enum = PlatformEnum.CUDA
    load_general_plugins()
    return config


def fill_rowwise(layer):
    """The shards of a fused layer get scales of their own."""
    layer.weight.data = (100 * torch.randn(layer.weight.shape)).clamp(-448, 448).to(torch.float8_e4m3fn)
    layer.weight_scale.uniform_(0.5, 1.5).div_(200 * layer.weight.shape[1] ** 0.5)
    if getattr(layer, "input_scale", None) is not None:
        layer.input_scale.uniform_(0.03, 0.06)


@torch.no_grad()
def load(config, model=None):
    """With seeded weights, and norms that are not neutral."""
    model = initialize_model(config) if model is None else model
    torch.manual_seed(0)
    for name, weight in model.named_parameters():
        if "scale" not in name and weight.dtype != torch.float8_e4m3fn:
            weight.uniform_(0.3, 1.2) if weight.dim() == 1 else weight.normal_()
    for layer in model.modules():
        if hasattr(layer, "weight_scale_inv"):
            layer.weight.data, scales = random_weights(*layer.weight.shape, "cpu")
            layer.weight_scale_inv.data = scales / layer.weight.shape[1] ** 0.5 / 2
        elif hasattr(layer, "weight_scale"):
            fill_rowwise(layer)
    process_weights_after_loading(model, config.model_config, torch.device("cpu"))
    for layer in model.modules():
        if isinstance(layer, Attention):
            for scale, size in (layer._q_scale, 0.05), (layer._k_scale, 0.03), (layer._v_scale, 0.02):
                scale.fill_(size)
    return model


@torch.inference_mode()
def run(config, model, tokens, cached=True, **context):
    """The hidden states, and every layer's cache. vLLM's first run has no cache."""
    layers = config.compilation_config.static_forward_context
    dtype = torch.uint8 if config.cache_config.cache_dtype == "fp8" else torch.bfloat16
    for layer in layers.values():
        pages = torch.zeros(8, PAGE, layer.num_kv_heads, 2 * layer.head_size, dtype=dtype).transpose(1, 2)
        layer.kv_cache = pages if cached else torch.tensor([])
    slots = dict.fromkeys(layers, torch.arange(tokens) * 7 % (8 * PAGE)) if cached else {}
    with set_forward_context(slots or None, config, slot_mapping=slots, **context):
        hidden = model(torch.arange(tokens) * 5 + 3, torch.arange(tokens) * 3)
    caches = torch.stack([layer.kv_cache for layer in layers.values()])
    return hidden.float(), (caches.view(torch.float8_e4m3fn) if dtype == torch.uint8 and cached else caches).float()
