"""Reads a `quantization_config` into the format of each module, as that method's config class in vLLM does."""

import re
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from tilebook.kernels import formats
from tilebook.kernels.formats import BF16, FP8_BLOCK, FP8_PER_CHANNEL, FP8_PER_TENSOR, MXFP4, WeightFormat
from tilebook.kernels.sizes import SCALE_BLOCK
from tilebook.tuner.plans.names import Budget, Names, Syntax
from tilebook.tuner.plans.reading.fields import Fields, unreadable
from tilebook.tuner.plans.reading.naming import NO_LAYER, Naming

_MAX_RULES = 256

# We have no kernel for these.
WEIGHT_ONLY = WeightFormat("fp8-weight-only", 8)
MXFP8 = WeightFormat("mxfp8", 8)
NVFP4 = WeightFormat("nvfp4", 4)


class Quantization(NamedTuple):
    format: WeightFormat
    static: bool = False
    """Whether the checkpoint fixes the scale of the inputs."""
    bounded: bool = False
    """Whether it gives the inputs' scales an upper bound."""
    padded_to: int = 1
    """vLLM pads a linear's outputs to a multiple of this."""
    unsupported_reason: str | None = None
    """Why we leave it, though we take others of its format."""
    known: bool = True
    """If not, it is some fp8 for which we know of no layer in vLLM."""


class Scheme(NamedTuple):
    """What a module gets, by its kind."""

    linears: Quantization
    experts: Quantization


class Rule(NamedTuple):
    names: list[str]
    syntax: Syntax
    scheme: Scheme


def uniform(format: WeightFormat, *, static: bool = False, known: bool = True, reason: str | None = None) -> Scheme:
    quantization = Quantization(format, static=static, known=known, unsupported_reason=reason)
    return Scheme(quantization, quantization)


UNQUANTIZED = uniform(BF16)
_Rules = tuple[Scheme, list[Rule]]
"""The default, and the exceptions to it."""

_EXACT = Syntax()
_LOOSE = Syntax(expressions=True, wildcards=True, substrings=True, whole_words=True)
_FIRST_EXPERT = "0.gate_proj", "0.up_proj", "0.down_proj"
_STATIC = uniform(FP8_PER_TENSOR, static=True)
_NVFP4_GROUP = 16
_QUANTIZED_INPUTS = "its activations are quantized too, and our int4 kernel takes bf16"
# vLLM has no linear for FP8_BLOCK_SCALES, and no experts for a scale for each channel.
_MODELOPT = {
    "FP8": _STATIC,
    "FP8_PER_CHANNEL_PER_TOKEN": Scheme(Quantization(FP8_PER_CHANNEL), UNQUANTIZED.experts),
    "FP8_PB_WO": Scheme(Quantization(FP8_BLOCK, padded_to=SCALE_BLOCK), Quantization(FP8_BLOCK)),
    "FP8_BLOCK_SCALES": Scheme(Quantization(WeightFormat("fp8-block-scales", 8), known=False), Quantization(FP8_BLOCK)),
    "W8A16_FP8": uniform(WEIGHT_ONLY),
    "MXFP8": uniform(MXFP8),
    "NVFP4": uniform(NVFP4),
}


class Checkpoint(NamedTuple):
    default: Scheme = UNQUANTIZED
    rules: Sequence[tuple[Names, Scheme]] = ()
    """The first that names a module wins."""
    assumed: bool = False
    """The model is in bf16, and is quantized to this as it loads."""
    quantizes_head: bool = False
    """Whether the default holds for the output head too."""

    def look_up(self, layer: int, modules: tuple[str, ...], *, routed: bool) -> Quantization:
        named = (scheme for names, scheme in self.rules if names.match(layer, modules, routed=routed))
        scheme = next(named, self.default if layer != NO_LAYER or self.quantizes_head else UNQUANTIZED)
        return scheme.experts if routed else scheme.linears


def quantization_of(sections: Sequence[Fields]) -> Fields | None:
    """`sections` lead from the whole config to the text model's. None if no weight is quantized."""
    found = (section.section("quantization_config", "compression_config") for section in sections)
    fields = next((each for each in found if each and each.switched_on), None)
    if fields is None or _stated_method(fields) not in ("", "modelopt"):
        return fields
    inner = fields.section("quantization") or fields  # ModelOpt may quantize the cache alone
    return None if inner.find("kv_cache_quant_algo") and not inner.find("quant_algo") else fields


