import copy

import pytest
import torch

from support.engines.models import LAYER, as_checkpoint, make_model, sweep
from tilebook import InputError
from tilebook.client.engines.transformers import accelerate
from tilebook.client.runtime import session
from tilebook.kernels.tensors import gpu_of
from tilebook.tuner.books.book import Book, Entry
from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.ops import space_of


def assert_logits_agree(fast, stock, device):
    """fp8 activations cost about 3% in each GEMM, and more in the interpreter, which misrounds some of them."""
    tokens = torch.arange(6, device=device).view(2, 3)
    got, expected = fast(tokens).logits.float(), stock(tokens).logits.float()
    assert (got - expected).norm() < (0.15 if got.is_cuda else 0.3) * expected.norm()


@pytest.mark.parametrize(
    ("model_type", "kinds", "fields"),
    [("qwen3", {"linear": 7, "norm": 5}, {"attention_bias": True}), ("qwen3_moe", {"linear": 4, "experts": 1}, {})],
)
def test_a_quantised_model_agrees_with_its_dequantised_twin(device, model_type, kinds, fields):
    stock = make_model(device, model_type, **fields)
    report = accelerate(fast := copy.deepcopy(stock), quantize=True)
    assert {kind: list(report.taken.values()).count(kind) for kind in kinds} == kinds
    assert report.left == {"lm_head": "the output head keeps its precision"}
    assert_logits_agree(fast, sweep.dequantized_twin(stock, fast), device)


@pytest.mark.parametrize("scale_fmt", ["float", "ue8m0"])
def test_a_block_fp8_checkpoint_is_taken_as_it_is(device, scale_fmt):
    stock = make_model(device, "qwen3_moe")
    fast = as_checkpoint(stock, scale_fmt=scale_fmt)
    twin, addresses = sweep.dequantized_twin(stock, fast), [p.data_ptr() for p in fast.parameters() if p.itemsize == 1]
    report = accelerate(fast)
    assert list(report.left) == ["lm_head"]
    assert {p.data_ptr() for p in fast.parameters() if p.itemsize == 1} <= set(addresses)
    assert_logits_agree(fast, twin, device)


@pytest.mark.parametrize(
    ("options", "reason"),
    [({"weight_block_size": (64, 64)}, "blocks of 128x128"), ({"activation_scheme": "static"}, "static scale")],
)
def test_other_fp8_formats_are_left(device, options, reason):
    report = accelerate(as_checkpoint(make_model(device, "qwen3_moe"), **options))
    assert reason in report.left[f"{LAYER}.self_attn.q_proj"]
    assert reason in report.left[f"{LAYER}.mlp.experts"]


@pytest.mark.parametrize(
    ("model_type", "fields", "options", "layer", "reason"),
    [
        ("qwen3", {}, {"quantize": False}, "mlp.up_proj", "`quantize` is off"),
        ("qwen3", {}, {"skip": ["*.o_proj"]}, "self_attn.o_proj", "matches `skip`"),
        ("qwen3", {"intermediate_size": 192}, {}, "mlp.down_proj", "k = 192 is not a multiple of 128"),
        ("qwen3_moe", {"hidden_act": "gelu"}, {}, "mlp.experts", "is not silu(gate) * up"),
        ("qwen3_moe", {"moe_intermediate_size": 64}, {}, "mlp.experts", "not both multiples of 128"),
        ("gpt_oss", {"num_local_experts": 4}, {}, "mlp.experts", "its is_concatenated is False"),
        ("gemma", {}, {}, "input_layernorm", "GemmaRMSNorm is neither"),  # it multiplies by 1 + weight
    ],
)
def test_the_report_says_why_a_layer_is_left(device, model_type, fields, options, layer, reason):
    model = make_model(device, model_type, **fields)
    report = accelerate(model, **{"quantize": True} | options)
    module = model.get_submodule(f"{LAYER}.{layer}")
    assert reason in report.left[f"{LAYER}.{layer}"]
    assert reason in str(report)
    assert "forward" not in vars(module)
    assert {weight.dtype for weight in module.parameters()} == {torch.bfloat16}


def test_weights_off_the_gpu_are_left():
    report = accelerate(make_model("meta"), quantize=True)
    assert not report.taken
    assert set(report.left.values()) == {"its weights are on meta, not on a CUDA device"}


def test_hooks_stay_and_a_second_call_changes_nothing(device):
    model, calls = torch.nn.Sequential(torch.nn.Linear(128, 8), torch.nn.RMSNorm(8, 1e-6)).to(device).bfloat16(), []
    model[1].register_forward_hook(lambda *_: calls.append("norm"))
    x = torch.randn(2, 128, device=device).bfloat16()
    first, out = accelerate(model, quantize=True), model(x)
    assert first.taken == {"0": "linear", "1": "norm"}
    assert accelerate(model, quantize=True) == first
    assert torch.equal(copy.deepcopy(model)(x), out)
    assert calls == ["norm", "norm"]


