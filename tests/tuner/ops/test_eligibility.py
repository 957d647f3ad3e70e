import pytest

from tilebook.kernels.attention.decode_config import Heads
from tilebook.kernels.experts.activation import GPT_OSS, Activation
from tilebook.kernels.formats import BF16, FP8_PER_TENSOR, INT4_GROUPS, MXFP4, WeightFormat, fp8_blocks
from tilebook.kernels.rows.steps import Step
from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.ops.eligibility import DecodeAttention, Experts, Linear, step_shape, unsupported_block_reason
from tilebook.tuner.ops.formats import LINEAR_OPS

EXPERTS = Experts(width=768, hidden=2048, groups=16, top_k=8, total=128)
ATTENTION = DecodeAttention(Heads(28, 4, 128, "fp8", queries=3), window=100)


@pytest.mark.parametrize(
    "layer", [*(Linear(2112, 7168, each) for each in LINEAR_OPS), EXPERTS, EXPERTS._replace(groups=129), ATTENTION]
)
def test_a_layer_that_is_taken_asks_for_keys_that_a_book_can_hold(layer):
    assert layer.unsupported_reason() is None
    for op_shape in layer.op_shapes():
        problem = make_problem(1, **op_shape._asdict(), gpu="h100")
        assert tuple(getattr(problem, field) for field in op_shape._fields) == op_shape


@pytest.mark.parametrize(
    ("layer", "cause"),
    [
        (Linear(256, 192), "k = 192"),
        (Linear(4, 128), "n = 4"),
        (Linear(256, 256, WeightFormat("int4", 4)), "no kernel for int4"),
        (Linear(256, 168, FP8_PER_TENSOR), "k = 168 is not a multiple of 16"),
        (Linear(256, 256, dtype="fp16"), "fp16"),
        (EXPERTS._replace(format=fp8_blocks(64, 64)), "no kernel for fp8-block-64x64"),
        (EXPERTS._replace(activation=Activation("xielu")), "its activation is xielu"),
        (EXPERTS._replace(activation=Activation("gelu", limit=7.0)), "gelu, takes no limit"),
        (EXPERTS._replace(activation=Activation(limit=-1.0)), "cannot have -1.0 as its limit"),
        (EXPERTS._replace(width=232), "width of 232 is not a multiple of 16"),
        (EXPERTS._replace(hidden=2880, format=INT4_GROUPS[128]), "hidden size of 2880 is not a multiple of 128"),
        (EXPERTS._replace(groups=0), "0 of its experts"),
    ],
)
def test_a_layer_that_is_left_says_why(layer, cause):
    assert cause in layer.unsupported_reason()


@pytest.mark.parametrize(
    ("changes", "op", "variant"),
    [
        ({}, "experts", "top_k=8,total=128"),
        ({"activation": Activation(limit=10.0)}, "experts_block", "gated=1,top_k=8,total=128"),
        ({"format": FP8_PER_TENSOR, "activation": Activation("relu2")}, "experts_rowwise", "gated=0,top_k=8,total=128"),
        ({"format": BF16, "width": 704}, "experts_bf16", "gated=1,top_k=8,total=128"),
        ({"format": MXFP4, "hidden": 2880, "activation": GPT_OSS}, "experts_mxfp4", "gated=1,top_k=8,total=128"),
        ({"format": INT4_GROUPS[128], "biased": True}, "experts_int4", "gated=1,group=128,top_k=8,total=128"),
    ],
)
def test_an_expert_layers_key_names_its_format_and_all_that_changes_its_time(changes, op, variant):
    layer = EXPERTS._replace(**changes)
    assert layer.unsupported_reason() is None
    problem = make_problem(1, **layer.op_shapes()[0]._asdict(), gpu="h100")
    assert (problem.op, problem.variant) == (op, variant)


@pytest.mark.parametrize("block", [None, [64, 64], (-1, -1)])
def test_an_engines_other_blocks_are_left(block):
    assert unsupported_block_reason([128, 128]) is None
    assert "blocks of 128x128" in unsupported_block_reason(block)


@pytest.mark.parametrize("format", LINEAR_OPS, ids=lambda format: format.name)
def test_each_formats_fused_quantizer_is_an_op(format):
    fused = step_shape(Step(gate="silu", packed=True).then(Linear(256, 512, format, static=True).scaling), 512)
    assert make_problem(1, **fused._asdict(), gpu="h100").op.startswith("silu_mul_quantize")