def read_checkpoint(sections: Sequence[Fields], naming: Naming, engine: str) -> Checkpoint:
    """As in vLLM, the method alone decides which other fields count. Many configs also carry another method's."""
    if (fields := quantization_of(sections)) is None:
        return Checkpoint()
    method = _stated_method(fields) or implied_method(fields)
    if method.startswith("modelopt"):
        default, rules = _modelopt(fields)
    elif method == "compressed-tensors":
        default, rules = _compressed_tensors(fields)
    elif method == "quark":
        default, rules = _quark(fields)
    elif method in ("fp8", "deepseek-v4-fp8", "w4afp8", "fbgemm-fp8"):
        default, rules = _fp8(method, fields, sections[-1], naming.model_type, engine)
    elif method in ("mxfp4", "gpt-oss-mxfp4"):  # vLLM reads no list for these, and quantizes only the experts
        default, rules = Scheme(UNQUANTIZED.linears, Quantization(MXFP4)), []
    elif method in ("gptq", "gptq-marlin", "auto-gptq", "awq", "awq-marlin", "auto-awq", "auto-round", "inc"):
        default, rules = _gptq(method, fields)
    else:
        default, rules = _other(method, fields)
    if len(rules) > _MAX_RULES:
        raise unreadable(f"its quantization_config has over {_MAX_RULES} groups of modules")
    budget = Budget()
    matchers = [(Names(rule.names, rule.syntax, naming, budget), rule.scheme) for rule in rules if rule.names]
    return Checkpoint(default, matchers, quantizes_head=method.startswith("modelopt") or fields.is_on("lm_head"))


def has_fp8_cache(sections: Sequence[Fields]) -> bool:
    """vLLM keeps its KV cache in fp8 unasked if the checkpoint has scales for that."""
    given = [fields for section in sections if (fields := section.section("quantization_config"))]
    own = [fields.section("quantization") or fields for fields in given]
    return any(each.is_on("kv_cache_scheme") or each.text("kv_cache_quant_algo") in ("FP8", "fp8") for each in own)


def implied_method(fields: Fields) -> str:
    """That of a config which names none, or else an empty string."""
    if _stated_method(fields):
        return ""
    if not fields.find("quant_algo", "config_groups"):
        raise unreadable("its quantization_config has no quant_method; add it, or choose a format with --format")
    return "modelopt" if fields.find("quant_algo") else "compressed-tensors"


def _stated_method(fields: Fields) -> str:
    if fields.section("quantization"):  # as in hf_quant_config.json
        return "modelopt"
    return (fields.text("quant_method") or "").lower().replace("_", "-")


def _fp8(method: str, fields: Fields, model: Fields, model_type: str, engine: str) -> _Rules:
    """And the methods that share its list of ignored layers."""
    static, blocks = fields.text("activation_scheme") == "static", _blocks(fields, "weight_block_size")
    linears = experts = Quantization(blocks or FP8_PER_TENSOR, static=static and not blocks)
    if method == "fbgemm-fp8":
        linears, experts = Quantization(FP8_PER_CHANNEL, bounded=True), UNQUANTIZED.experts
    elif method == "w4afp8":
        linears = Quantization(blocks or FP8_BLOCK)
        experts = Quantization(formats.int4_groups(SCALE_BLOCK), unsupported_reason=_QUANTIZED_INPUTS)
    elif model_type == "deepseek_v4" and model.text("expert_dtype") != "fp8":
        experts = Quantization(NVFP4 if (fields.text("moe_quant_algo") or "").upper() == "NVFP4" else MXFP4)
    elif fields.text("store_dtype", "expert_dtype") == "mxfp4":
        experts = Quantization(MXFP4)
    ignored = fields.texts("ignored_layers") or fields.texts("modules_to_not_convert")
    exact = engine == "vllm" and not model_type.startswith(("glm5_next", "bailing_hybrid"))
    return Scheme(linears, experts), [Rule(ignored, _EXACT if exact else _LOOSE, UNQUANTIZED)]