def test_an_accelerated_model_compiles_whole(device):
    model, tokens = make_model(device, "qwen3_moe"), torch.arange(2, device=device)[None]
    model.set_attn_implementation("eager")  # sdpa takes another kernel when it is traced
    accelerate(model, quantize=True)
    compiled = torch.compile(model, fullgraph=True, backend="eager")
    assert torch.equal(compiled(tokens, use_cache=False).logits, model(tokens, use_cache=False).logits)


@pytest.mark.parametrize("model_type", ["qwen3", "qwen3_moe"])
def test_the_listed_shapes_are_those_that_the_model_asks_for(device, model_type):
    model = make_model(device, model_type)
    shapes, tokens = accelerate(model, quantize=True).shapes([3]), torch.arange(3, device=device)[None]
    target = {"gpu": gpu_of(model.device).name, "space": "triton" if device == "cpu" else None}
    problems = {make_problem(**shape, **target) for shape in shapes}
    book = Book()
    for problem in problems:
        space = space_of(problem)
        book.add(problem, Entry(space.revision, space.baseline(problem).fields(), 1.0, None))
    session.hold(book)
    model(tokens)
    assert session.misses() == {}
    asked = {(choice.problem.op, *choice.problem[2:5]) for choice in session.active.choices.values()}
    assert asked == {(problem.op, *problem[2:5]) for problem in problems}


def test_the_default_shapes_cover_batches_between_the_captured_ones(device):
    report = accelerate(make_model(device, "qwen3_moe", num_attention_heads=32), quantize=True)
    everything = report.shapes()
    assert all(shape in everything for shape in report.shapes([3, 5, 257, 1001]))


@pytest.mark.parametrize(
    ("pattern", "spared"), [("model.layers.1", "model.layers.1."), ("*.mlp", ".mlp."), ("*.layers.1?", ".10.")]
)
def test_skip_spares_all_inside_a_block_and_nothing_else(device, pattern, spared):
    report = accelerate(make_model(device, num_hidden_layers=11), quantize=True, skip=iter([pattern]))
    skipped = {name for name, reason in report.left.items() if "`skip`" in reason}
    assert skipped == {name for name in (*report.taken, *report.left) if spared in name} != set()


def test_the_default_dtype_changes_nothing(device):
    model, tokens = make_model(device, "qwen3_moe"), torch.arange(2, device=device)[None]
    expected = accelerate(twin := copy.deepcopy(model), quantize=True)
    torch.set_default_dtype(torch.bfloat16)
    try:
        assert accelerate(model, quantize=True) == expected
        got = model(tokens).logits
    finally:
        torch.set_default_dtype(torch.float32)
    assert torch.equal(got, twin(tokens).logits)


VIEWS = {
    "one element in": lambda x: x.flatten()[1:257].view(2, 128),
    "transposed": lambda x: x[:128, :2].T,
    "broadcast": lambda x: x[:1].expand(2, 128),
}


@pytest.mark.parametrize("view", VIEWS)
def test_modules_take_any_strides(device, view):
    model = make_model(device, "qwen3_moe")
    accelerate(model, quantize=True)
    layer, x = model.get_submodule(LAYER), VIEWS[view](torch.randn(128, 128, device=device).bfloat16())
    routing = torch.tensor([[0, 1], [1, 0]], device=device).T, torch.rand(2, 2, device=device).T
    linear, plain = layer.self_attn.q_proj, x.clone(memory_format=torch.contiguous_format)
    for module, rest in (linear, ()), (layer.input_layernorm, ()), (layer.mlp.experts, routing):
        assert torch.equal(module(x, *rest), module(plain, *rest))
    torch.compiler.reset()
    assert torch.equal(torch.compile(linear, fullgraph=True, backend="eager")(x), linear(plain))


def test_bad_arguments_are_named(device):
    model = make_model(device)
    with pytest.raises(InputError, match=r"^model: must be a torch module"):
        accelerate("Qwen/Qwen3-8B")
    with pytest.raises(InputError, match=r"^skip: must be a list"):
        accelerate(model, skip="lm_head")
    with pytest.raises(InputError, match=r"^skip: 'o_proj' matches no layer"):
        accelerate(model, skip=["o_proj"])
    with pytest.raises(InputError, match=r"^skip: each pattern must be a string"):
        accelerate(model, skip=[model.lm_head])
    with pytest.raises(InputError, match=r"^tokens: "):
        accelerate(model).shapes([0])
    with pytest.raises(InputError, match=r"^skip: 'model.norm' matches a layer that an earlier call has taken"):
        accelerate(model, skip=["model.norm"])
