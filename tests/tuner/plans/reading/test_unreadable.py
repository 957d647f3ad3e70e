"""Configs and arguments that cannot be planned give one line of `InputError`, whatever they hold."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tilebook.kernels.errors import InputError
from tilebook.tuner import plans
from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.plans import names, plan_model
from tuner.plans import model_configs as models

FP8 = models.BLOCK_FP8["quantization_config"]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"mamba_d_state": 16}, "state-space"),
        ({"hybrid_override_pattern": "M-M*-"}, "state-space"),
        ({"linear_num_key_heads": 16}, "linear attention"),
        ({"attn_type_list": [0, 0, 0, 1]}, "linear attention"),
        ({"layer_types": ["full_attention", "conv"]}, 'layer_types has a layer of kind "conv"'),
        ({"is_encoder_decoder": True}, "encoder-decoder"),
        ({"is_encoder_decoder": True, "text_config": models.MISTRAL}, "encoder-decoder"),
        ({"kv_source_layers": [0, 0]}, "different sizes"),
        ({"per_layer_config": {"3": {"intermediate_size": 128}}}, 'changes "intermediate_size"'),
        ({"hc_mult": 4}, "hc_mult"),
        ({"quantization_config": {"bits": 4}}, "no quant_method"),
        ({"quantization_config": FP8 | {"weight_block_size": 128}}, "two whole numbers"),
        ({"quantization_config": FP8 | {"ignored_layers": "lm_head"}}, "a list of strings"),
        (models.compressed(ignore=["re:(mlp"]), "no regular expression"),
        (models.compressed(ignore=["re:((a{999}){999}){999}"]), "too involved"),
        (models.quantized(quant_method="modelopt"), "no quant_algo; give the checkpoint's hf_quant_config.json"),
        (models.quantized(quant_method="modelopt", quant_algo="MIXED_PRECISION"), "no quantized_layers; give"),
        (models.mixed({"model.layers.0.mlp.down_proj": "FP8_BLOCK_SCALES"}), "fp8-block-scales, so choose a format"),
        (models.quantized(quant_method="auto-round", packing_format="auto_round:fp8"), "--format"),
        (models.quantized(quant_method="new_fp8"), "--format"),
        (models.quantized(**FP8, ignored_layers=["lm_head"] * 200_001), "may list 200,000 modules"),
        (models.quantized(quant_method="quark"), "no global_quant_config"),
        ({"model_type": "jetmoe"}, "does not describe"),
        ({"hidden_act": "relu2"}, "is_gated_act"),
        ({"hidden_act": "gelu"}, "is_gated_act"),
        ({"hidden_act": None}, "hidden_act"),
        ({"rms_norm_eps": None}, "norm_type"),
        ({"expert_count": 8}, "add num_experts"),
        ({"num_experts": 8}, "num_experts_per_tok"),
        ({"num_experts": 8, "num_experts_per_tok": 9}, "from 1 to 8, not 9"),
        (models.MIXTRAL | {"shared_expert_dim": 1024}, "add n_shared_experts"),
        (models.MIXTRAL | {"n_shared_experts": 2, "shared_intermediate_size": 1024}, "each of the 2 shared experts"),
        (models.MIXTRAL | {"mlp_layer_types": ["hash_moe"]}, "hash_moe"),
        ({"q_lora_rank": 1536}, "kv_lora_rank"),
        ({"kv_lora_rank": 512}, "qk_nope_head_dim"),
        ({"num_attention_heads": 24}, "add head_dim"),
        ({"num_key_value_heads": 5}, "must divide"),
        ({"intermediate_size": [14336, 7168]}, "one whole number"),
        ({"hidden_size": "4096"}, 'not "4096"'),
        ({f"token{index}": index for index in range(5000)}, "over 4,096 fields"),  # a vocabulary, given by mistake
        ({"hidden_size": True}, "not true"),
        ({"hidden_size": float("nan")}, "not NaN"),
        ({"hidden_size": 10**5000}, "hidden_size must be"),  # too long for Python to print
        (models.DEEPSEEK_V3 | {"num_hidden_layers": 10**12}, "num_hidden_layers must be"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_refused_even_when_skipping(change, words):
    with pytest.raises(InputError, match=re.escape(words)) as raised:
        plan_model(models.MISTRAL | change, skip_misaligned=True)
    assert raised.value.field == "model"
    assert "TILEBOOK_RECORD" in raised.value.reason


def test_a_pattern_that_backtracks_without_end_is_given_up(monkeypatch):
    monkeypatch.setattr(names, "_MAX_SECONDS", 0.05)
    with pytest.raises(InputError, match="too long to match"):
        plan_model(models.MISTRAL | models.compressed(ignore=[r"re:(.*)(.*)(.*)(.|..|.*)*\4\3\2\1\s"]))


def test_a_feature_that_is_switched_off_is_no_obstacle():
    off = {"is_encoder_decoder": False, "cross_attention_layers": [], "mamba_d_state": None, "moe_top_k": 0}
    windows = {"layer_types": ["sliding_attention", "full_attention"]}
    assert plan_model(models.MISTRAL | off | windows) == plan_model(models.MISTRAL)


def test_endless_nesting_is_refused():
    config = models.MISTRAL
    for _ in range(5000):
        config = {"text_config": config}
    with pytest.raises(InputError, match="nested too deeply"):
        plan_model(config)


@pytest.mark.parametrize(
    ("config", "field", "value"),
    [
        (models.MIXTRAL, "tp", 0),
        (models.MIXTRAL, "tp", 2.0),
        (models.MIXTRAL, "ep", 10**30),
        (models.MIXTRAL, "extra_experts", -1),
        (models.MIXTRAL, "extra_experts", 4096),
        (models.MIXTRAL, "dp", 0),
        (models.MIXTRAL, "format", "int4"),
        (models.MIXTRAL, "engine", "other"),
        (models.MISTRAL, "ep", 2),
        (models.MISTRAL, "extra_experts", 1),
    ],
)
def test_a_bad_argument_is_named(config, field, value):
    with pytest.raises(InputError) as raised:
        plan_model(config, **{field: value})
    assert raised.value.field == field


# Random names would never be read, so draw from every name that the planner's source quotes.
SOURCE = "".join(path.read_text() for path in Path(plans.__file__).parent.rglob("*.py"))
WORDS = st.sampled_from(sorted(set(re.findall(r'"([a-z][a-z0-9_]+)"', SOURCE))))
NUMBERS = st.sampled_from([-1, 0, 1, 2, 3, 8, 64, 128, 576, 4096, 1 << 18, 1 << 70])
JSON = st.recursive(
    st.none() | st.booleans() | NUMBERS | st.floats() | WORDS | st.text(),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(WORDS | st.text(), inner, max_size=4),
    max_leaves=8,
)
OPTIONS = st.fixed_dictionaries(
    {},
    optional={
        "skip_misaligned": st.booleans(),
        "format": st.sampled_from(["block", "rowwise"]),
        "engine": st.just("sglang"),
    },
)


@st.composite
def damaged_configs(draw):
    def damaged(fields):
        inner = {name: damaged(value) for name, value in fields.items() if type(value) is dict and draw(st.booleans())}
        names = st.sampled_from([*sorted(fields), "name"]) | WORDS
        return fields | inner | draw(st.dictionaries(names, NUMBERS | JSON, max_size=2))

    return damaged(draw(st.sampled_from(models.ALL)) | draw(st.sampled_from([{}, *models.FORMATS])))


@given(JSON | damaged_configs(), st.sampled_from([1, 2, 3, 8, 4096]), st.sampled_from([1, 1, 5, 8]), OPTIONS)
@settings(max_examples=300, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck))
def test_any_json_gives_a_legal_plan_or_one_line(config, tp, ep, options):
    try:
        plan = plan_model(config, tp, ep, **options)
    except InputError as error:
        assert str(error).isprintable()
        assert len(str(error)) < 2000
        return
    for shape in plan.shapes([1, 8192]):
        assert min(shape.m, shape.n, shape.groups) >= 1
        make_problem(**vars(shape), gpu="h100")
    assert 0 <= plan.share <= 1 and bool(plan.share) == any(
        each.k and "attention" not in each.op for each in plan.layers
    )


def test_planning_loads_neither_torch_nor_the_hub():
    heavy = ("torch", "huggingface_hub")
    code = f"import sys, tilebook.tuner.plans; print([name for name in {heavy} if name in sys.modules])"
    assert subprocess.run([sys.executable, "-P", "-c", code], capture_output=True, text=True).stdout == "[]\n"