def _modelopt(fields: Fields) -> _Rules:
    fields = fields.section("quantization") or fields
    if not fields.find("quant_algo"):
        raise _incomplete("quant_algo")
    excluded = fields.texts(fields.find("ignore") or "exclude_modules")
    rules = [Rule(excluded, Syntax(wildcards=True, substrings=True), UNQUANTIZED)]
    if (algorithm := fields.needed_text("quant_algo")).upper() != "MIXED_PRECISION":
        linears = _algorithm(algorithm).linears
        # vLLM builds the experts of any such fp8 checkpoint with a scale for each tensor.
        return Scheme(linears, _STATIC.experts if linears.format.scale_block else linears), rules
    layers = fields.members("quantized_layers")
    if not layers:
        raise _incomplete("quantized_layers")
    schemes = {name: _algorithm(layer.needed_text("quant_algo")) for name, layer in layers.items()}
    return UNQUANTIZED, rules + _by_scheme(schemes, _EXACT)


def _incomplete(field: str) -> Exception:
    return unreadable(f"its quantization_config has no {field}; give the checkpoint's hf_quant_config.json too")


def _algorithm(name: str) -> Scheme:
    return _MODELOPT.get(name.upper()) or _unknown(name)


def _compressed_tensors(fields: Fields) -> _Rules:
    """A group that names a module wins over one that targets its class."""
    groups = [(group.texts("targets"), _group_scheme(group)) for group in fields.members("config_groups").values()]
    by_target = {target: scheme for targets, scheme in groups for target in targets}
    default = by_target.get("Linear", UNQUANTIZED)
    ignored = Syntax(expressions=True, expert_parts=_FIRST_EXPERT)
    targeted = ignored._replace(expert_parts=(*_FIRST_EXPERT, "gate_up_proj"))
    rules = [Rule(fields.texts("ignore"), ignored, UNQUANTIZED)]
    rules += (Rule(targets, targeted, scheme) for targets, scheme in groups)
    return Scheme(default.linears, by_target.get("RoutedExperts", default).experts), rules


def _group_scheme(group: Fields) -> Scheme:
    format, inputs = _group_format(group), group.section("input_activations")
    if format.name.startswith("int4") and inputs is not None:
        return uniform(format, reason=_QUANTIZED_INPUTS)
    return uniform(format, static=format.rowwise and inputs is not None and not inputs.is_on("dynamic"))


def _group_format(group: Fields) -> WeightFormat:
    weights, inputs = group.section("weights"), group.section("input_activations")
    if weights is None:
        return BF16
    bits, strategy, size = weights.size("num_bits", limit=16), weights.text("strategy"), _group_size(weights)
    if weights.text("type") != "float":
        # With `weight` or `static`, the order only mattered while the weights were quantized.
        order = weights.one_of("actorder", (False, "weight", "static", True, "group", "dynamic"))
        reordered = order in (True, "group", "dynamic")
        return _integers(bits, size, symmetric=weights.flag("symmetric") is not False, reordered=reordered)
    if bits != 8:
        return NVFP4 if size == _NVFP4_GROUP else MXFP4 if bits == 4 else WeightFormat(f"mxfp{bits}", bits)
    if inputs is None or inputs.text("type") != "float":
        return WEIGHT_ONLY
    if strategy == "block":
        return _blocks(weights, "block_structure") or FP8_BLOCK
    if size if strategy is None else strategy not in ("tensor", "channel"):
        return MXFP8
    return FP8_PER_CHANNEL if strategy == "channel" else FP8_PER_TENSOR


def _quark(fields: Fields) -> _Rules:
    if (default := fields.section("global_quant_config")) is None:
        raise unreadable("its Quark quantization_config has no global_quant_config")
    schemes = {name: _quark_scheme(layer) for name, layer in fields.members("layer_quant_config").items()}
    excluded = Rule(fields.texts("exclude"), Syntax(expressions=True), UNQUANTIZED)
    return _quark_scheme(default), [excluded, *_by_scheme(schemes, Syntax(wildcards=True))]


