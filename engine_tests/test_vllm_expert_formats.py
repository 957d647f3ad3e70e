"""bf16 and 4-bit experts through vLLM's own loaders. Their kernels need a GPU, so our reference stands in for them."""

# ruff: noqa: F811  # fixtures of other modules
import functools
import warnings
from types import SimpleNamespace

import pytest
import torch
from test_vllm import CPU, config  # noqa: F401  # the fixture
from test_vllm_experts import back_end, in_parallel, rank, run  # noqa: F401  # the fixtures
from vllm_formats import quantization

# isort: split
from vllm.config import LoRAConfig
from vllm.model_executor.layers import activation
from vllm.model_executor.layers.fused_moe import FusedMoEFactory
from vllm.model_executor.model_loader import reload
from vllm.model_executor.model_loader.reload import direct
from vllm.model_executor.model_loader.utils import process_weights_after_loading
from vllm.model_executor.models.gpt_oss import GptOssRoutedExperts
from vllm.platforms.interface import PlatformEnum
from vllm.plugins import load_general_plugins
from vllm_platform import H100OnCpu

from tilebook.client.engines.vllm import api
from tilebook.client.runtime import picker
from tilebook.kernels.errors import InputError
from tilebook.kernels.experts.activation import GPT_OSS, Activation
from tilebook.kernels.experts.reference import experts_reference
from tilebook.kernels.experts.repack import restored
from tilebook.kernels.formats import BF16, FP8_BLOCK, FP8_PER_CHANNEL, INT4_GROUPS, MXFP4
from tilebook.tuner.ops.experts.layers import random_weights
from tilebook.tuner.ops.vllm_experts import VllmExperts

with warnings.catch_warnings(action="ignore"):  # vLLM asks both for kernels, and would import them in each test's fork
    import flashinfer  # noqa: F401
    import humming  # noqa: F401

HIDDEN, WIDTH, TOTAL = 256, 384, 4
E2M1 = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6, 0, -0.5, -1, -1.5, -2, -3, -4, -6])


def compressed(packing="pack-quantized", **weights):
    weights = {"num_bits": 4, "type": "int", "strategy": "group", "group_size": 32, "symmetric": True} | weights
    groups = {"config_groups": {"group_0": {"targets": ["Linear"], "weights": weights}}}
    return {"quant_method": "compressed-tensors", "format": packing, "ignore": []} | groups


def native(layer_class, **fields):
    return functools.partial(layer_class.forward_native, SimpleNamespace(**fields))


OAI = {"activation": "swigluoai", "has_bias": True, "routed_experts_cls": GptOssRoutedExperts}
GPTQ = {"quant_method": "auto_gptq", "bits": 4, "group_size": 128, "desc_act": False, "sym": True}
CLAMPED = {"swiglu_limit": 1.0, "alpha": 1.0, "beta": 0.0}
# The checkpoint's config and format, the layer's options, and vLLM's own form of its activation.
LAYERS = {
    "gpt-oss": (
        {"quant_method": "gpt_oss_mxfp4"},
        MXFP4,
        OAI,
        native(activation.SwigluOAIAndMul, alpha=1.702, limit=7),
    ),
    "gpt-oss bf16": (None, BF16, OAI, native(activation.SwigluOAIAndMul, alpha=1.702, limit=7)),
    "deepseek-v4": (
        {"quant_method": "deepseek_v4_fp8", "activation_scheme": "dynamic", "weight_block_size": [128, 128]},
        MXFP4,
        {"swiglu_limit": 1.0},
        native(activation.SiluAndMulWithClamp, **CLAMPED),
    ),
    "mxfp4": ({"quant_method": "mxfp4"}, MXFP4, {}, activation.SiluAndMul.forward_native),
    "kimi-k3": (
        compressed("mxfp4-pack-quantized", type="float", scale_dtype="torch.uint8"),
        MXFP4,
        {"activation": "situ", "activation_situ_beta": 2.0, "activation_situ_linear_beta": 1.5},
        native(activation.SituAndMul, beta=2.0, linear_beta=1.5),
    ),
    "kimi-k2": (compressed(), INT4_GROUPS[32], {}, activation.SiluAndMul.forward_native),
    "gptq": (GPTQ, INT4_GROUPS[128], {}, activation.SiluAndMul.forward_native),
    "minimax": (
        None,
        BF16,
        {"activation": "swigluoai_uninterleave", "swiglu_limit": 1.0, "swiglu_alpha": 3.0, "swiglu_beta": 0.5},
        native(activation.SiluAndMulWithClamp, **CLAMPED | {"alpha": 3.0, "beta": 0.5}),
    ),
    "step": (
        None,
        BF16,
        {"activation": "swiglustep", "swiglu_limit": 0.5},
        native(activation.SwigluStepAndMul, limit=0.5),
    ),
    "nemotron": (
        None,
        BF16,
        {"activation": "relu2_no_mul", "ckpt_names": ("up_proj", "down_proj", None)},
        lambda x: x.relu().square(),
    ),
}


