"""The kernels between GEMMs, in vLLM's own models and through its own compiler, against the same model without them."""

import contextlib
import inspect
import json
import pkgutil

import pytest
import torch
import vllm_models as models
from torch.nn import functional

# isort: split
from vllm.compilation.backends import VllmBackend
from vllm.config.logging import LoggingConfig
from vllm.logger import configure_logging
from vllm.model_executor.layers.activation import SiluAndMul
from vllm.model_executor.layers.layernorm import GemmaRMSNorm, RMSNorm, RMSNormGated
from vllm.model_executor.layers.linear import ReplicatedLinear
from vllm.model_executor.models.qwen3_next import Qwen3NextAttention, Qwen3NextConfig

from tilebook.client.engines.report import Report
from tilebook.client.engines.vllm import api
from tilebook.client.runtime import session
from tilebook.kernels.runtime import triton_launch
from tilebook.tuner.ops.eligibility import OpShape

configure_logging(LoggingConfig())  # as each worker does

QWEN = {"architectures": ["Qwen3ForCausalLM"], "model_type": "qwen3"}
LLAMA = {"architectures": ["LlamaForCausalLM"], "model_type": "llama"}  # vLLM takes this one from transformers
GEMMA = {"architectures": ["Gemma3ForCausalLM"], "model_type": "gemma3_text", "query_pre_attn_scalar": 64}
GLM = {"architectures": ["Glm4ForCausalLM"], "model_type": "glm4"}  # turns neighbours, in half of each head
COMPILED = {"mode": 3, "backend": "eager", "custom_ops": ["none"]}
EAGER = {"mode": 0, "custom_ops": ["all"]}


@pytest.fixture
def configure(tmp_path, monkeypatch):
    monkeypatch.setenv("VLLM_CACHE_ROOT", str(tmp_path))
    with contextlib.ExitStack() as stack:
        yield lambda *arguments, **options: models.configure(stack, tmp_path, *arguments, **options)


@pytest.fixture
def launched(monkeypatch):
    """The builds that run, in order."""
    builds, bind = [], triton_launch._bind_interpreter

    def counting(build, *arguments):
        launcher = bind(build, *arguments)
        return lambda *tensors: (builds.append(build), launcher(*tensors))

    monkeypatch.setattr(triton_launch, "_bind_interpreter", counting)
    return builds


def kernels(builds):
    """Their names, without the GEMMs. It empties the list."""
    names = [build.kernel.partition(":tilebook_")[2] for build in builds]
    builds.clear()
    return " ".join(name for name in names if "gemm" not in name)


def unfused(config, model=None):
    """A loaded model, what the plug-in finds in it, and the function that then switches its fusions on."""
    from tilebook.client.engines.vllm import fusion

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fusion, "attach", lambda *_: Report())
        model = models.load(config, model)
    found = surveyed(model)
    return model, found, lambda: fusion.attach(model, found.linears)


def surveyed(model):
    from tilebook.client.engines.vllm.survey import survey

    return survey(model)


def graph_report():
    from tilebook.client.engines.vllm import status

    return str(status.graphs()[-1])


def assert_all_was_loaded(model):
    problems = [choice.problem for choice in session.active.choices.values()]
    asked = {OpShape(*(getattr(problem, name) for name in OpShape._fields)) for problem in problems}
    assert set() < asked <= surveyed(model).scope.op_shapes


def assert_near(found, expected, limit=0.1):
    """Two roundings of one value to fp8 differ by 4%, and the interpreter misrounds some."""
    for a, b in zip(found, expected, strict=True):
        assert (a.float() - b.float()).norm() < limit * b.float().norm()