def _quark_scheme(fields: Fields) -> Scheme:
    stages, inputs = fields.sections("weight"), next(iter(fields.sections("input_tensors")), None)
    if not stages:
        return UNQUANTIZED
    weights = stages[0]
    dtype, scales = weights.needed_text("dtype"), weights.text("qscheme")
    if len(stages) > 1:  # its scales, or its fp8, are quantized in turn
        return uniform(NVFP4 if dtype == "fp4" else _integers(4, 0))
    if dtype != "fp8_e4m3":
        return uniform(MXFP4, reason="we take none of Quark's 4-bit layers") if dtype == "fp4" else _unknown(dtype)
    if inputs is None or inputs.text("dtype") != dtype:
        return uniform(WEIGHT_ONLY)
    if scales not in ("per_tensor", "per_channel"):
        return uniform(_blocks(weights, "block_size") or MXFP8)
    format = FP8_PER_CHANNEL if scales == "per_channel" else FP8_PER_TENSOR
    if (static := not inputs.is_on("is_dynamic")) or inputs.text("qscheme") == "per_channel":
        return uniform(format, static=static)
    reason = "its input has neither a static scale nor one for each token"
    return Scheme(Quantization(format, unsupported_reason=reason), Quantization(format))


def _gptq(method: str, fields: Fields) -> _Rules:
    """And AWQ and AutoRound, which have most of its fields."""
    if "fp" in (kind := fields.text("data_type") or "") or "fp8" in (kind := fields.text("packing_format") or ""):
        return _other(kind, fields)

    def scheme_of(own: Fields) -> Scheme:
        own = own.over(fields)
        bits = own.optional_size("bits", "w_bit", limit=16) or 4
        # AWQ's layout has zero points, even where they are all equal.
        symmetric = own.flag("sym") is not False and "awq" not in method + kind
        return uniform(_integers(bits, _group_size(own), symmetric=symmetric, reordered=own.is_on("desc_act")))

    # vLLM sees from the checkpoint's tensors that a router is not quantized.
    rules = [Rule(["mlp.gate", *fields.texts("modules_to_not_convert")], _LOOSE, UNQUANTIZED)]
    overrides = [
        (f"re:{re.sub('^[+-]:', '', pattern)}", UNQUANTIZED if pattern.startswith("-:") else scheme_of(own))
        for pattern, own in fields.members("dynamic").items()
    ]
    rules += (Rule([name for name, _ in run], _LOOSE, scheme) for scheme, run in groupby(overrides, lambda x: x[1]))
    by_name = {name: scheme_of(own) for name, own in fields.members("extra_config").items()}
    return scheme_of(fields), rules + _by_scheme(by_name, _LOOSE)


def _other(method: str, fields: Fields) -> _Rules:
    ignored = fields.texts("modules_to_not_convert", "ignored_layers", "ignore", "exclude_modules")
    return _unknown(method), [Rule(ignored, _LOOSE, UNQUANTIZED)]


def _by_scheme(schemes: dict[str, Scheme], syntax: Syntax) -> list[Rule]:
    """One rule for all the modules of a scheme, since a config may list every module."""
    names: dict[Scheme, list[str]] = {}
    for name, scheme in schemes.items():
        names.setdefault(scheme, []).append(name)
    return [Rule(each, syntax, scheme) for scheme, each in names.items()]


def _blocks(fields: Fields, name: str) -> WeightFormat | None:
    if not fields.find(name):
        return None
    if not fields.is_list(name) or fields.length(name) != 2:
        raise unreadable(f"{name} must be a list of two whole numbers")
    return formats.fp8_blocks(*fields.sizes(name))


def _group_size(fields: Fields) -> int:
    """0 for a scale for each channel, which configs write as -1."""
    name = fields.find("group_size", "q_group_size")
    return max(0, fields.size(name, least=-1)) if name else 0


def _integers(bits: int, group_size: int, *, symmetric: bool = True, reordered: bool = False) -> WeightFormat:
    if bits == 4 and group_size and symmetric and not reordered:
        return formats.int4_groups(group_size)
    suffix = "-zero-points" if not symmetric else "-act-order" if reordered and group_size else ""
    return BF16 if bits == 16 else WeightFormat(f"int{bits}{suffix}", bits)


def _unknown(name: str) -> Scheme:
    name = re.sub(r"[^a-z0-9]+", "-", name[:40].lower())
    return uniform(WeightFormat(name, 4 if "4" in name else 8), known="fp8" not in name.replace("mxfp8", ""))