def draw(format, n, k):
    """A checkpoint's values and scales, and the fp32 weight that they stand for."""
    if format == BF16:
        return (weight := (torch.randn(n, k) * 2 / k**0.5).bfloat16()), None, weight.float()
    codes, groups = torch.randint(16, (n, k), dtype=torch.uint8), (n, k // format.k_multiple)
    if format == MXFP4:
        scales = torch.randint(121, 124, groups, dtype=torch.uint8)
        values, factors = E2M1[codes.long()], 2 ** (scales.float() - 127)
    else:
        scales = ((torch.rand(groups) + 0.5) / 2 / k**0.5).bfloat16()
        values, factors = codes.float() - 8, scales.float()
    return codes[:, ::2] | codes[:, 1::2] << 4, scales, values * factors.repeat_interleave(format.k_multiple, 1)


class Model(torch.nn.Module):
    """One layer, and the last checkpoint that it has loaded."""

    def __init__(self, name, vllm_config, fields=None, width=WIDTH, prefix="experts", **options):
        super().__init__()
        load_general_plugins()
        known, self.format, own, self.function = LAYERS[name]
        self.name, self.vllm_config, self.width, fields = name, vllm_config, width, fields or known
        options |= own | {"quant_config": fields and quantization(fields), "prefix": prefix}
        self.experts = FusedMoEFactory(TOTAL, 2, HIDDEN, width, **options)

    def start(self):
        self.load()
        process_weights_after_loading(self, self.vllm_config.model_config, CPU)
        return self

    def load(self):
        rows = self.width * (1 if self.name == "nemotron" else 2)
        self.drawn = [[draw(self.format, rows, HIDDEN), draw(self.format, HIDDEN, self.width)] for _ in range(TOTAL)]
        self.biases = [
            [torch.randn(n).bfloat16() * ("gpt-oss" in self.name) for n in (rows, HIDDEN)] for _ in self.drawn
        ]
        if "gpt-oss" in self.name:
            self.load_gpt_oss(self.experts.routed_experts)
        else:
            list(self.experts.routed_experts.load_weights(self.checkpoint()))

    def load_gpt_oss(self, layer):
        for expert, (drawn, biases) in enumerate(zip(self.drawn, self.biases, strict=True)):
            for stack, (values, scales, _), bias in zip(("w13", "w2"), drawn, biases, strict=True):
                tensors = {"weight": values.T} if scales is None else {"weight": values, "weight_scale": scales}
                for name, tensor in (tensors | {"bias": bias}).items():
                    parameter = getattr(layer, f"{stack}_{name}")
                    parameter.weight_loader(parameter, tensor, f"{stack}_{name}", f"gpt_oss_{stack}", expert)

    def checkpoint(self):
        for expert, ((values, scales, _), down) in enumerate(self.drawn):
            names = ["up_proj"] if self.name == "nemotron" else ["gate_proj", "up_proj"]
            halves = [each.chunk(len(names)) if each is not None else [None] * len(names) for each in (values, scales)]
            for name, values, scales in [*zip(names, *halves, strict=True), ("down_proj", *down[:2])]:
                if self.name == "gptq":
                    tensors = {"qweight": values.view(torch.int32).T, "scales": scales.T}
                elif self.name == "kimi-k2":
                    tensors = {"weight_packed": values.view(torch.int32), "weight_scale": scales}
                else:
                    tensors = {"weight_packed" if self.name == "kimi-k3" else "weight": values, "weight_scale": scales}
                yield from ((f"{expert}.{name}.{end}", each) for end, each in tensors.items() if each is not None)

    def expected(self, x, logits, experts=range(TOTAL)):
        """From the checkpoint's tensors, as they lie there."""
        scores, ids = logits.topk(2)
        out = torch.zeros(x.shape, dtype=torch.float32)
        for expert in experts:
            (gate_up, down), (gate_up_bias, down_bias) = self.drawn[expert], self.biases[expert]
            rows = self.function(x.float() @ gate_up[2].T + gate_up_bias) @ down[2].T + down_bias
            out += rows * (scores.softmax(1) * (ids == expert)).sum(1, keepdim=True)
        return out

    def held(self):
        layer = self.experts.routed_experts
        return layer.quant_method.moe_kernel.fused_experts.weights(layer.w13_weight, layer.w2_weight)


def batch(tokens=40):
    return torch.randn(tokens, HIDDEN).bfloat16(), torch.randn(tokens, TOTAL).float()


def assert_close(out, right):
    assert (out - right).norm() < 0.02 * right.norm()  # bf16 between the steps


@pytest.mark.parametrize("name", LAYERS)
def test_a_checkpoint_is_held_exactly_and_only_once_and_again_after_each_kind_of_reload(config, run, name, monkeypatch):
    monkeypatch.setenv("VLLM_RELOAD_MODE", "direct")
    model = Model(name, config)
    reload.record_metadata_for_reloading(model)
    addresses = {each.data_ptr() for each in model.parameters()}

    def reload_directly():
        direct.begin_direct_reload(model)
        model.load()
        direct.finish_direct_reload(model, config.model_config, CPU)

    def reload_layerwise():
        reload.initialize_layerwise_reload(model)
        model.load()
        reload.finalize_layerwise_reload(model, config.model_config)

    for load in model.start, reload_directly, reload_layerwise:
        load()
        assert back_end(model.experts) == "TilebookExperts"
        assert {each.data_ptr() for each in model.parameters()} == addresses
        held = restored(model.held())
        assert held.format == model.format
        for expert, (gate_up, down) in enumerate(model.drawn):
            rows = torch.cat([gate_up[2][::2], gate_up[2][1::2]]) if "gpt-oss" in name else gate_up[2]
            one = held.of_experts(expert, expert + 1)
            assert torch.equal(held.format.dequantize(one.gate_up, one.gate_up_scales)[0], rows)
            assert torch.equal(held.format.dequantize(one.down, one.down_scales)[0], down[2])
        for tokens in 40, 2:
            x, logits = batch(tokens)
            assert_close(run(model.experts, x, logits), model.expected(x, logits))


@pytest.mark.parametrize("name", ["gpt-oss", "gpt-oss bf16"])
def test_the_padded_shares_of_tensor_parallel_ranks_add_up(config, monkeypatch, name):
    (x, logits), total = batch(), 0
    scores, ids = logits.topk(2)
    for tp_rank in range(4):
        in_parallel(monkeypatch, tp_size=4, tp_rank=tp_rank)
        config.compilation_config.static_forward_context.clear()
        torch.manual_seed(1)
        model = Model(name, config, width=352)  # 88 for each, or 96, 96, 96 and 64 in whole groups
        for parameter in model.parameters():
            if parameter.dim() == 3 and parameter.is_floating_point():
                parameter.fill_(torch.nan)  # as `torch.empty` may
        layer = model.start().experts.routed_experts
        total += layer.forward_modular(x, scores.softmax(1), ids.int()).float()
    assert_close(total, model.expected(x, logits))


def test_balanced_experts_move_in_their_repacked_form(config, monkeypatch):
    in_parallel(monkeypatch, ep_size=2, ep_rank=1, use_ep=True, enable_eplb=True)
    monkeypatch.setattr(picker, "prefers_alternative", lambda *_: True)  # which other ranks' books might not say
    model, (x, logits) = Model("deepseek-v4", config, enable_eplb=True).start(), batch()
    layer, (scores, ids) = model.experts.routed_experts, logits.topk(2)
    for rows in layer.get_expert_weights():
        rows.copy_(rows.flip(0))
    model.drawn[2:] = model.drawn[:1:-1]
    assert_close(layer.forward_modular(x, scores.softmax(1), ids.int()), model.expected(x, logits, experts=(2, 3)))


@pytest.fixture
def processed(monkeypatch):
    """The parameters that vLLM's own methods get to process, in place of that, which needs a GPU."""
    seen = []

    def process(method, layer):
        seen.append({name: each.clone() for name, each in layer.named_parameters(remove_duplicate=False)})
        method.moe_kernel = SimpleNamespace(fused_experts=SimpleNamespace())

    for place in api.EXPERT_METHODS:
        if "Packed" not in place:  # which vLLM 0.35 lacks
            monkeypatch.setattr(f"{place}.process_weights_after_loading", process)
    return seen


@pytest.mark.parametrize("name", ["gpt-oss", "gptq"])
def test_a_hook_on_the_rows_hands_the_checkpoints_layout_back(config, processed, name):
    model = Model(name, config)
    model.load()
    layer = model.experts.routed_experts
    loaded = {name: each.clone() for name, each in layer.named_parameters()}
    process_weights_after_loading(model, config.model_config, CPU)
    assert not processed
    layer.quant_method.moe_kernel.fused_experts.post_gemm2_hook = print
    assert layer.quant_method.moe_kernel.fused_experts == SimpleNamespace(post_gemm2_hook=print)
    assert processed[0].keys() == loaded.keys()
    assert all(torch.equal(processed[0][name], each) for name, each in loaded.items())


def test_the_book_chooses_for_each_call_where_triton_takes_our_layout(config, run, monkeypatch):
    def triton(self, *, hidden_states, workspace13, workspace2, activation, **_):
        config = self.activation_config
        calls.append((len(hidden_states), activation.value, config.clamp_limit, config.alpha, config.beta))
        assert min(workspace13.numel(), workspace2.numel()) >= 2 * hidden_states.numel()

    calls, model = [], Model("gpt-oss bf16", config).start()
    monkeypatch.setattr(api.TritonExperts, "apply", triton)
    monkeypatch.setattr(picker, "prefers_alternative", lambda shape, m, _: shape.op == "experts_bf16" and m in (3, 41))
    for tokens in 2, 3, 40, 41:
        run(model.experts, *batch(tokens))
    assert calls == [(tokens, "swigluoai_uninterleave", 7, 1.702, 1) for tokens in (3, 41)]


def slower_at_128(_, monkeypatch):
    monkeypatch.setattr(picker, "prefers_alternative", lambda _, m, __: m == 128)


@pytest.mark.parametrize(
    ("name", "fields", "change", "cause"),
    [
        ("kimi-k2", compressed(symmetric=False), None, "int4 with zero points"),
        ("gptq", GPTQ | {"bits": 8}, None, "int8"),
        ("gptq", None, lambda vllm, _: setattr(vllm.model_config, "dtype", torch.float16), "float16"),
        ("deepseek-v4", None, slower_at_128, "vLLM's kernel faster at 128 tokens"),
        ("deepseek-v4", None, lambda vllm, _: setattr(vllm, "lora_config", LoRAConfig()), "LoRA is on"),
        ("step", None, lambda vllm, _: setattr(vllm.kernel_config, "monokernel", True), "--monokernel"),
        ("step", None, lambda vllm, _: setattr(vllm.kernel_config, "moe_backend", "triton"), "--moe-backend is"),
    ],
)
def test_other_layers_are_left_as_they_were_loaded(config, processed, said, monkeypatch, name, fields, change, cause):
    if change:
        change(config, monkeypatch)
    process_weights_after_loading(Model(name, config, fields), config.model_config, CPU)
    assert len(processed) == 1
    assert cause in said[-1]


def test_experts_in_host_memory_are_left(config, processed, said):
    model = Model("step", config)
    model.experts.routed_experts.w2_weight._vllm_is_uva_offloaded = True
    process_weights_after_loading(model, config.model_config, CPU)
    assert len(processed) == 1
    assert "host memory" in said[-1]


def test_ranks_that_exchange_tokens_take_a_layer_whatever_their_books_say(config, monkeypatch):
    slower_at_128(config, monkeypatch)
    in_parallel(monkeypatch, dp_size=2, ep_size=2, use_ep=True)
    monkeypatch.setattr(
        "vllm.model_executor.layers.fused_moe.oracle.base.maybe_make_prepare_finalize", lambda **_: api.LocalDispatch()
    )
    assert back_end(Model("deepseek-v4", config).start().experts) == "TilebookExperts"


@pytest.mark.parametrize(("name", "scale"), [("deepseek-v4", 127 + 34), ("kimi-k2", -(2.0**27))])
def test_a_scale_that_would_overflow_leaves_the_layer_or_stops_a_reload(config, processed, said, name, scale):
    left, taken = Model(name, config), Model(name, config, prefix="other")
    left.experts.routed_experts.w2_weight_scale[1, 2, 3] = scale
    process_weights_after_loading(torch.nn.ModuleList([left, taken]), config.model_config, CPU)
    assert len(processed) == 1
    assert "scales must be finite, and at most 2^" in said[-1]
    layer = taken.experts.routed_experts
    for key, loaded in processed[0].items():
        getattr(layer, key).data = loaded
    with pytest.raises(InputError, match=r"other.*scales must be finite.*TILEBOOK_SKIP=experts"):
        layer.quant_method.process_weights_after_loading(layer)


def test_a_method_that_vllm_has_changed_costs_only_its_format(config, processed, said):
    changed, other = Model("kimi-k2", config), Model("deepseek-v4", config, prefix="other")
    del changed.experts.routed_experts.quant_method.weight_quant
    process_weights_after_loading(torch.nn.ModuleList([changed, other]), config.model_config, CPU)
    assert "runs 1 expert layer" in said[-1]
    assert "CompressedTensorsWNA16MoEMethod has changed" in said[-1]


@pytest.mark.parametrize(
    ("format", "function", "width"),
    [
        (MXFP4, GPT_OSS, 96),  # whose width vLLM pads
        (INT4_GROUPS[128], Activation(limit=1.0), 128),
        (BF16, Activation("relu2"), 72),
        (FP8_BLOCK, Activation("gelu_tanh"), 128),
        (FP8_PER_CHANNEL, Activation(limit=1.0, alpha=3.0, offset=0.5), 80),
    ],
)
@pytest.mark.parametrize("config", [None])  # a timer's process has no config of vLLM's, and no ranks
def test_the_layer_that_we_race_against_is_the_one_that_we_run(format, function, width, monkeypatch):
    """With the plug-in on, vLLM's layer runs on our reference, which shows what it has been given."""
    monkeypatch.setattr(H100OnCpu, "_enum", PlatformEnum.CUDA)
    load_general_plugins()
    layer = random_weights(format, TOTAL, HIDDEN, width, activation=function, biased=function == GPT_OSS, device="cpu")
    theirs, x, logits = VllmExperts(layer, top_k=2, total=2 * TOTAL), batch()[0], torch.randn(40, 2 * TOTAL).float()
    assert theirs.name == "TilebookExperts"
    scores, ids = logits.topk(2)
    assert_close(theirs.from_logits(x, logits), experts_reference(x, ids, scores.softmax(1), *layer))