@pytest.mark.parametrize(
    ("family", "cache", "custom_ops", "layer"),
    [
        (QWEN, "auto", ["none"], "norm rope quantize norm quantize"),
        (LLAMA, "fp8", ["all"], "norm rope quantize norm quantize"),
        (GLM, "fp8", ["none", "-quant_fp8"], "norm rope quantize norm norm quantize norm"),
        (GEMMA, "auto", ["none"], "norm rope quantize norm norm gate norm"),
    ],
    ids=["qwen", "llama", "glm", "gemma"],
)
def test_a_compiled_layer_is_all_our_kernels(configure, launched, said, family, cache, custom_ops, layer):
    config = configure(family, cache, **COMPILED | {"custom_ops": custom_ops})
    model, found, attach = unfused(config)
    expected = {tokens: models.run(config, model, tokens, skip_compiled=True) for tokens in (1, 5)}
    needs, _ = found.scope, attach()
    session.active.choices.clear(), session.active.shortcuts.clear()
    models.run(config, model, 6, cached=False)
    assert graph_report().endswith("left: 0")
    assert f"add_rmsnorm{'1p' * (family is GEMMA)}_quantize" in graph_report()
    assert len(said) == 1
    # All from one attention to the next is one call, but Llama reshapes its first residual on the way.
    joined = [key[1] for key in session.active.shortcuts if isinstance(key[1], str)]
    assert max(len(json.loads(text)[0]) for text in joined) >= 7 - (family is LLAMA)
    for tokens in 1, 5:
        launched.clear()
        assert_near(models.run(config, model, tokens), expected[tokens], 0.2 if cache == "fp8" else 0.1)
        assert kernels(launched).startswith(f"{layer} {layer}")
    has_gated_gemm = any(each.op == "gemm_swiglu" for each in needs.op_shapes)
    assert has_gated_gemm == ("GEMM + that gate" in graph_report()) == (family is not GEMMA)
    assert_all_was_loaded(model)


def test_a_back_end_that_we_do_not_know_writes_its_own_cache(configure, monkeypatch):
    theirs, calls = models.Impl.do_kv_cache_update, []
    monkeypatch.setattr(models.Impl, "do_kv_cache_update", lambda *given: calls.append(theirs(*given)))
    config = configure(QWEN, **COMPILED)
    model, _, attach = unfused(config)
    expected = models.run(config, model, 5, skip_compiled=True)
    assert "2 x Impl writes its own cache" in str(attach())
    assert_near(models.run(config, model, 5), expected)
    assert len(calls) == 4


@pytest.mark.parametrize("family", [QWEN, GEMMA], ids=["qwen", "gemma"])
def test_without_a_graph_layers_hand_fp8_to_the_linears(configure, launched, family):
    config = configure(family, **EAGER)
    model, _, attach = unfused(config)
    expected = models.run(config, model, 5)
    assert not attach().left
    attach()
    for _ in range(2):
        launched.clear()
        assert_near(models.run(config, model, 5), expected)
    names = kernels(launched).split()
    assert (names.count("quantize"), names.count("gate"), names[-1]) == (2, 2, "norm")  # the two after attention
    assert_all_was_loaded(model)


class Block(torch.nn.Module):
    """vLLM's layers, joined as the function says."""

    def __init__(self, config, join, **layers):
        super().__init__()
        self.join, self.norm, self.gemma, self.act = join, RMSNorm(256), GemmaRMSNorm(256), SiluAndMul()
        self.gated = RMSNormGated(128, norm_before_gate=True)
        self.first = ReplicatedLinear(256, 512, bias=False, quant_config=config.quant_config, return_bias=False)
        self.last = ReplicatedLinear(256, 128, bias=False, quant_config=config.quant_config, return_bias=False)
        for name, layer in layers.items():
            self.add_module(name, layer)

    def forward(self, x):
        return self.join(self, x)


def latent(self, x):
    q, kv = self.first(x).split([256, 256], -1)
    return self.last(self.norm(q)), self.norm(kv)


def routed(self, x):
    hidden, residual = self.gemma(x, x * 2)
    return self.last(hidden), hidden.sum(0), residual


def gated_attention(self, x):
    attended, gate = self.first(x).chunk(2, -1)
    return (self.last(attended * torch.sigmoid(gate)),)


def gated_norm(self, x):
    heads, z = (each.view(-1, 2, 128) for each in self.first(x).chunk(2, -1))
    return (self.last(self.gated(heads, z).flatten(-2)),)


def mlp(self, x):
    return (self.last(self.act(self.first(x))),)


def mlp_whose_sums_are_read(self, x):
    both = self.first(x)
    return self.last(self.act(both)), both.sum(0)


def mlp_with_a_bias(self, x):
    both = self.first(x)
    both += 1
    return (self.last(self.act(both)),)


def mlp_whose_result_is_read(self, x):
    hidden = self.act(self.first(x))
    return self.last(hidden), hidden.sum(0)


def batched(self, x):
    hidden, residual = self.norm(x[None], x[None] * 2)
    return self.last(hidden), residual


def scaled_in_place(self, x):
    hidden = self.norm(x)
    hidden[:, :128] *= 3
    return (self.last(hidden),)


def reduced(self, x):
    return (self.last(self.norm(torch.ops.vllm.all_reduce(x, group_name="tp:0"))),)


def reduced_and_added(self, x):
    return (self.last(self.norm(x + torch.ops.vllm.all_reduce(x, group_name="tp:0"))),)


def squared(self, x):
    return (self.last(functional.relu(x).square()),)


@pytest.mark.parametrize(
    ("join", "names", "words"),
    [
        (latent, "quantize norm norm", "1 x rmsnorm_quantize; 1 x rmsnorm"),
        (routed, "norm", "1 x add_rmsnorm1p_quantize_keep"),
        (gated_attention, "quantize gate", "1 x sigmoid_gate_quantize"),
        (gated_norm, "quantize gate", "1 x rmsnorm_silu_gate_quantize"),
        (mlp, "quantize quantize", "1 x GEMM + that gate"),
        (mlp_whose_sums_are_read, "quantize quantize", "(1 x silu_mul_quantize)"),
        (mlp_with_a_bias, "quantize quantize", "(1 x silu_mul_quantize)"),
        (mlp_whose_result_is_read, "quantize gate", "(1 x silu_mul_quantize_keep)"),
        (batched, "norm", "1 x add_rmsnorm_quantize"),
        (scaled_in_place, "quantize", "writes in place between its parts"),
        (reduced, "norm", "1 x rmsnorm_quantize"),
        (reduced_and_added, "norm", "1 x add_rmsnorm_quantize"),
        (squared, "quantize", "a quantizer cannot be fused with square"),
    ],
    ids=lambda each: getattr(each, "__name__", ""),
)
def test_patterns_in_a_graph(configure, launched, join, names, words):
    assert compiled_kernels(configure(QWEN, **COMPILED), launched, join) == names
    assert words in graph_report()


@pytest.mark.parametrize("join", [reduced, reduced_and_added])
def test_a_norm_is_left_where_vllm_fuses_it_with_the_all_reduce(configure, launched, monkeypatch, join):
    monkeypatch.setattr(VllmBackend, "configure_post_pass", lambda _: None)  # that pass needs several GPUs
    config = configure(QWEN, **COMPILED)
    config.compilation_config.pass_config.fuse_allreduce_rms = True
    assert compiled_kernels(config, launched, join) == "quantize"
    assert "a norm follows an all-reduce, and is ours only in batches too large" in graph_report()


@torch.no_grad()
def compiled_kernels(config, launched, join):
    """Those of a compiled block, whose results are checked too."""
    model, _, attach = unfused(config, Block(config, join))
    x = torch.randn(3, 256)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("vllm.distributed.parallel_state.GroupCoordinator._all_reduce_out_place", lambda _, x: x + 0)
        expected = model(x)
        attach()
        launched.clear()
        torch._dynamo.mark_dynamic(x, 0)
        compiled = torch.compile(model, backend=VllmBackend(config, use_aot_compile=False), fullgraph=True)
        assert_near(compiled(x), expected)
    return kernels(launched)


def zero_through_its_address(hidden):
    hidden.view(torch.int16).numpy()[:, :128] = 0


def test_no_fp8_is_handed_on_through_code_that_we_do_not_know(configure):
    writes = []

    def join(self, x):
        hidden = self.norm(x)
        for write in writes:
            write(hidden)
        return (self.last(hidden),)

    config = configure(QWEN, **EAGER)
    model, _, attach = unfused(config, Block(config, join))
    with torch.inference_mode():
        untouched = model(x := torch.randn(3, 256))
        writes.append(zero_through_its_address)
        written, _ = model(x), writes.clear()
        attach()
        assert_near(model(x), untouched)
        writes.append(zero_through_its_address)  # only from the second call on
        assert_near(model(x), written)


@pytest.mark.parametrize("place", ["post_attention_layernorm", "mlp", "mlp.gate_up_proj", "mlp.down_proj"])
def test_a_hook_that_is_put_on_a_known_path_later_is_heeded(configure, place):
    def hook():
        module = model.model.layers[0].get_submodule(place)
        if "norm" in place:
            return module.register_forward_hook(lambda _, __, out: zero_through_its_address(out[0]))
        return module.register_forward_pre_hook(lambda _, inputs: zero_through_its_address(inputs[0]))

    config = configure(QWEN | {"num_hidden_layers": 1}, **EAGER)
    model, _, attach = unfused(config)
    model.model.layers[0].mlp.down_proj.weight_scale_inv.data.mul_(100)  # so that the MLP outweighs the residual
    with hook():
        expected = models.run(config, model, 5)
    attach()
    assert (models.run(config, model, 5)[0] - expected[0]).norm() > 0.4 * expected[0].norm()
    with hook():
        assert_near(models.run(config, model, 5), expected, 0.25)


def test_each_known_path_is_in_the_code_of_this_vllm():
    for owner, readers in api.NEXT_READERS.items():
        kind = pkgutil.resolve_name(owner)
        assert f"{kind.forward.__module__}.{kind.forward.__qualname__}" == f"{owner}.forward"
        names = {name for pair in readers.items() for name in " ".join(pair).split()} - {api.INPUT}
        assert all(name in inspect.getsource(kind) for name in names), owner


class OwnNorm(torch.nn.Module):
    def __init__(self, centered):
        super().__init__()
        self.weight, self.variance_epsilon, self.centered = torch.nn.Parameter(torch.zeros(256)), 1e-6, centered

    def forward(self, x, residual=None):
        summed = x if residual is None else residual.add_(x)
        normed = (functional.layer_norm if self.centered else functional.rms_norm)(summed.float(), (256,), eps=1e-6)
        out = (normed * (1 + self.weight.float())).bfloat16()
        return out if residual is None else (out, residual)


@torch.no_grad()
def test_a_models_own_norm_is_taken_for_what_it_computes_and_follows_a_reload(configure, launched):
    def join(self, x):
        return self.last(self.own(x)), self.last(self.other(x))

    config = configure(QWEN, **EAGER)
    model, _, attach = unfused(config, Block(config, join, own=OwnNorm(False), other=OwnNorm(True)))
    reloaded, x = torch.nn.Parameter(torch.randn(256)), torch.randn(3, 256) + 1
    expected = torch.func.functional_call(model, {"own.weight": reloaded}, (x,))
    assert "1 x OwnNorm is another kind of norm" in str(attach())
    model.own.weight = reloaded
    launched.clear()
    assert_near(model(x), expected)
    assert kernels(launched) == "norm quantize quantize"


class LinearAttention(torch.nn.Module):
    def __init__(self, config):
        super().__init__()
        self.norm, self._fused_gdn_gated_rms_norm = RMSNormGated(128, norm_before_gate=True), self.theirs
        self.out_proj = ReplicatedLinear(256, 128, bias=False, quant_config=config.quant_config, return_bias=False)

    def theirs(self, *, x, z, **_):
        return self.norm.forward_native(x.view(-1, 2, 128), z.view(-1, 2, 128)).flatten(1)

    def forward(self, x, z):
        norm = {"weight": self.norm.weight, "eps": self.norm.eps, "norm_before_gate": True, "activation": "swish"}
        sizes = {"num_v_heads": 2, "head_v_dim": 128}
        return self.out_proj(self._fused_gdn_gated_rms_norm(x=x, z=z, out=x, out_proj=self.out_proj, **sizes, **norm))


@torch.no_grad()
def test_the_gated_norm_of_linear_attention_is_fused_without_a_graph(configure, launched, monkeypatch):
    monkeypatch.setitem(api.NEXT_READERS, f"{__name__}.LinearAttention", {api.GATED_NORM: "out_proj"})
    config = configure(QWEN, **EAGER)
    model, _, attach = unfused(config, LinearAttention(config))
    expected = model(*(inputs := torch.randn(2, 3, 256)))
    attach()
    launched.clear()
    assert_near([model(*inputs)], [expected])
    assert kernels(launched) == "gate"


@torch.no_grad()
def test_the_output_gate_of_qwens_own_attention_is_fused_without_a_graph(configure, launched):
    config = configure(QWEN, **EAGER)
    sizes = Qwen3NextConfig(hidden_size=256, num_attention_heads=2, num_key_value_heads=1, head_dim=128)
    layer = Qwen3NextAttention(sizes, config.model_config, quant_config=config.quant_config, prefix="layers.0.attn")
    layer.use_fused_output_gate, layer.use_fused_qk_norm_rope_gate = True, False
    layer.attn.forward = lambda q, k, v: q.flatten(1)
    model, _, attach = unfused(config, layer)
    expected = model(positions=torch.arange(3), hidden_states=(x := torch.randn(3, 256)))
    assert "1 x output gate" in str(attach())
    launched.clear()
    assert_near([model(positions=torch.arange(3), hidden_states=x)], [expected])
    names = kernels(launched).split()
    assert (names.count("quantize"), names[-1]) == (1, "gate")
